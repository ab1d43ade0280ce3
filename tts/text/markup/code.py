"""Tells code from prose, where no mark says which is which."""

import re

from ....languages.scripts import HAN
from .marks import Undecided

_PLAIN_WORD = re.compile(r"""[(\["“‘'*_]*[^\W_]+(?:[-'’.,:/][^\W_]+)*\W*|[-–—]|[$€£¥]\d\S*""")
_SENTENCE = re.compile(r"""[\["“‘'*_]*(?:[A-Z](?![A-Z])|[^\W\x00-\x7f])|.*[.!?…]["”’'*_)]*\Z""")
_HAN = re.compile(f"[{HAN}]")
_CODE = re.compile(
    r"[{}=\\]|;\s*\Z|\w\(|[a-z]_[a-z]| --?[a-z]|\A\s*(?:#!|#include|//|<[\w?!]|\$ |>>>|\.?/\w)"
    r"|\A\s*(?:sudo|apt|brew|pip3?|npm|npx|yarn|git|docker|kubectl|curl|ssh|cd|ls|rm|mkdir|echo"
    r"|python3?|node|cargo|import|def|SELECT|INSERT|UPDATE|CREATE)(?: |\s*\Z)",
    re.A,
)
_LINE = re.compile(r"[^\r\n]+")
_JUDGED_CHARS = 80
JUDGED_LINE = rf"[^\r\n]{{0,{_JUDGED_CHARS}}}+"

_VALUE_PART = re.compile(
    r""""(?:[^"\\\n]++|\\.?)*+"? | '(?:[^'\\\n]++|\\.?)*+'? | (?P<word>[\w.+-]++\s*+) | [\s,:=]++
    | (?P<opens>[\[({]) | (?P<closes>[\])}])""",
    re.X,
)


def is_prose(line: str) -> bool:
    """Tell whether a line reads like a sentence or a title."""
    words = line.split()
    if not words or re.match(r"\s\s|\t|\s?(?:#|//|<|{)", line):
        return False
    if 2 * len(_HAN.findall(line)) > len("".join(words)):
        return not re.match(r"[!-~ ]*[(=]", line)
    plain = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    return plain > 0.7 * len(words) and bool(_SENTENCE.match(line.strip()))


def is_code(line: str, is_introduced: bool) -> bool:
    """Tell whether a line shows that it is code. It need show less after "Run this:"."""
    return bool(line.strip() and (is_introduced or _CODE.search(line))) and not is_prose(line)


def prose_start(source: str, at: int, stop: int) -> int:
    """Return where the first line of prose begins, or else `stop`."""
    lines = _LINE.finditer(source, at, stop)
    return next((line.start() for line in lines if is_prose(line[0])), stop)


class ToolArguments:
    """Follows a value such as `book(guests=4)` or `[{"name": "book"}]` to its last bracket."""

    def __init__(self, start: int) -> None:
        self._at, self._depth = start, 0
        self.has_begun = False

    def end(self, source: str, finished: bool) -> int:
        """Return where it ends, or breaks off. After Undecided, it goes on from where it was."""
        while part := _VALUE_PART.match(source, self._at):
            kind, end = part.lastgroup, part.end()
            if end == len(source) and not finished and kind != "closes":
                raise Undecided
            if not self._belongs(part):
                return self._at
            self._at, self.has_begun = end, self.has_begun or kind == "opens"
            self._depth += (kind == "opens") - (kind == "closes")
            # Mistral's models write `book[ARGS]{...}`.
            is_label = source.endswith(("[ARGS]", "[CALL_ID]"), 0, end)
            if kind == "closes" and not (self._depth or is_label):
                return end
        if self._at == len(source) and not finished:
            raise Undecided
        return self._at

    def _belongs(self, part: re.Match[str]) -> bool:
        following = part.string[part.end() : part.end() + 1]
        if self._depth:
            return part.lastgroup != "word" or following in ":=,([{}])"
        if part.lastgroup == "word":
            return following == "{" or (following in ("(", "[") and not part[0][-1].isspace())
        return part.lastgroup == "opens" or not part[0].strip(" \t\r\n,:=")
