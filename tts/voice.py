"""Defines the interface that a speech engine implements."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..languages.scripts import join
from ..media.audio import Samples
from .text.tokens import Pronunciation


@dataclass(frozen=True)
class Phrase:
    """One chunk to speak. Numbers and symbols are written out, and markup is gone."""

    words: Sequence[str]
    speed: float = 1.0
    style: str | None = None
    pronunciations: Mapping[int, Pronunciation] = field(default_factory=dict, hash=False)
    """How to say some of the words, by their index. Only built-in engines read this."""

    @property
    def text(self) -> str:
        return join(list(self.words))


@dataclass(frozen=True)
class Audio:
    """The next block of a phrase's audio."""

    pcm: Samples
    """Mono samples from -1 to 1, at the voice's rate."""
    word_times: Sequence[tuple[float, float]] = ()
    """Each word's start and end in the phrase, in seconds. Optional; first or second block only."""


class Voice(ABC):
    """A speech engine. Subclass it, set `name` and `rate`, and write `synthesize`."""

    name: str
    rate: int
    language: str = "en"
    """A code or a locale, such as `zh` or `en_US`. It decides how numbers are read."""
    streams: bool = False
    """Whether audio comes before a phrase is finished. Such a voice gets whole clauses."""
    takes_speed: bool = False
    """Whether the voice applies `Phrase.speed` itself. If not, its audio is time-stretched."""
    takes_style: bool = False

    @abstractmethod
    def synthesize(self, phrase: Phrase) -> Iterator[Audio] | AsyncIterator[Audio]:
        """Yield a phrase's audio. A plain generator runs on the voice's own thread, one phrase at a
        time; an async one runs on the event loop, for many calls at once. Closing cancels it."""


class VoiceError(Exception):
    """A phrase could not be spoken. Clients get the message, so it holds no secret."""


class PhraseTooLongError(VoiceError):
    """Raised before any audio: the voice needs this phrase in smaller parts."""


class VoiceBusyError(VoiceError):
    """Raised before any audio: the voice's service has too many requests, so try again later."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s
