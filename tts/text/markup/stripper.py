"""Strips Markdown, HTML and other unspoken markup from text that is still being written.

Nothing is decided until more text could not change it, so the result never depends on where the
text was cut. What comes out is plain text with single spaces, and the characters of `marks`.
"""

import contextlib
import re

from ....languages.reading.marks import BLOCK, ITEM
from ....languages.scripts import HAN, is_cjk
from ..annotations import Annotations
from ..characters import fold
from .blocks import Hidden, HiddenBlock, open_bare_call, open_block, read_backticks, read_tildes
from .cues import read_cue
from .inline import UNDECIDED, read_inline
from .lines import PlainLists
from .marks import Markup, Undecided
from .prose import read_named_tag, read_needed_bracket, read_star_code
from .ssml import Ssml
from .tags import read_tag, tag_end

_OPENERS = "<[]&`~*_{}\\(（【◁\x1b"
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

    def __init__(self, annotations: Annotations) -> None:
        self.at = 0
        """The offset up to which the source has been processed."""
        self.cue_marks: set[int] = set()
        """The offsets of the marks that open and close cues."""
        self.left_out: list[Hidden] = []
        """Each kind of block that has been left out so far."""
        self._annotations, self._ssml, self._lists = annotations, Ssml(annotations), PlainLists()
        self._out: list[tuple[str, int]] = []
        self._position = 0  # The number of characters given out.
        self._last = BLOCK * 2  # The last two characters given out.
        self._block: HiddenBlock | None = None
        self._newlines, self._indented = 2, False  # Both count from the last visible character.
        self._line = ""  # "heading" or "item", if it began as one.
        self._line_start, self._line_text = 0, ""
        self._plain_line = ""
        self._item_number = 0

    def strip(self, source: str, finished: bool, max_chars: int) -> list[tuple[str, int]]:
        """Process about `max_chars` more. Return the plain characters with their offsets."""
        self._out, stop = [], min(len(source), self.at + max_chars)
        with contextlib.suppress(Undecided):
            while self.at < stop:
                self._step(source, finished)
        return self._out

    def _step(self, source: str, finished: bool) -> None:
        """Process one character or construct. Raises Undecided if that must wait for more text."""
        at, char = self.at, source[self.at]
        if self._block:
            self._skip(self._block, source, finished)
        elif char.isspace():
            self._space(source)
        elif self._newlines:
            may_be_label = _LABEL.match(self._line_text) and _UNDECIDED_LABEL.match(source, at)
            if not finished and (may_be_label or _UNDECIDED_LINE.match(source, at)):
                raise Undecided
            self._start_line(source, finished)
        elif char in _OPENERS:
            self._markup(source, finished)
        else:
            self._emit(char if " " < char < "|" else fold(char), at)
            self.at += 1

    def _skip(self, block: HiddenBlock, source: str, finished: bool) -> None:
        content, self.at = block.close(source, finished)
        self._block = None
        if content.strip() and block.hidden not in self.left_out:
            self.left_out.append(block.hidden)

    def _markup(self, source: str, finished: bool) -> None:
        at = self.at
        if not finished and UNDECIDED.match(source, at):
            raise Undecided
        found = self._read(source, finished)
        if isinstance(found, HiddenBlock):
            self._block = found
            found = Markup(found.start, BLOCK if source[at] in "`~" else " ")
        self.at = found.end
        for index, plain in enumerate(found.plain):
            self._emit(plain, at + index if found.is_literal else max(at, self.at - 1))

    def _read(self, source: str, finished: bool) -> Markup | HiddenBlock:
        """Tell what the opener at the current offset begins. Raises Undecided."""
        at, char, starts_line = self.at, source[self.at], not self._plain_line.strip()
        end = tag_end(source, at, finished) if char in "<]" else None
        found = (
            (end and read_named_tag(source, at, end, finished))
            or (char == "*" and read_star_code(source, at, finished))
            or (char == "`" and read_backticks(source, at, starts_line))
            or (char == "~" and starts_line and read_tildes(source, at, finished))
            or (char in "<[◁" and open_block(source, at, end, starts_line))
            or (char == "[" and read_needed_bracket(source, at))
            or (char in "[{" and open_bare_call(source, at, finished))
        )
        if found:
            return found
        if cue := read_cue(source, at, finished):
            self._annotations.cues.append((self._position, cue))
            self.cue_marks |= {at, cue.text_end - 1}
            return Markup(cue.text_end, " ")
        if not end:
            return read_inline(source, at)
        tag = read_tag(source, at, end, finished)
        self._ssml.tag(source[at:end], self._position, end)
        return tag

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

    def _start_line(self, source: str, finished: bool) -> None:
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
        ends_block = any(
            [marker, self._newlines > 1, self._line == "heading", item_ends, are_fields]
        )
        line = self._plain_line.strip()
        is_item = not (ends_block or self._line) and self._lists.is_item(line, source, at, finished)
        self._lists.end_line(line, is_item, ends_block)
        if ends_block or is_item:
            self._emit(BLOCK, at)
            self._line = "item" if kind in ("bullet", "number") else "heading" * (kind == "heading")
        self._newlines, self._line_start, self._plain_line = 0, at, ""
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
            self._ssml.character(char)
            self._last, self._position = last + char, self._position + 1
            self._plain_line = self._plain_line[-_MAX_LINE:] + char


def left_out_of(text: str) -> list[Hidden]:
    """Return each kind of block that is left out when a complete text is spoken."""
    stripper = MarkupStripper(Annotations())
    stripper.strip(text, finished=True, max_chars=len(text))
    return stripper.left_out
