"""Finds the entries in the lines of a table: its separators, its comments and its header."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

from ....languages.scripts import HAN

_SEPARATORS = ["\t", "=>", "->", "→", "=", "＝", ",", ";", "，", "|", "：", ":"]
_OF_SPREADSHEETS = "\t", ",", ";", "，", "|"
_DELIMITER = "\x1f"  # It stands for any separator, since `csv` takes only one character.
_QUOTED_CELL = re.compile(r'(?<![^\s,;，|=＝>→:："])"[^"]*"?')
# A space is separator enough after Chinese characters, and before IPA.
_SPACED = re.compile(rf"([{HAN}]+|[^/]+(?=\s/))\s(.+)")

_COMMENT_LINE = re.compile(r'\s*(?:"?#\s|#$|##|//|sep=.$)')
# This is an entry whatever the other lines are like. "#1: Names" may be a comment.
_NUMBER_ENTRY = re.compile(r" *#\d+ *(?:[\t=＝→|]|->|[,;]\S)")
# "#note" is a note too, unless a separator follows it, as in "Team #Blue = team blue".
NOTE = re.compile(
    r'\s(?:#|//)\s[^"]*$'
    rf'|\s(?:#|//)[^\W\d][^"{"".join(mark[-1] for mark in _SEPARATORS)}]*$'
)


def _headings(*alternatives: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"(?<![a-z])(?:{one})s?(?![a-z-])", re.I) for one in alternatives]


# The first of each pair is seldom anything but a heading. The second may well be an entry.
_WORD_HEADINGS = _headings(
    "word|term|phrase|grapheme|written|spelling|词[语条汇]?|单词|汉字|原文",
    "text|name|key|entry|original|find|from|^input$",
)
_VALUE_HEADINGS = _headings(
    "pronunciation|respelling|phoneme|phonetic|sounds like|how to say|say as|[读发注拼]音|读法",
    "alias|reading|value|replace|replacement|sound|spoken|ipa|pinyin|say|said|pronounced?|read as"
    "|^to$|^output$",
)
_SOUNDS = re.compile(r"[-/\dāáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜ]")
_RESPELLING_SIMILARITY = 0.5  # A respelling shares this much of its word's letters.
_MAX_TITLE_ROWS = 5


class Row(NamedTuple):
    line: int
    word: str
    value: Any
    may_be_comment: bool = False
    """Whether it is only a comment, if it is wrong as an entry."""


class LineError(ValueError):
    """A fault in one line of a file."""

    def __init__(self, line: int, fault: object) -> None:
        super().__init__(f"line {line}: {fault}")


class _Record(NamedTuple):
    line: int
    cells: list[str]
    separator: str | None
    has_hash: bool
    """Whether it starts with a bare `#`, as both "#MeToo = me too" and a comment do."""


class _Layout(NamedTuple):
    width: int = 2
    word: int = 0
    value: int = 1


def table_rows(lines: list[str], warn: Callable[[str], None]) -> Iterator[Row]:
    """Yield the entries, and `warn` of a header that may be an entry. Raises LineError."""
    records, layout = list(_records(lines)), _Layout()
    start = _count_titles(records)
    for index, record in enumerate(records[start:]):
        cells = record.cells
        if header := _header(record, is_first=index == 0):
            layout = header
            word, value = cells[header.word], cells[header.value]
            if _are_unsure(word, value):
                warn(
                    f"Line {record.line} is read as a header, with the words under {word!r} and "
                    f'their sounds under {value!r}. To be sure, head them "word" and '
                    '"pronunciation".'
                )
        elif max(layout.word, layout.value) < len(cells) <= layout.width:
            may_be_comment = record.has_hash and not cells[0][1:].isdigit()
            yield Row(record.line, cells[layout.word], cells[layout.value], may_be_comment)
        elif not record.has_hash:
            raise LineError(record.line, _misfit(cells, layout))


def _misfit(cells: list[str], layout: _Layout) -> str:
    if len(cells) > layout.width:
        return (
            f"there are {len(cells)} columns, not {layout.width}. Put quotes around a value that "
            'holds the separator, or head two of the columns "word" and "pronunciation".'
        )
    lacking = "pronunciation" if layout.word < len(cells) else "word"
    return f'{cells[0][:60]!r} has no {lacking}. Write "word = pronunciation".'


def _records(lines: list[str]) -> Iterator[_Record]:
    """Split the lines into cells. A quoted cell may go on in the lines that follow."""
    separators, numbered = _by_frequency(lines), enumerate(lines, 1)
    for number, line in numbered:
        if _COMMENT_LINE.match(line):
            continue
        line = line if line.count('"') % 2 else NOTE.sub("", line)
        unquoted = _QUOTED_CELL.sub("", line)
        has_hash = line.lstrip().startswith("#") and not _NUMBER_ENTRY.match(line)
        separator = next((mark for mark in separators if mark in unquoted), None)
        if has_hash and (separator != separators[0] or line.count('"') % 2):
            continue
        if separator or line.lstrip().startswith('"'):
            separator = separator or separators[0]
            try:
                cells = _cells(line, (later for _, later in numbered), separator)
            except csv.Error:
                fault = "a quote opens a cell here, and none closes it where a cell ends."
                raise LineError(number, fault) from None
        else:
            cells = [*spaced.groups()] if (spaced := _SPACED.fullmatch(line.strip())) else [line]
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield _Record(number, cells, separator, has_hash)


def _by_frequency(lines: list[str]) -> list[str]:
    """Return the separators, starting with the one that the most lines have."""
    text = "\n".join(line for line in lines if not _COMMENT_LINE.match(line))
    unquoted = _QUOTED_CELL.sub("", text).splitlines()
    plain = [line for line in unquoted if not line.lstrip().startswith("#")]
    counted = plain if any(map(str.strip, plain)) else unquoted
    return sorted(_SEPARATORS, key=lambda mark: -sum(mark in line for line in counted))


def _cells(line: str, later: Iterator[str], separator: str) -> list[str]:
    """Read the record that begins with `line`. Raises csv.Error."""

    def read(*lines: Iterator[str] | list[str], strict: bool) -> list[str]:
        delimited = (f"{one}\n".replace(separator, _DELIMITER) for one in itertools.chain(*lines))
        return next(
            csv.reader(delimited, delimiter=_DELIMITER, skipinitialspace=True, strict=strict)
        )

    # One line may have spaces after a quote. In more, a stray quote must not swallow entries.
    if (cells := read([line], strict=False))[-1].endswith("\n"):
        cells = read([line], later, strict=True)
    return [cell.replace(_DELIMITER, separator) for cell in cells]


def _count_titles(records: list[_Record]) -> int:
    """Count the records above the header, which are not laid out as it is."""
    for index, record in enumerate(records[: _MAX_TITLE_ROWS + 1]):
        is_spreadsheet = record.separator in _OF_SPREADSHEETS
        are_titles = (
            len(one.cells) == 1
            or one.has_hash
            or (is_spreadsheet and one.separator != record.separator)
            for one in records[:index]
        )
        if all(are_titles) and _header(record, is_first=True):
            return index
    return 0


def _header(record: _Record, is_first: bool) -> _Layout | None:
    """Return the layout, if the record is a header. Among the entries, it has to be a plain one."""
    cells, is_spreadsheet = record.cells, record.separator in _OF_SPREADSHEETS
    if record.has_hash and cells[0] != "#":
        return None
    if not is_first:
        word = _column(cells, _WORD_HEADINGS[:1], whole=True)
        value = None if word is None else _column(cells, _VALUE_HEADINGS[:1], whole=True)
    else:
        value = _column(cells, _VALUE_HEADINGS, whole=False)
        others = ["" if index == value else cell for index, cell in enumerate(cells)]
        word = _column(others, _WORD_HEADINGS, whole=not is_spreadsheet)
    # Of a spreadsheet's two columns, one plain heading tells both, unless they make an entry.
    if is_first and is_spreadsheet and len(cells) == 2 and not _says(*cells):
        if word is None and value is not None and _VALUE_HEADINGS[0].search(cells[value]):
            word = 1 - value
        elif value is None and word is not None and _WORD_HEADINGS[0].fullmatch(cells[word]):
            value = 1 - word
    return None if word is None or value is None else _Layout(len(cells), word, value)


def _says(word: str, value: str) -> bool:
    """Tell whether `value` looks like a way to say `word`."""
    letters = ("".join(cell.casefold().split()) for cell in (word, value))
    is_alike = Indel.normalized_similarity(*letters) >= _RESPELLING_SIMILARITY
    return is_alike or bool(_SOUNDS.search(value))


def _are_unsure(word_heading: str, value_heading: str) -> bool:
    word = _column([word_heading], _WORD_HEADINGS, whole=True)
    return word is None or _column([value_heading], _VALUE_HEADINGS, whole=False) is None


def _column(cells: list[str], headings: list[re.Pattern[str]], whole: bool) -> int | None:
    """Return the column that is best named by `headings`, as a `whole` cell or in part of one."""
    tests = [one.fullmatch for one in headings] + [one.search for one in headings if not whole]
    return next((at for test in tests for at, cell in enumerate(cells) if test(cell)), None)
