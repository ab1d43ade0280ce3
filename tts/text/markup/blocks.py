"""Finds the blocks that are left out: code, comments, reasoning and leaked tool calls.

An opener may be a slip or a decoration, and a closer may be forgotten. So a block that is never
closed holds only what is plainly its own, and the prose after that is spoken.
"""

import enum
import re

from ....languages.reading.marks import BLOCK
from .code import JUDGED_LINE, ToolArguments, is_code, prose_start
from .marks import Markup, Undecided


class Hidden(enum.Enum):
    """What a block holds."""

    CODE = "code"
    COMMENT = "comment"
    REASONING = "reasoning"
    TOOL_CALL = "tool_call"


REASONING_TAGS = "think", "thinking", "thought", "reasoning", "reflection", "analysis", "scratchpad"
_REASONING = "|".join(REASONING_TAGS)
_TOOL = r"(?:tool|function)[_-]?(?:call|use|code|request|response|result|output)s?"
HIDDEN_TAGS = f"{_REASONING}|{_TOOL}"

_TURN_END = r"<\|(?:call|end|eom_id|eot_id|im_end|python_end)\|>"
# Each opener with its closer, in which {name} stands for the opener's group of that name.
_MARKS: dict[Hidden, dict[str, str | None]] = {
    Hidden.REASONING: {
        rf"<(?:\w+:)?(?:{_REASONING})(?=[\s>])": rf"</(?:\w+:)?(?:{_REASONING}) ?>",
        r"<\|(?:begin_of_thought|start_thinking)\|>": r"<\|end_(?:of_thought|thinking)\|>",
        r"<\|channel>thought": r"<channel\|>",
        r"<\|channel\|>analysis": r"<\|end\|>|(?=<\|channel\|>)",
        r"\[(?-i:THINK)\](?!\()": r"\[/THINK\]",
        "◁think▷": "◁/think▷",
    },
    Hidden.CODE: {r"<(?P<name>script|style)(?=[\s>])": "</{name} ?>", r"<\?php": r"\?>"},
    Hidden.COMMENT: {"<!--": "--!?>"},
    Hidden.TOOL_CALL: {
        rf"<(?P<name>(?:\w{{1,12}}:|｜DSML｜)?{_TOOL})(?=[\s>])": "</{name} ?>",
        r"<(?P<name>function|invoke|tool)(?= name=)": "</{name} ?>",
        r"<function[=/:][\w.\"-]{1,80}>?": "</function ?>",
        r"<(?P<name>[|｜]tool[\w▁]{1,20})(?:begin|start)[|｜]>": "<{name}end[|｜]>",
        r"<(?P<name>\|?)start_(?:action|function_call)\|?>": r"<{name}end_\w+\|?>",
        r"<\|action_start\|>": r"<\|action_end\|>",
        r"<\|tool_call>": r"<tool_call\|>",
        r"<\|(?:start\|>assistant|channel\|>commentary) to=": _TURN_END,
        r"<\|python_(?:tag|start)\|>": _TURN_END,
        r"\[(?P<name>TOOL_RE(?:QUEST|SULTS?))\]": r"\[(?:/|END_){name}\]",
        r"\[TOOL_CALLS?\]|<\|tool_calls?\|>": None,  # These end with their arguments.
    },
}
_BLOCKS = [
    (hidden, re.compile(opener, re.I), closer)
    for hidden, marks in _MARKS.items()
    for opener, closer in marks.items()
]
# A tool call may have no mark at all: {"name": "book", "arguments": …} or [book(guests=4)].
_BARE_CALL = re.compile(
    r"""(?:\[\s{0,20})?\{\s{0,20}(?=["'])[^{}]{0,200}?["']"""
    r"""(?:(?:arguments|parameters|args|function_call|tool_calls?|(?:action|tool)_input)["']\ ?:"""
    r"""|(?:function|input|params)["']\ ?:\ ?\{)"""
    r"""|\[[a-z_][\w.]{0,60}\((?:\w{1,40}=|\)\])"""
)
_CUT_BARE_CALL = re.compile(
    r"""(?:\[\s{0,20}|(?:\[\s{0,20})?\{\s{0,20}(?:["'][^{}]{0,220})?"""
    r"""|\[[a-z_][\w.]{0,60}(?:\(\w{0,40}\)?)?)\Z"""
)

_LANGUAGE = r"[a-z][\w+-]{0,19}\r?\n"
_TICKS = re.compile(r"(?P<marks>`{3,}+)(?P<language>[\w+-]{0,20}(?=[\r\n]))?", re.A)
_TILDES = re.compile(
    rf"(?P<marks>~{{3,}}+)(?P<info>{JUDGED_LINE})(?:(?:\r\n?|\n)(?P<first>{JUDGED_LINE}))?"
)
_INTRODUCED = re.compile(r"[:：]\s*\Z")
_PARAGRAPH_END = r"\n[ \t\r]{0,20}\n"
_NAMED_MARKS = re.compile(r" ?(?:and |or |[和与]|开[头始])")  # "Between <!-- and -->".
_UNDECIDED_SEQUEL = re.compile(r"[\w+-]{0,20}\r?\Z", re.A)
_LONGEST_CLOSER = 64


class HiddenBlock:
    """A block that has been opened. Its content begins at `start`."""

    def __init__(self, hidden: Hidden, start: int, closer: str | None, again: str = "") -> None:
        """If `again` comes before the `closer`, the block was left unclosed."""
        self.hidden, self.start, self._searched = hidden, start, start
        ending = f"(?P<again>{again or '(?!)'})|{closer}"
        self._ending = re.compile(ending, re.I) if closer else None
        self._arguments = ToolArguments(start)

    def close(self, source: str, finished: bool) -> tuple[str, int]:
        """Return its content, and the offset at which the text goes on. Raises Undecided."""
        if not self._ending:
            end = self._arguments.end(source, finished)
            return source[self.start : end], end
        found = self._ending.search(source, self._searched)
        if not finished and (not found or _UNDECIDED_SEQUEL.match(source, found.end())):
            unseen = min(len(source) - _LONGEST_CLOSER, found.start() if found else len(source))
            self._searched = max(self.start, unseen)
            raise Undecided
        stop = found.start() if found else len(source)
        is_named = self.hidden is Hidden.COMMENT and _NAMED_MARKS.match(source, self.start, stop)
        if found and found["again"] is None and not is_named:
            return source[self.start : stop], found.end()
        end = self._unclosed_end(source, stop)
        return source[self.start : end], end

    def _unclosed_end(self, source: str, stop: int) -> int:
        match self.hidden:
            case Hidden.REASONING:  # It reads like prose, and was cut off before any answer.
                return stop
            case Hidden.COMMENT:
                return self.start
            case Hidden.TOOL_CALL:
                end = self._arguments.end(source[:stop], finished=True)
                if self._arguments.has_begun:
                    return end
        return prose_start(source, self.start, stop)


def open_block(source: str, at: int, tag_end: int | None, starts_line: bool) -> HiddenBlock | None:
    """Return the block that a tag or a token opens at `at`, if one does."""
    if source[at - 1 : at] == "`" or source.endswith("/>", at, tag_end or at):
        return None
    for hidden, opener, closer in _BLOCKS:
        if not (found := opener.match(source, at)):
            continue
        closer = closer and closer.format(name=re.escape(found.groupdict().get("name", "")))
        again = "" if hidden is Hidden.REASONING else re.escape(re.split("[=/:]", found[0])[0])
        if hidden is Hidden.COMMENT and not starts_line:
            again += f"|{_PARAGRAPH_END}"
        return HiddenBlock(hidden, max(found.end(), tag_end or 0), closer, again)
    return None


def open_bare_call(source: str, at: int, finished: bool) -> HiddenBlock | None:
    """Return the tool call that begins with the bracket at `at`, if any. Raises Undecided."""
    if _BARE_CALL.match(source, at):
        return HiddenBlock(Hidden.TOOL_CALL, at, None)
    if not finished and _CUT_BARE_CALL.match(source, at):
        raise Undecided
    return None


def read_backticks(source: str, at: int, starts_line: bool) -> HiddenBlock | Markup | None:
    """Return the code that a fence opens. Within a line, a fence has to end it."""
    if not (found := _TICKS.match(source, at)):
        return None
    closes_span = source[max(0, at - 200) : at].rpartition("\n")[2].count("```") % 2
    if starts_line or (found["language"] is not None and not closes_span):
        return _fenced(found["marks"], found.end())
    return Markup(found.end("marks"))


def read_tildes(source: str, at: int, finished: bool) -> HiddenBlock | Markup | None:
    """Read the tildes that start a line. Unless code follows, they divide or underline."""
    if not (found := _TILDES.match(source, at)):
        return None
    if found.end() == len(source) and not finished:
        raise Undecided
    info, first = found["info"].rstrip(), found["first"] or ""
    follows_colon = _INTRODUCED.search(source, max(0, at - 12), at)
    # A longer row under "Menu:" is its underline.
    is_introduced = bool(info or (follows_colon and found["marks"] == "~~~"))
    may_be_fence = re.fullmatch(r"(?: ?[a-z{][^~]*)?", info)
    if re.fullmatch(_LANGUAGE, f"{info}\n") or (may_be_fence and is_code(first, is_introduced)):
        return _fenced(found["marks"], found.end("info"))
    return Markup(found.end("marks"), BLOCK)


def _fenced(marks: str, start: int) -> HiddenBlock:
    fence = f"{marks[0]}{{{min(len(marks), 9)},}}+"
    # Code may have a fence in a string, as in text.split("```").
    closer = rf"""(?<!["'{marks[0]}]){fence}|(?<=["']){fence}(?!\S)"""
    return HiddenBlock(Hidden.CODE, start, closer, again=rf"(?<![^\n]){fence}(?-i:{_LANGUAGE})")
