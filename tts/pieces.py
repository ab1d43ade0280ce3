"""Defines what speech is delivered as. Times are seconds into the whole text's audio."""

from dataclasses import dataclass, field

from ..languages.known import known_languages
from ..languages.scripts import script_name, scripts_of_language
from .running.runner import VoiceRunner
from .text.chunker import Chunk
from .text.markup.blocks import Hidden
from .text.readings import RARE_HAN
from .visemes.shapes import Viseme
from .voice import Samples

LEFT_OUT = "text_left_out"


@dataclass(frozen=True)
class Word:
    text: str
    text_end: int
    """The offset at which the word ends in the whole text."""
    start_s: float
    end_s: float


@dataclass(frozen=True)
class TimedCue:
    name: str
    text_end: int
    start_s: float


@dataclass(frozen=True)
class Piece:
    """The next block of audio, and the words and cues that start near it or after it."""

    pcm: Samples
    words: list[Word] = field(default_factory=list)
    cues: list[TimedCue] = field(default_factory=list)
    visemes: list[Viseme] = field(default_factory=list)
    """If they were asked for, these cover exactly this audio."""
    opens: Chunk | None = None
    """The chunk that this piece begins, if it is the chunk's first."""
    closes: bool = False


@dataclass(frozen=True)
class Problem:
    """Part of the text went unspoken, or was spoken by the fallback voice."""

    code: str
    message: str
    lost: bool = True
    """Whether words that were meant to be heard are missing, so that the speech has failed."""


def left_out(hidden: Hidden) -> Problem:
    what = hidden.value.replace("_", " ")
    return Problem(
        LEFT_OUT, f"Part of the text is not for speaking, and was left out: {what}.", False
    )


def unspeakable(runner: VoiceRunner, scripts: set[str]) -> Problem:
    faults = []
    if others := scripts - {RARE_HAN}:
        names = " or ".join(sorted({script_name(script) for script in others})[:3])
        hint = f"Use --language {code}, or" if (code := _language_with_voice(others)) else "Use"
        faults.append(f"can't speak {names} text. {hint} a voice that can.")
    if RARE_HAN in scripts:
        faults.append("has no reading for a rare Chinese character. Give its pinyin in a lexicon.")
    return Problem("unsupported_script", f"The voice {runner.voice.name} {' It '.join(faults)}")


def _language_with_voice(scripts: set[str]) -> str | None:
    """Return a language with a default voice that one of these scripts points to, if any does."""
    telling = scripts - {"LATIN"}
    codes = (language.code for language in known_languages() if language.voices)
    return next((code for code in codes if scripts_of_language(code) & telling), None)
