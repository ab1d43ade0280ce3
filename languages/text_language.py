"""Chooses the language in which each part of a text is read.

A text is read in its voice's language throughout, except that English and Mandarin are often mixed.
"""

import re
from collections import deque

from .english import ENGLISH
from .english.reader import BREAKS as ENGLISH_BREAKS
from .known import language_for
from .language import Language
from .mandarin import MANDARIN
from .reading.marks import ITEM, PAUSES
from .reading.rules import any_of
from .reading.units import MANDARIN_UNITS
from .scripts import CJK_MARKS, HAN, is_cjk

_RUNS_INTO_HAN = re.compile(
    rf"[^\s!?;…{HAN}{CJK_MARKS}{PAUSES}]{{1,60}}(?:(?<![.,;:!?…A-Za-z\"')]) )?[“《]?[{HAN}]"
)
_BEFORE_A_WORD = re.compile(
    rf"[!-@°]{{1,40}}(?<![.,;:!?\"')]) (?!(?:{any_of(MANDARIN_UNITS)}|[ap]m)(?![a-z]))[a-z]{{2}}"
    rf"|\d{{1,2}}{ITEM}[A-Za-z]"
)


class TextLanguage:
    """Follows one text as it is read. This one keeps to a single language."""

    def __init__(self, language: Language) -> None:
        self._language, reader = language, language.reader
        self.breaks = (reader and reader.breaks) or ENGLISH_BREAKS

    def at(self, text: str, at: int) -> Language:
        """Return the language of the number, symbol or word that begins at this offset."""
        return self._language

    def of_span(self, text: str, at: int) -> Language:
        """Return the language of words to which SSML or the lexicon gives a reading."""
        return self._language

    def note_han(self) -> None:
        """Note that a word of Chinese characters has been read."""

    def note_word(self, written: str) -> None:
        """Note that a word of other letters has been read."""


class _EnglishAndMandarin(TextLanguage):
    """Reads numbers and symbols in the language of the words around them."""

    def __init__(self, language: Language) -> None:
        super().__init__(language)
        self._has_han = language is MANDARIN
        self._latin: deque[str] = deque(maxlen=4)  # The words since the last Chinese one.

    def at(self, text: str, at: int) -> Language:
        # "iPhone 15 Pro" is a name within Mandarin, and "I have 3" is English.
        is_english = len(self._latin) > 1 and any(word.islower() for word in self._latin)
        is_mandarin = _RUNS_INTO_HAN.match(text, at) or (
            self._has_han
            and not (is_english or _BEFORE_A_WORD.match(text, at))
            and (not text[at].isalpha() or is_cjk(text[at - 1 : at]))
        )
        return MANDARIN if is_mandarin else ENGLISH

    def of_span(self, text: str, at: int) -> Language:
        return MANDARIN if self._language is ENGLISH and is_cjk(text[at]) else self.at(text, at)

    def note_han(self) -> None:
        self._has_han = True
        self._latin.clear()

    def note_word(self, written: str) -> None:
        self._latin.append(written)


def text_language(locale: str) -> TextLanguage:
    """Begin to follow a text that a voice of this language is to speak."""
    language = language_for(locale)
    is_mixed = language in (ENGLISH, MANDARIN)
    return _EnglishAndMandarin(language) if is_mixed else TextLanguage(language)
