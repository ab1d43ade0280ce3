"""The protocol that a speech recogniser implements."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..media.audio import Samples

MAX_UTTERANCE_S = 120
MAX_VOCABULARY_CHARS = 500
MIN_WORD_S = 0.1  # Less voice than this is a blip. A spoken digit has 160 ms or more.


@dataclass(frozen=True, kw_only=True)
class ConfidenceScale:
    """What one recogniser's confidences mean. By default, no words are doubted."""

    sure_word: float = -0.9
    """Above this a lone word, such as a "yes", was said, and is no cough or copy of the context."""
    doubtful_phrase: float = -math.inf
    """Below this a short phrase is a cough or a hum that was forced into words."""
    doubtful_word: float = -math.inf
    """The same for a lone word or an objection. Missing a "stop" is the worse mistake."""
    doubtful_end: float = -math.inf
    """Below this a transcript of audio that stopped with the voice may have lost its last word."""


@dataclass(frozen=True, kw_only=True)
class SttCapabilities:
    """What a recogniser can give, and how far to trust it. The defaults assume the least."""

    partials: bool = True
    """Whether it is worth asking for the words so far."""
    punctuation: bool = False
    """Whether it ends a whole sentence with a mark, so that a missing one is evidence."""
    copies_context: bool = True
    """Whether words from its context can appear in a transcript although nobody said them."""
    features: bool = False
    """Whether its transcripts have `features`, so that no other model need hear the audio."""
    confidence: ConfidenceScale = ConfidenceScale()


@dataclass(frozen=True)
class HeardWord:
    """A word as it was spoken, timed from the start of the utterance's audio."""

    text: str
    start_s: float
    end_s: float
    confidence: float


@dataclass(frozen=True)
class Transcript:
    text: str
    confidence: float | None = None
    """The mean log-probability of its tokens, or None if that is not known."""
    language: str | None = None
    is_stable: bool = False
    """Of a partial: the caller has paused, and these are likely to be the final words."""
    words: tuple[HeardWord, ...] | None = None
    features: tuple[float, ...] | None = field(default=None, repr=False)
    """How the audio sounded to Parakeet's encoder, for the turn model."""

    def is_above(self, confidence: float) -> bool:
        """Tell whether it is known to have more than this confidence."""
        return self.confidence is not None and self.confidence > confidence

    def is_below(self, confidence: float) -> bool:
        """Tell whether it is known to have less than this confidence."""
        return self.confidence is not None and self.confidence < confidence


@dataclass(frozen=True, kw_only=True)
class SttContext:
    """What is known about an utterance besides its audio. A recogniser may ignore any of it."""

    vocabulary: Sequence[str] = ()
    agent_text: str = ""
    """The agent's last words, which the caller may be answering."""
    earlier_text: str = ""
    """The words of this utterance that came before this audio, and are not to be repeated."""
    draft: str = ""
    """An earlier guess at this audio's words. Checking it may be quicker than starting afresh."""
    language: str | None = None
    """The language that was detected earlier in the call."""
    voice_s: float = math.inf
    """How much of the audio the VAD took for speech."""
    expects_digits: bool = False
    over_reply: bool = False
    """The caller spoke over the agent, which is paused until the words are known."""
    is_recording: bool = False
    """The audio was uploaded, so live turns go first."""


class SttError(Exception):
    """Recognition failed. The message names the cause and holds no secret."""


class SttStream(Protocol):
    """The recognition of one call, one utterance after another."""

    def push(self, frame: Samples) -> None:
        """Add the next 20 ms of the current utterance, at 16 kHz."""
        ...

    def request_partial(self, context: SttContext, in_pause: bool = False) -> None:
        """Note that the words so far would be of use. `in_pause`, the voice has just stopped;
        otherwise it goes on.

        A recogniser that makes partials by itself, or has no time for one, does nothing.
        """
        ...

    def flush(self, context: SttContext) -> asyncio.Future[Transcript]:
        """Return the final transcript of the utterance up to here, or an SttError, as a future.

        The caller may only be pausing. Then the future is cancelled, and more audio follows.
        """
        ...

    def reset(self) -> None:
        """End the utterance. A future that `flush` has returned still gets its result."""
        ...

    async def close(self) -> None: ...


class Stt(ABC):
    """A recogniser, which calls may share. One that doesn't stream subclasses `UtteranceStt`."""

    capabilities = SttCapabilities()

    @abstractmethod
    def stream(self, on_partial: Callable[[Transcript], None]) -> SttStream:
        """Open a call's stream. `on_partial` gets the words so far, which a later call replaces."""

    async def close(self) -> None:  # noqa: B027  Most have nothing to close.
        """Release any connection."""
