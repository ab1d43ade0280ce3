"""The protocol that a turn model implements."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Sequence
from dataclasses import dataclass, field

from ...languages.english import ENGLISH
from ...languages.known import language_for, language_of
from ...languages.language import Language
from ...media.audio import Samples
from ...stt.protocol import SttCapabilities, Transcript


@dataclass(frozen=True, kw_only=True)
class Sound:
    """What is known of a sound besides its words."""

    voice_s: float
    frames: Sequence[Samples] = ()
    """Its audio up to the pause, without other voices. A partial comes with none."""
    agent_text: str = ""
    """What the agent has said since the caller's last turn."""
    language: Language = ENGLISH
    """The call's language."""
    recogniser: SttCapabilities = field(default_factory=SttCapabilities)
    over_reply: bool = False
    """A reply is paused until the verdict says whether this interrupts it."""
    over_echo: bool = False
    """It was spoken over that reply's echo, too."""
    is_faint: bool = False
    """It was far quieter than the caller."""

    def language_of(self, transcript: Transcript) -> Language:
        if transcript.language:
            return language_for(transcript.language)
        return language_of(transcript.text, otherwise=self.language)


@dataclass(frozen=True)
class Verdict:
    goes_on: float
    """The probability that the caller has more to say."""
    interrupts: float
    """The probability that the sound is meant to stop a reply that it was spoken over."""
    is_final: bool = True
    """False if a better one follows. An answer may be begun on this one, but no turn ends on it."""
    is_garbled: bool = False
    """The caller spoke, but their words can't be trusted, and nothing should act on them."""


class TurnModel(ABC):
    """Judges the sounds of all calls, so it keeps no call's state."""

    @abstractmethod
    def guess(self, sound: Sound, transcript: Transcript) -> Verdict:
        """Return a verdict at once. This runs on the event loop."""

    async def judge(
        self, sound: Sound, transcript: Awaitable[Transcript]
    ) -> AsyncGenerator[Verdict, None]:
        """Yield verdicts, of which the last is final. The recogniser is still at work as this
        starts, so a model that listens to the audio can run beside it."""
        yield self.guess(sound, await transcript)
