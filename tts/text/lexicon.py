"""Holds the words whose pronunciation a user has set, and finds them in a text."""

import bisect
import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from .characters import fold
from .lexicon_file import LineError, read_rows
from .scripts import CJK_MARKS, HAN
from .sounds import ENDINGS, pronunciation_in
from .tokens import Pronunciation

MAX_ENTRIES = 50_000
MAX_WORD_CHARS, MAX_VALUE_CHARS = 80, 200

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


class Lexicon:
    """Maps words and phrases to a respelling, to IPA between slashes, or to pinyin.

    Case is ignored, except that a word in capitals matches only capitals. Of two words that differ
    only in case, each matches its own spelling.
    """

    def __init__(self, mapping: Mapping[str, str | Entry] = MappingProxyType({})) -> None:
        if not isinstance(mapping, Mapping):
            raise TypeError(
                f"A lexicon maps words to pronunciations: got {type(mapping).__name__}."
            )
        if sum(not isinstance(value, Entry) for value in mapping.values()) > MAX_ENTRIES:
            raise ValueError(f"A lexicon holds {MAX_ENTRIES:,} words at most.")
        self.entries = entries = dict(
            (word, value) if isinstance(value, Entry) else _parsed(word, value)
            for word, value in mapping.items()
        )
        # A word in lower case comes last, and so stands for the spellings that have no entry.
        self._any_case = {_key(w): entries[w] for w in sorted(entries) if not w.isupper()}
        self._sorted = sorted(set(map(_key, entries)))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Lexicon":
        """Read a file. Raises ValueError, which names the line, if any line is wrong."""
        path, entries, lines = Path(path), dict[str, Entry](), dict[str, int]()
        for row in read_rows(path):
            try:
                word, entry = _parsed(row.word, row.value)
            except (TypeError, ValueError) as error:
                raise LineError(path, row.line, error) from None
            if entries.setdefault(word, entry) != entry:
                fault = f"{word!r} has another pronunciation on line {lines[word]}. Keep one."
                raise LineError(path, row.line, fault)
            if len(entries) > MAX_ENTRIES:
                raise LineError(path, row.line, f"a lexicon holds {MAX_ENTRIES:,} words at most.")
            lines.setdefault(word, row.line)
        return cls(entries)

    def __or__(self, other: "Lexicon") -> "Lexicon":
        """Return the entries of both. Where both match a word, those of `other` win."""
        if not (self and other):
            return self or other
        kept = {word: entry for word, entry in self.entries.items() if not other.entry_for(word)}
        return Lexicon(kept | other.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and self.entries == other.entries

    def __hash__(self) -> int:
        return hash(frozenset(self.entries))

    def find(
        self, text: str, at: int, finished: bool, paused: bool
    ) -> tuple[int, int, Entry | None]:
        """Return the start, the end and the entry of the first and longest match from `at` on.

        Without a match, both offsets are that from which more text could still make one. If the
        writer has `paused`, a full stop at the text's end is taken to end a word.
        """
        for start in (found.start() for found in _START.finditer(text, at)):
            stop = start + 1
            while stop <= len(text) and self._begins_a_word(text[start:stop]):
                stop += 1
            if stop > len(text) and not finished and self._goes_on(text[start:]):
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
        exact = self.entries.get(unicodedata.normalize("NFC", written))
        return exact or self._any_case.get(_key(written))

    def _begins_a_word(self, written: str) -> bool:
        key = _key(written)
        index = bisect.bisect_left(self._sorted, key)
        return index < len(self._sorted) and self._sorted[index].startswith(key)

    def _goes_on(self, written: str) -> bool:
        """Tell whether an entry starts with `written`, and is longer."""
        key = _key(written)
        index = bisect.bisect_right(self._sorted, key)
        return index < len(self._sorted) and self._sorted[index].startswith(key)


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
        if not any(map(str.isalnum, value)):
            raise ValueError("the pronunciation is empty")
        if len(plain) > MAX_WORD_CHARS or len(value) > MAX_VALUE_CHARS:
            limits = f"{MAX_WORD_CHARS} characters at most, and its pronunciation {MAX_VALUE_CHARS}"
            raise ValueError(f"a word has {limits}")
        pronunciation = pronunciation_in(value, plain)
    except ValueError as error:
        raise ValueError(f"{word[:80]!r} can't be said as {value[:80]!r}: {error}.") from None
    return plain, Entry(None, pronunciation) if pronunciation else Entry(_plain(value))
