"""Recognises inline markup: tags, hidden blocks, links, emphasis and escapes."""

import html
import re
from typing import NamedTuple

from ..characters import fold

# These characters carry structure in the plain text.
BLOCK = "\n"  # Ends a paragraph, a heading or a list's item.
ITEM = "\ue000"  # Follows an item's number.
PAUSES = "\U000f0000-\U000f2710"  # A <break>: the first of these, plus its milliseconds.

MAX_BREAK_S = 10.0
OPENERS = "<[]&`~*_{}\\(（【◁\x1b"
LONGEST_CLOSING = 24

HIDDEN = "think|thinking|thought|reasoning|reflection|analysis|scratchpad|tool_call"
# An attribute without a value is known by its name, since "<your name>" is no tag.
_BARE_ATTRIBUTE = (
    r"(?:\s{1,20}(?:allowfullscreen|async|autofocus|autoplay|checked|contenteditable|controls"
    r"|crossorigin|default|defer|disabled|download|draggable|hidden|inert|itemscope|loop|multiple"
    r"|muted|nomodule|novalidate|nowrap|open|playsinline|readonly|required|reversed|scoped|selected"
    r"|setup|(?:data|aria|v|x|ng)-[\w-]{1,30})(?![\w:-]))"
)
_VALUED_ATTRIBUTES = r"\s{1,20}[\w:-]{1,30} ?=[^<>]{0,400}"
ATTRIBUTES = rf"(?:{_BARE_ATTRIBUTE}{{0,8}}{_VALUED_ATTRIBUTES}|{_BARE_ATTRIBUTE}{{1,8}}\s?/?)"
# Each pair opens and closes an unspoken block. None means that the opener also closes it.
_BLOCKS = [
    (re.compile(opening, re.I), closing and re.compile(closing, re.I))
    for opening, closing in [
        (rf"<(?:{HIDDEN})(?:{ATTRIBUTES})?>", rf"</(?:{HIDDEN}) ?>"),
        (rf"<(?:script|style)(?:{ATTRIBUTES})?>", "</(?:script|style) ?>"),
        (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
        (r"<\|channel\|>analysis", r"<\|end\|>"),
        (r"\[(?-i:THINK)\](?!\()", r"\[/THINK\]"),
        ("◁think▷", "◁/think▷"),
        ("<!--", "-->"),
        (r"(?<![^\r\n])(?:`{3,9}|~{3,9})|`{3,9}(?=[\w+-]{0,20}[\r\n])", None),
    ]
]
_NAME = r"</?[A-Za-z][\w:-]{0,30}"
_ROLE_TAG = r"<\|(?:im_start|start|start_header_id|channel)\|>"
_TAG = re.compile(
    rf"{_ROLE_TAG}(?:assistant|final)?|<[|｜][^<>\s]{{1,40}}[|｜]>|{_NAME}(?:{ATTRIBUTES}| ?/?)>"
    r"|<(?:\?xml|!(?i:doctype))\s[^<>]{0,200}>"
    # A text that was cut off.
    rf"|(?:{_NAME}{_BARE_ATTRIBUTE}{{0,8}}{_VALUED_ATTRIBUTES}|<[|｜][^<>\s]{{0,40}})\Z",
    re.A,
)
INLINE = "b|i|u|s|em|strong|span|a|sub|sup|code|mark|small|phoneme|say-as"
_BLOCK_TAGS = r"br|p|div|li|tr|h\d"
# Within a sentence, any other name in angle brackets is a key or a placeholder, and is spoken.
_PLACEHOLDER = re.compile(
    rf"(?<=\w )<(?!(?:{INLINE}|{_BLOCK_TAGS}|break|emphasis|speak|answer|end|eos)s?>)"
    r"([A-Za-z]{2,20})>",
    re.I,
)
_BREAK = re.compile(
    r"<break\b(?:.*?time ?= ?[\"']?(\d{0,9}\.?\d{1,9}) ?(m?)s|.*?(weak|strong))?", re.I
)
_STRENGTHS_S = {"weak": 0.2, "": 0.5, "strong": 0.9}
_FRACTION = re.compile(r"\\frac\{(\w{1,9})\}\{(\w{1,9})\}")
_ENTITY = re.compile(r"&#?\w{2,8};", re.A)
_TIMES = re.compile(r"(?<=[\d)])\*\*?(?=[\d(])")
_KEPT = re.compile(
    r"(?<=[^\s*]\s)\*(?=[ .,]|\r?\n|\Z)|(?<=按)\*(?!\*)|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])"
    r"|(?<=[ (][\"“'])\*(?=[\"”'])"
)
_WINDOWS_PATH = re.compile(
    r"(?:(?<![A-Za-z])[A-Za-z]:|%[A-Z]{2,20}%)(?:\\{1,2}[\w.()-]{1,40}(?: [\w.()-]{1,40}){0,2})*\Z"
)
_DROPPED = re.compile(
    r"""<(?=(?:https?://|[\w.+-]{1,64}@)[^<>\s]{1,130}>)
    # A model's control token, a citation or a checkbox, unless it is a link's text.
    | \[(?:/?INST|[a-z]{1,12}_[a-z\d]{1,12}|[ x]|\^?\d{1,3})\](?!\()
    | \]\((?:[^()\s]|\([^()\s]{0,60}\)){1,500}(?:\ "[^"\n]{0,100}")?\)
    | 【[\d:]{1,9}†[^】]{0,40}】 | \x1b\[[\d;]{0,20}[A-Za-z] | ~~ | [*_`\[\]\\]""",
    re.X,
)
# This matches any of the above that the end of the text has cut short.
UNDECIDED = re.compile(
    rf"""(?:<[^<>\s]{{0,200}} | <(?:\?xml|!(?i:doctype))\s[^<>]{{0,200}}
    | {_NAME}{_BARE_ATTRIBUTE}{{0,8}}(?:/|\s{{1,20}}(?:/|[\w:-]{{0,30}}\ ?(?:=[^<>]{{0,400}})?))
    | {_ROLE_TAG}[a-z]{{0,9}} | \[[^\[\]\n,.]{{0,28}}\]?
    | \](?:\([^\s]{{0,560}}(?<!\))(?:\ (?:"[^"\n]{{0,100}}"?)?)?)?
    | \]\([^()\s]{{0,500}}(?:\([^()\s]{{0,60}}\)[^()\s]{{0,500}}){{1,9}}
    | &\#?\w{{0,8}} | ``? | `{{3,9}}[\w+-]{{0,20}} | ~{{1,9}} | (?<=[\d)])\*\*?
    | (?<=[\s按"“'])\*\r?
    | (?<=[A-Za-z0-9])_ | \\[a-z]{{0,4}} | \\frac\{{\w{{0,9}}(?:\}}(?:\{{\w{{0,9}})?)?
    | 【[\d:]{{0,9}}(?:†[^】]{{0,40}})? | ◁[a-z]{{0,5}} | \x1b(?:\[[\d;]{{0,20}})? )\Z""",
    re.X,
)


class Markup(NamedTuple):
    end: int
    plain: str = ""  # The text that takes its place.
    hides_until: re.Pattern[str] | None = None  # Set if it opens a block that is not spoken.
    is_literal: bool = False  # Whether `plain` is the source itself.


class Undecided(Exception):
    """More text is needed to tell what the markup is."""


def read_markup(source: str, at: int) -> Markup:
    """Parse the markup at `at`, where the text is one of OPENERS and is not UNDECIDED."""
    for opening, closing in _BLOCKS:
        if found := opening.match(source, at):
            return Markup(found.end(), hides_until=closing or re.compile(found[0]))
    if found := _PLACEHOLDER.match(source, at):
        return Markup(found.end(), found[1])
    if found := _TAG.match(source, at):
        return Markup(found.end(), _tag(found[0]))
    if found := _FRACTION.match(source, at):
        return Markup(found.end(), f" {found[1]}/{found[2]} ")
    if found := _TIMES.match(source, at):
        return Markup(found.end(), "×" if found[0] == "*" else "^")
    if found := _ENTITY.match(source, at):
        return Markup(found.end(), "".join(map(fold, html.unescape(found[0]))))
    is_in_path = source[at] == "\\" and _WINDOWS_PATH.search(source, max(0, at - 100), at)
    if not (is_in_path or _KEPT.match(source, at)) and (found := _DROPPED.match(source, at)):
        return Markup(found.end())
    return Markup(at + 1, " " if source[at] in "{}" else fold(source[at]))


def pause_s(mark: str) -> float:
    return (ord(mark) - ord(PAUSES[0])) / 1000


def _tag(tag: str) -> str:
    if tag.endswith(">") and (asked := _BREAK.match(tag)):
        time, milli, strength = asked.groups("")
        seconds = float(time) / (1000 if milli else 1) if time else _STRENGTHS_S[strength.lower()]
        return chr(ord(PAUSES[0]) + round(min(seconds, MAX_BREAK_S) * 1000))
    if re.match(rf"</?(?:{_BLOCK_TAGS})\b", tag, re.I):
        return BLOCK
    is_inline = re.match(rf"</?(?:{INLINE})\b(?!-)", tag, re.I) and not tag.endswith("/>")
    return "" if is_inline else " "
