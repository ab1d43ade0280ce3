"""Decides how much of an unfinished text can be read, because more text would not change it."""

import enum
import re

from ...languages.reading.marks import ITEM, PAUSES
from ...languages.reading.reader import Breaks
from ...languages.scripts import CJK_MARKS, CLOSERS, HAN


class Stall(enum.IntEnum):
    """How long it has been since more text arrived."""

    NONE = 0
    PAUSED = 1  # A final punctuation mark counts, although no space has followed it yet.
    STALLED = 2  # Everything is spoken except a word that may be unfinished, as "42" may.


_MAX_LOOKAHEAD = 400  # No rule looks this far ahead.
_ENDS_TRIED = 8  # In a long run such as "A. B. C." none settles, and each write would try them all.

LETTER = (
    rf"[^\s\d{HAN}\x00-\x40\x5b-\x60\x7b-\xbf×÷\u2000-\u2bff\u3000-\u303f\ufe30-\ufe6f"
    rf"\uff00-\uffef{ITEM}{PAUSES}،؛؟।]"
)
# Text is settled (its reading can't change) after one of these, unless its rule looks ahead.
_SETTLES = re.compile(
    rf"(?:(?<![^ \n(\"“]){LETTER}{{1,40}}(?:'[a-z]{{1,2}})?|[.,;:!?…][{CLOSERS}]{{0,4}})(?= )"
    rf"|[{CJK_MARKS}…][{CLOSERS}]{{0,4}}(?=[{HAN}A-Za-z“])|[{HAN}](?=[{HAN}]{{5}})|[\n{PAUSES}]"
)
# Once the writer has paused, a final mark counts without the space that would prove it.
_LAST_MARK = re.compile(
    rf"(?:(?<![^ \n])(?:{LETTER}{{1,40}}(?:'[a-z]{{1,2}})?)\."
    rf"|(?<![^ \n]){LETTER}{{1,40}}[,;]"
    rf"|(?<![^ \n])[^\s/]{{1,60}}[!?]|[。！？；]|(?<![!-~])[，：])[{CLOSERS}]{{0,4}}\Z"
)
_HAN = re.compile(f"[{HAN}]")


def settled_end(text: str, at: int, breaks: Breaks) -> int:
    """Return the offset up to which the reading of `text`, from `at` on, is certain."""
    settled = len(text) - _MAX_LOOKAHEAD
    for end in reversed([found.end() for found in _SETTLES.finditer(text, at)][-_ENDS_TRIED:]):
        if not breaks.looks_ahead(text, end):
            return max(end, settled)
    return settled


def ends_after(stall: Stall, text: str, at: int, breaks: Breaks) -> bool:
    """Tell whether the text's last mark is taken as final, now that no more has come."""
    # After a stall, so is a full stop after a number, though a decimal point looks the same.
    if stall == Stall.STALLED and breaks.last_number.search(text, at):
        return not _HAN.search(text[-16:])  # Chinese has a full stop of its own.
    return bool(stall and _LAST_MARK.search(text, at) and not breaks.looks_ahead(text, len(text)))
