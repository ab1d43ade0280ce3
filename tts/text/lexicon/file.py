"""Reads the rows of a lexicon's file, as editors and spreadsheets save it."""

import functools
import json
import logging
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

from ..decoding import decoded
from .table import NOTE, LineError, Row, table_rows

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 2_000_000


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Could not read the lexicon {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over {MAX_FILE_BYTES:,} bytes, too large for a lexicon.")
    return data


def rows_of(path: Path, data: bytes) -> Iterable[Row]:
    """Return the entries of a JSON object or a table. A ValueError may be a LineError."""
    try:
        text, warning = decoded(data)
    except ValueError as error:
        raise ValueError(f"Can't read {path}: {error}. Save it as text or CSV, in UTF-8.") from None
    warn = functools.partial(log.warning, "%s: %s", path)
    if warning:
        warn(warning)
    lines = text.splitlines()
    bare = ["" if line.lstrip().startswith(("#", "//")) else line for line in lines]
    if re.match(r"\s*\[\s*[{\[]", whole := "".join(bare)):
        raise ValueError(f"{path} is a JSON list. A lexicon is one object of words and values.")
    if whole.lstrip().startswith("{"):
        return _json_rows([NOTE.sub("", line) for line in bare])
    return table_rows(lines, warn)


def _json_rows(lines: list[str]) -> list[Row]:
    try:
        entries = json.loads("\n".join(lines), object_pairs_hook=list)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"this is not valid JSON: {error.msg}.") from None
    lines_of = defaultdict[str, deque[int]](deque)
    for number, line in enumerate(lines, 1):
        for string, colon in re.findall(r'("(?:[^"\\]|\\.)*")(\s*:)?', line):
            lines_of[json.loads(string)] += [number] if colon else []
    return [Row(lines_of[w].popleft() if lines_of[w] else 1, w, value) for w, value in entries]
