"""Defines the words that a text is read as, with what its markup says about each."""

import enum
from dataclasses import dataclass, field
from typing import Literal


class Cut(enum.IntEnum):
    """How suitable the position after a token is for ending a chunk."""

    BOUND = 0  # After a title or an initial.
    WEAK = 1  # After "the", or before "的".
    WORD = 2
    CLAUSE = 3
    SENTENCE = 4
    PARAGRAPH = 5


@dataclass(frozen=True)
class Cue:
    """An unspoken tag, such as `[happy]`, a stage direction or SSML's `mark`."""

    name: str
    text_end: int
    """The offset at which it ends in the source text."""
    is_style: bool = False
    """Whether it names a feeling or a manner, which a voice may take as its style."""


@dataclass(frozen=True)
class Pronunciation:
    """The sounds of a word. Pinyin is syllables with tones from 1 to 5, as in "lv4 se4"."""

    alphabet: Literal["ipa", "pinyin"]
    sounds: str


@dataclass
class Token:
    """A word, a number or an address, with the punctuation that follows it."""

    start: int
    end: int
    """`start` and `end` are offsets in the source text."""
    spoken: str
    cut: Cut = Cut.WORD
    pause_s: float | None = None
    """The pause that a <break> tag after it requests."""
    cues: list[Cue] = field(default_factory=list)
    """The cues that stand before it. Those that no word follows get a token that says nothing."""
    pronunciation: Pronunciation | None = None
    """A voice that takes phonemes says this, and then the punctuation of `spoken`."""
    rate: float = 1.0
    """Its speed relative to the rest, from SSML's `prosody`."""
