"""Tells a list without bullets from wrapped prose, by the lines on both sides of a break."""

import re

from ....languages.scripts import HAN, length
from .marks import Undecided

# The longest items, in speaking time: about 40 characters of English in a list that is known to be
# one, 28 otherwise, and 20 for a line that is too short for anyone to have wrapped it.
_ITEM, _FIRST_ITEM, _UNWRAPPED = 12.9, 9.1, 6.6
_PROSE = re.compile(
    r"[!?;。！？；]|[a-z]{4}\. |[,.:，：、…—-][\"”')]?\Z"
    r"|\b(?:an?|the|of|to|in|on|at|by|for|from|with|and|or|but|that|is|are|was|my|your|I)\Z"
    r"|[的和与或在把被是]\Z"
)
_INTRODUCTION = re.compile(r"[:：]\Z")
_SENTENCE_END = re.compile(r"[.!?。！？][\"”')]?\Z")
_NEXT_LINE = re.compile(r"[^\r\n,.!?;，。！？；]{0,30}")
_INITIALS = {"upper": "[A-Z]", "lower": "[a-z]", "han": f"[{HAN}]", "digit": r"[\d¼-¾]"}
_INITIAL = re.compile(
    '[*_`"“]{0,3}(?:' + "|".join(f"(?P<{k}>{v})" for k, v in _INITIALS.items()) + ")"
)
_UNDECIDED_INITIAL = re.compile(r'[*_`"“]{1,3}\Z')


class PlainLists:
    """Follows a text line by line, and says which of its lines are the items of a list."""

    def __init__(self) -> None:
        self._in_list = False  # The line before was an item, or ended in a colon.
        self._may_start = True  # The line before did not run on into this one.

    def is_item(self, line: str, source: str, at: int, finished: bool) -> bool:
        """Tell whether the plain `line` is an item, given the next line at `at` in `source`.

        Raises Undecided if more of the next line is needed.
        """
        if not line or length(line) > _ITEM or _PROSE.search(line):
            return False
        may_start = self._may_start and length(line) <= _FIRST_ITEM and not re.search("[,，]", line)
        if not (self._in_list or may_start):
            return False
        if not finished and _UNDECIDED_INITIAL.match(source, at):
            raise Undecided
        first, second = _initial(line, 0), _initial(source, at)
        if self._in_list:
            return (first, second) != ("upper", "lower") or length(line) <= _UNWRAPPED
        if not (first and second and (first == second or "digit" in (first, second))):
            return False
        if first == second == "upper" and length(line) <= _UNWRAPPED:
            return True
        found = _NEXT_LINE.match(source, at)
        assert found
        if length(found[0]) > _FIRST_ITEM:
            return False
        if found.end() == len(source) and not finished:
            raise Undecided
        return source[found.end() : found.end() + 1] in "\r\n" and not _PROSE.search(
            found[0].strip()
        )

    def end_line(self, line: str, is_item: bool, ends_block: bool) -> None:
        """Note how a line has ended."""
        if line:
            self._in_list = bool(_INTRODUCTION.search(line)) or (is_item and not ends_block)
            self._may_start = ends_block or bool(_SENTENCE_END.search(line))


def _initial(text: str, at: int) -> str | None:
    return found.lastgroup if (found := _INITIAL.match(text, at)) else None
