"""Reads the rows of a lexicon's file, as editors and spreadsheets save it."""

import csv
import json
import re
from collections import defaultdict, deque
from pathlib import Path
from typing import Any, NamedTuple

from .scripts import HAN

MAX_FILE_BYTES = 2_000_000

_SEPARATORS = ["\t", "=>", "->", "→", "=", "＝", ",", ";", "，", "|", "：", ":"]
# "#note" is a comment too, unless a separator follows it, as in "Team #Blue = team blue".
_COMMENT = re.compile(
    r'^\s*(?:"?# |#|//|sep=.$).*|\s(?:#|//)\s[^"]*$'
    rf'|\s(?:#|//)[^\W\d][^"{"".join(mark[-1] for mark in _SEPARATORS)}]*$'
)
# A space is separator enough after Chinese characters, and before IPA.
_SPACED = re.compile(rf"([{HAN}]+|[^/]+(?=\s/))\s(.+)")
_WORD_HEADING = re.compile(
    r"(?:word|term|text|name|phrase|grapheme|written|key|entry)s?|词[语条汇]?|单词|汉字|原文", re.I
)
_VALUE_HEADING = re.compile(
    r"\b(?:pronunciation|respelling|phoneme|alias|reading|value|replacement|sound)s?(?![a-z-])"
    r"|\b(?:spoken|ipa|pinyin|say|said|pronounced?)(?![a-z-])|[读发注拼]音|读法",
    re.I,
)
_MAX_TITLE_ROWS = 5


class Row(NamedTuple):
    line: int
    word: str
    value: Any


class LineError(ValueError):
    """A fault in one line of a file."""

    def __init__(self, path: Path, line: int, fault: object) -> None:
        super().__init__(f"{path}, line {line}: {fault}")


def read_rows(path: Path) -> list[Row]:
    """Return the entries of a JSON object, or of a table with one on each line."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Could not read the lexicon {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over {MAX_FILE_BYTES:,} bytes, too large for a lexicon.")
    try:
        # This knows UTF-8, -16 and -32. A list of names is too short to guess an older encoding
        # from, and a wrong guess would go unnoticed.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LineError(path, line, 'this is not UTF-8. Save it as UTF-8 or "CSV UTF-8".') from None
    if "\0" in text:
        raise ValueError(f"{path} is not plain text. Save it as text or CSV, in UTF-8.")
    lines = [_COMMENT.sub("", line) for line in text.splitlines()]
    if re.match(r"\s*\[\s*[{\[]", whole := "".join(lines)):
        raise ValueError(f"{path} is a JSON list. A lexicon is one object of words and values.")
    return _json_rows(path, lines) if whole.lstrip().startswith("{") else _table_rows(path, lines)


def _json_rows(path: Path, lines: list[str]) -> list[Row]:
    try:
        entries = json.loads("\n".join(lines), object_pairs_hook=list)
    except json.JSONDecodeError as error:
        raise LineError(path, error.lineno, f"this is not valid JSON: {error.msg}.") from None
    lines_of = defaultdict[str, deque[int]](deque)
    for number, line in enumerate(lines, 1):
        for string, colon in re.findall(r'("(?:[^"\\]|\\.)*")(\s*:)?', line):
            lines_of[json.loads(string)] += [number] if colon else []
    return [Row(lines_of[w].popleft() if lines_of[w] else 1, w, value) for w, value in entries]


def _table_rows(path: Path, lines: list[str]) -> list[Row]:
    separators = sorted(_SEPARATORS, key=lambda mark: -sum(mark in line for line in lines))
    table: list[tuple[int, list[str]]] = []
    for number, line in enumerate(lines, 1):
        try:
            table += [(number, cells)] if (cells := _cells(line, separators)) else []
        except csv.Error as error:
            raise LineError(path, number, f"this is not a row of a table: {error}.") from None
    start, width, word, value = _layout([cells for _, cells in table[: _MAX_TITLE_ROWS + 1]])
    for number, cells in table[start:]:
        if len(cells) <= max(word, value):
            fault = f'{cells[0][:60]!r} has no pronunciation. Write "word = pronunciation".'
            raise LineError(path, number, fault)
        if len(cells) > width:
            fault = f"there are {len(cells)} columns, not {width}. Put quotes around a value that"
            raise LineError(path, number, f"{fault} holds the separator.")
    return [Row(number, cells[word], cells[value]) for number, cells in table[start:]]


def _cells(line: str, separators: list[str]) -> list[str]:
    """Split a line at the first of `separators` that it holds, and drop empty cells at its end."""
    if separator := next((mark for mark in separators if mark in line), None):
        line = line.replace(separator, separator[-1])
        cells = next(csv.reader([line], delimiter=separator[-1], skipinitialspace=True))
    else:
        cells = list(spaced.groups()) if (spaced := _SPACED.fullmatch(line.strip())) else [line]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _layout(rows: list[list[str]]) -> tuple[int, int, int, int]:
    """Return the first row of entries, the number of columns, and those of word and value."""
    for index, cells in enumerate(rows):
        words = [i for i, cell in enumerate(cells) if _WORD_HEADING.fullmatch(cell)]
        values = [i for i, cell in enumerate(cells) if _VALUE_HEADING.search(cell)]
        if words and values:
            return index + 1, len(cells), words[0], values[0]
        if len(cells) > 1:  # Only a title can stand above the header.
            break
    return 0, 2, 0, 1
