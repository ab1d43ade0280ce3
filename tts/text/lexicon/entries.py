"""Holds the words whose pronunciation a user has set, and finds them in a text."""

import bisect
import functools
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from ....languages.scripts import CJK_MARKS, HAN
from ..characters import fold
from ..sounds import ENDINGS, is_ipa, pronunciation_in
from ..tokens import Pronunciation
from .file import read_bytes, rows_of
from .table import LineError, Row

MAX_ENTRIES = 50_000
MAX_WORD_CHARS, MAX_VALUE_CHARS = 80, 200
# A setup function gives each call its agent's lexicon anew, so the last few large ones are kept.
CACHED_LAYERS, MIN_CACHED_ENTRIES = 8, 200

_ALPHANUMERIC = rf"(?:[^\W_{HAN}]|[\u0300-\u036f])"
# An entry neither starts nor ends inside a word, a number or an address.
_START = re.compile(
    rf"[{HAN}]|(?<!{_ALPHANUMERIC})(?<![@$€£¥])(?<![A-Za-z\d][.'])(?<!\d[,:])\S"
    rf"|(?!{_ALPHANUMERIC})[^\s.,;:!?]"
)
_END = re.compile(
    rf"(?<!{_ALPHANUMERIC})|(?i:{'|'.join(ENDINGS)})?"
    rf"(?!['.@]?{_ALPHANUMERIC}|(?<=\d)[,:]\d)|(?=\.[A-Z][a-z])"
)
_UNDECIDED_END = re.compile(rf"(?<={_ALPHANUMERIC})(?:'[A-Za-z]{{0,2}}|\.[A-Z]|@|(?<=\d)[,:])?\Z")
_UNDECIDED_STOP = re.compile(rf"(?<={_ALPHANUMERIC})(?:'[A-Za-z]{{1,2}})?\.\Z")


@dataclass(frozen=True)
class Entry:
    """How to say a word: as other words, or with the given sounds."""

    respelling: str | None = None
    pronunciation: Pronunciation | None = None


class _Layer:
    """The entries of one mapping or file, indexed. It never changes, so lexicons share it."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self.entries = entries
        # A word in lower case comes last, and so stands for the spellings that have no entry.
        self._any_case = {_key(w): entries[w] for w in sorted(entries) if not w.isupper()}
        self._sorted = sorted({_key(word) for word in entries})

    def entry_for(self, written: str) -> Entry | None:
        exact = self.entries.get(unicodedata.normalize("NFC", written))
        return exact or self._any_case.get(_key(written))

    def has_prefix(self, key: str, of_longer_word: bool) -> bool:
        index = (bisect.bisect_right if of_longer_word else bisect.bisect_left)(self._sorted, key)
        return index < len(self._sorted) and self._sorted[index].startswith(key)


class Lexicon:
    """Maps words and phrases to a respelling, to IPA between slashes, or to pinyin.

    Case is ignored, except that a word in capitals matches only capitals. Of two words that differ
    only in case, each matches its own spelling.
    """

    def __init__(self, mapping: Mapping[str, str] = MappingProxyType({}), *under: _Layer) -> None:
        if not isinstance(mapping, Mapping):
            raise TypeError(
                f"A lexicon maps words to pronunciations: got {type(mapping).__name__}."
            )
        if len(mapping) > MAX_ENTRIES:
            raise ValueError(f"A lexicon holds {MAX_ENTRIES:,} words at most.")
        words, values = tuple(mapping), tuple(mapping.values())
        is_cached = len(words) >= MIN_CACHED_ENTRIES and set(map(type, values)) == {str}
        build = _layer_of if is_cached else _layer_of.__wrapped__
        self.layers = tuple(layer for layer in (build(words, values), *under) if layer.entries)
        """The first that has a word decides how it is said."""

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Lexicon":
        """Read a file. Raises ValueError, which names the line, if any line is wrong."""
        return cls({}, _layer_in(Path(path), read_bytes(Path(path))))

    def __or__(self, other: "Lexicon") -> "Lexicon":
        """Lay `other` over this one, copying neither. Where both match a word, `other` wins."""
        return Lexicon({}, *other.layers, *self.layers)

    def __bool__(self) -> bool:
        return bool(self.layers)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Lexicon):
            return NotImplemented
        return [one.entries for one in self.layers] == [one.entries for one in other.layers]

    def __hash__(self) -> int:
        return hash(tuple(len(layer.entries) for layer in self.layers))

    def find(
        self, text: str, at: int, finished: bool, paused: bool
    ) -> tuple[int, int, Entry | None]:
        """Return the start, the end and the entry of the first and longest match from `at` on.

        Without a match, both offsets are that from which more text could still make one. If the
        writer has `paused`, a full stop at the text's end is taken to end a word.
        """
        for start in (found.start() for found in _START.finditer(text, at)):
            stop = start + 1
            while stop <= len(text) and self._has_prefix(text[start:stop]):
                stop += 1
            if stop > len(text) and not finished and self._has_prefix(text[start:], True):
                return start, start, None
            for end in range(stop - 1, start, -1):
                if not (entry := self.entry_for(text[start:end])):
                    continue
                is_open = not paused and _UNDECIDED_STOP.match(text, end)
                if not finished and (is_open or _UNDECIDED_END.match(text, end)):
                    return start, start, None
                if _END.match(text, end):
                    return start, end, entry
        return len(text), len(text), None

    def entry_for(self, written: str) -> Entry | None:
        return next(filter(None, (layer.entry_for(written) for layer in self.layers)), None)

    def _has_prefix(self, written: str, of_longer_word: bool = False) -> bool:
        key = _key(written)
        return any(layer.has_prefix(key, of_longer_word) for layer in self.layers)


@functools.lru_cache(CACHED_LAYERS)
def _layer_of(words: tuple[str, ...], values: tuple[str, ...]) -> _Layer:
    return _Layer(dict(map(_parsed, words, values)))


@functools.lru_cache(CACHED_LAYERS)
def _layer_in(path: Path, data: bytes) -> _Layer:
    try:
        return _Layer(_entries_in(rows_of(path, data)))
    except LineError as error:
        raise ValueError(f"{path}, {error}") from None


def _entries_in(rows: Iterable[Row]) -> dict[str, Entry]:
    entries, lines = dict[str, Entry](), dict[str, int]()
    for row in rows:
        try:
            word, entry = _parsed(row.word, row.value)
            if entries.setdefault(word, entry) != entry:
                fault = f"{word!r} has another pronunciation on line {lines[word]}. Keep one."
                raise ValueError(fault)
        except (TypeError, ValueError) as error:
            if row.may_be_comment:
                continue
            raise LineError(row.line, error) from None
        if len(entries) > MAX_ENTRIES:
            raise LineError(row.line, f"a lexicon holds {MAX_ENTRIES:,} words at most.")
        lines.setdefault(word, row.line)
    return entries


def _key(written: str) -> str:
    return unicodedata.normalize("NFD", written).casefold()


def _plain(written: str) -> str:
    """Return words as they stand in a text whose markup has been stripped."""
    plain = " ".join(unicodedata.normalize("NFC", "".join(map(fold, written))).split())
    return re.sub(f"(?<=[{HAN}{CJK_MARKS}]) ", "", plain)


def _parsed(word: object, value: object) -> tuple[str, Entry]:
    """Return a word as it will stand in plain text, and its entry."""
    if not (isinstance(word, str) and isinstance(value, str)):
        raise TypeError(f"The entry {word!r}: {value!r} must be a string for a string.")
    plain, value = _plain(word), " ".join(value.split())
    try:
        if not plain:
            raise ValueError("the word is empty, or has only signs that are never spoken")
        if is_ipa(word):
            raise ValueError("the word comes first, and its IPA second")
        if not any(map(str.isalnum, value)):
            raise ValueError("the pronunciation is empty")
        if len(plain) > MAX_WORD_CHARS or len(value) > MAX_VALUE_CHARS:
            limits = f"{MAX_WORD_CHARS} characters at most, and its pronunciation {MAX_VALUE_CHARS}"
            raise ValueError(f"a word has {limits}")
        pronunciation = pronunciation_in(value, plain)
    except ValueError as error:
        raise ValueError(f"{word[:80]!r} can't be said as {value[:80]!r}: {error}.") from None
    return plain, Entry(None, pronunciation) if pronunciation else Entry(_plain(value))
