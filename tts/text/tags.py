"""Recognises inline markup: tags, hidden blocks, links, emphasis and escapes."""

import html
import re
from typing import NamedTuple

from .characters import fold

# These characters carry structure in the plain text.
BLOCK = "\n"  # Ends a paragraph, a heading or a list's item.
ITEM = "\ue000"  # Follows an item's number.
PAUSES = "\U000f0000-\U000f2710"  # A <break>: the first of these, plus its milliseconds.

MAX_BREAK_S = 10.0
OPENERS = "<[]&`~*_{}\\【◁\x1b"
LONGEST_CLOSING = 24

_HIDDEN = "think|thinking|thought|reasoning|reflection|analysis|scratchpad|tool_call"
_ATTRIBUTES = r"\s[\w:-]{1,30} ?=[^<>]{0,200}"
# Each pair opens and closes an unspoken block. None means that the opener also closes it.
_BLOCKS = [
    (re.compile(opening, re.I), closing and re.compile(closing, re.I))
    for opening, closing in [
        (rf"<(?:{_HIDDEN})(?:{_ATTRIBUTES})?>", rf"</(?:{_HIDDEN}) ?>"),
        (rf"(?<!\w )<(?:script|style)(?:{_ATTRIBUTES})?>", "</(?:script|style) ?>"),
        (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
        (r"<\|channel\|>analysis", r"<\|end\|>"),
        (r"\[THINK\](?!\()", r"\[/THINK\]"),
        ("◁think▷", "◁/think▷"),
        ("<!--", "-->"),
        (r"(?<![^\r\n])(?:`{3,9}|~{3,9})|`{3,9}(?=[\w+-]{0,20}[\r\n])", None),
    ]
]
_NAME = r"</?[A-Za-z][\w:-]{0,30}"
_ROLE_TAG = r"<\|(?:im_start|start|start_header_id|channel)\|>"
_TAG = re.compile(
    rf"{_ROLE_TAG}(?:assistant|final)?|<[|｜][^<>\s]{{1,40}}[|｜]>|{_NAME}(?:{_ATTRIBUTES}| ?/?)>"
    rf"|(?:{_NAME}{_ATTRIBUTES}|<[|｜][^<>\s]{{0,40}})\Z",  # A text that was cut off.
    re.A,
)
_INLINE = "b|i|u|s|em|strong|span|a|sub|sup|code|mark|small"
_BLOCK_TAGS = r"br|p|div|li|tr|h\d"
_CUES = (
    "laugh|chuckle|giggle|sigh|gasp|cough|sniffle|groan|yawn|whisper|shout|smile|breath|pause"
    "|silence|music|applause|noise|inaudible|clears throat|happy|sad|angry|excited|calm|neutral"
)
# Within a sentence, any other name in angle brackets is a key or a placeholder, and is spoken.
_PLACEHOLDER = re.compile(
    rf"(?<=\w )<(?!(?:{_INLINE}|{_BLOCK_TAGS}|{_CUES}|break|emphasis|speak|answer|end|eos)s?>)"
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
    r"(?<=[^\s*]\s)\*(?=[ .,]|\r?\n)|(?<=按)\*(?!\*)|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])"
)
_DROPPED = re.compile(
    rf"""<(?=(?:https?://|[\w.+-]{{1,64}}@)[^<>\s]{{1,130}}>)
    # A cue, a citation or a checkbox, unless it is a link's text.
    | \[(?:(?i:{_CUES.replace(" ", "[ ]")})(?:s|ing|ter)?|/?INST
        |[a-z]{{1,12}}_[a-z\d]{{1,12}}|[ x]|\^?\d{{1,3}}
        |笑|微笑|笑声|大笑|叹气|停顿|咳嗽|捂脸|呲牙|玫瑰)\](?!\()
    | \]\((?:[^()\s]|\([^()\s]{{0,60}}\)){{1,500}}(?:\ "[^"\n]{{0,100}}")?\)
    | 【[\d:]{{1,9}}†[^】]{{0,40}}】 | \x1b\[[\d;]{{0,20}}[A-Za-z] | ~~ | [*_`\[\]\\]""",
    re.X,
)
# This matches any of the above that the end of the text has cut short.
UNDECIDED = re.compile(
    rf"""(?:<[^<>\s]{{0,200}} | {_NAME}\s(?:/|[\w:-]{{0,30}}\ ?(?:=[^<>]{{0,200}})?)
    | {_ROLE_TAG}[a-z]{{0,9}} | \[[^\[\]\n,.]{{0,28}}\]?
    | \](?:\([^\s]{{0,560}}(?<!\))(?:\ (?:"[^"\n]{{0,100}}"?)?)?)?
    | \]\([^()\s]{{0,500}}(?:\([^()\s]{{0,60}}\)[^()\s]{{0,500}}){{1,9}}
    | &\#?\w{{0,8}} | ``? | `{{3,9}}[\w+-]{{0,20}} | ~{{1,9}} | (?<=[\d)])\*\*? | (?<=[\s按])\*\r?
    | (?<=[A-Za-z0-9])_ | \\[a-z]{{0,4}} | \\frac\{{\w{{0,9}}(?:\}}(?:\{{\w{{0,9}})?)?
    | 【[\d:]{{0,9}}(?:†[^】]{{0,40}})? | ◁[a-z]{{0,5}} | \x1b(?:\[[\d;]{{0,20}})? )\Z""",
    re.X,
)


class Markup(NamedTuple):
    end: int
    plain: str = ""  # The text that takes its place.
    hides_until: re.Pattern[str] | None = None  # Set if it opens a block that is not spoken.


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
    if not _KEPT.match(source, at) and (found := _DROPPED.match(source, at)):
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
    return "" if re.match(rf"</?(?:{_INLINE})\b(?!-)", tag, re.I) else " "
