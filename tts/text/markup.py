"""Strips Markdown, HTML and other unspoken markup from text that is still being written.

Nothing is decided until more text could not change it, so the result never depends on where the
text was cut. What comes out is plain text with single spaces, and the marks of `tags`.
"""

import re

from .characters import fold
from .scripts import HAN, is_cjk
from .tags import BLOCK, ITEM, LONGEST_CLOSING, OPENERS, UNDECIDED, read_markup

_LINE_START = re.compile(
    rf"""(?P<quote>>(?!\ ?\d)) | (?P<heading>\#{{2,6}}|\#\ |(?=\|)) | (?P<bullet>[-*+]\ |[•·▪◦‣])
    | (?P<number>\d{{1,2}})(?:[.)]\ |[、）]|[.．](?=[{HAN}*A-Z]))
    | (?P<rule>[-=*_]{{3}}[-=_]{{0,9}}(?=[-=_\s]))""",
    re.X,
)
_UNDECIDED_LINE = re.compile(r"(?:[>*+-]\ |>|[#*+=_-]{1,13}|\d{1,2}[.．)]?)\Z")
_WRAPPED_SUM = re.compile(r"[-+*] [$€£¥]?\d")
_LABEL = re.compile(rf"\**(?:[A-Z][A-Za-z ]{{0,20}}|[{HAN}]{{2,6}})\**[:：]")
_UNDECIDED_LABEL = re.compile(r"[^:：\n]{1,26}\Z")
_CHINESE_LINE = re.compile(rf"(?:[^{HAN}]*+[{HAN}]){{6}}")
_MAX_LINE = 200


class MarkupStripper:
    """Converts a growing source text to plain characters, keeping each one's source offset."""

    def __init__(self) -> None:
        self.at = 0
        """The offset up to which the source has been processed."""
        self._out: list[tuple[str, int]] = []
        self._last = BLOCK * 2  # The last two characters given out.
        self._hidden_until: re.Pattern[str] | None = None
        self._newlines, self._indented = 2, False  # Both count from the last visible character.
        self._line = ""  # "heading" or "item", if it began as one.
        self._line_start, self._line_text = 0, ""
        self._item_number = 0

    def strip(self, source: str, finished: bool, max_chars: int) -> list[tuple[str, int]]:
        """Process about `max_chars` more. Return the plain characters with their offsets."""
        self._out, stop = [], min(len(source), self.at + max_chars)
        while self.at < stop and self._step(source, finished):
            pass
        return self._out

    def _step(self, source: str, finished: bool) -> bool:
        """Process one character or construct. Return False if that must wait for more text."""
        at, char = self.at, source[self.at]
        if self._hidden_until:
            if not (closing := self._hidden_until.search(source, at)):
                self.at = len(source) if finished else max(at, len(source) - LONGEST_CLOSING)
                return False
            self.at, self._hidden_until = closing.end(), None
            self._emit(" ", self.at - 1)
        elif char.isspace():
            self._space(source)
        elif self._newlines:
            may_be_label = _LABEL.match(self._line_text) and _UNDECIDED_LABEL.match(source, at)
            if not finished and (may_be_label or _UNDECIDED_LINE.match(source, at)):
                return False
            self._start_line(source)
        elif char in OPENERS:
            if not finished and UNDECIDED.match(source, at):
                return False
            found = read_markup(source, at)
            self.at, self._hidden_until = found.end, found.hides_until
            self._emit(found.plain, self.at - 1)
        else:
            self._emit(char if " " < char < "|" else fold(char), at)
            self.at += 1
        return True

    def _space(self, source: str) -> None:
        at, is_newline = self.at, source[self.at] in "\r\n\f\x85\u2028\u2029"
        if is_newline and not self._newlines:
            self._line_text = source[self._line_start : min(at, self._line_start + _MAX_LINE)]
        self._newlines += is_newline and source[at - 1 : at + 1] != "\r\n"
        self._indented = not is_newline
        if not (is_newline and self._may_wrap_within_a_word()):
            self._emit(" ", at)
        self.at += 1

    def _may_wrap_within_a_word(self) -> bool:
        """Return whether a line break may be mid-word: after a hyphen, or in Chinese prose."""
        line, (before, last) = self._line_text, self._last
        if last == "-":
            return before.isalnum()
        is_prose = len(line) >= 10 and not (self._line or _LABEL.match(line))
        return is_prose and not last.isalpha() and bool(_CHINESE_LINE.match(line))

    def _start_line(self, source: str) -> None:
        """Handle a line's start. A lone newline is only wrapping, unless the lines show a block."""
        at, marker = self.at, _LINE_START.match(source, self.at)
        kind = marker.lastgroup if marker else None
        if marker and kind == "quote":
            self.at = marker.end()
            return
        if marker and self._newlines == 1 and not self._line and self._last.strip()[-1:].isalnum():
            # These only look like list markers: "table number\n14. Please" and "5\n- 3 = 2".
            is_stray = kind == "number" and int(marker[kind]) not in (1, self._item_number + 1)
            if is_stray or (self._last[0].isdigit() and _WRAPPED_SUM.match(source, at)):
                marker = kind = None
        item_ends = self._line == "item" and not (self._indented or source[at].islower())
        are_fields = _LABEL.match(self._line_text) and _LABEL.match(source, at)
        if marker or self._newlines > 1 or self._line == "heading" or item_ends or are_fields:
            self._emit(BLOCK, at)
            self._line = "item" if kind in ("bullet", "number") else "heading" * (kind == "heading")
        self._newlines, self._line_start = 0, at
        if marker:
            if kind == "number":
                self._item_number = int(marker[kind])
                self._emit(f"{self._item_number}{ITEM}", at)
            self.at = marker.end()

    def _emit(self, plain: str, origin: int) -> None:
        for char in plain:
            last = self._last[1]
            if (char == " " and (last in " \n" or is_cjk(last))) or char == last == BLOCK:
                continue
            self._out.append((char, origin))
            self._last = last + char
