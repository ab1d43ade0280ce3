"""Recognises Markdown's inline marks, and escapes: links, emphasis, citations and entities."""

import html
import re

from ..characters import fold
from .marks import Markup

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
_LINK_TARGET = r"\]\((?:[^()\s]++|\([^()\s]*+\))"  # An image's can hold the whole file.
_DROPPED = re.compile(
    rf"""<(?=(?:https?://|[\w.+-]{{1,64}}@)[^<>\s]{{1,130}}>)
    # A model's control token, a citation or a checkbox, unless it is a link's text.
    | \[(?:/?INST|[a-z]{{1,12}}_[a-z\d]{{1,12}}|[ x])\](?!\()
    | \[\^?\d{{1,3}}\](?!\()
    | {_LINK_TARGET}++(?:(?:\ "[^"\n]*+")?\)|\Z)
    | 【[\d:]{{1,9}}†[^】]{{0,40}}】 | \x1b\[[\d;]{{0,20}}[A-Za-z] | ~~+ | <!--
    | [*_`\[\]\\]""",
    re.X,
)
# This matches any of the above, or the opener of a block, that the end of the text has cut short.
UNDECIDED = re.compile(
    rf"""(?:<[^<>\s]{{0,200}} | \[[^\[\]\n,.]{{0,28}}\]?
    | \] | {_LINK_TARGET}*+(?:\([^()\s]*+|\ (?:"[^"\n]*+"?)?)?
    | &\#?\w{{0,8}} | ``? | `{{3,}}+[\w+-]{{0,20}}\r? | ~++ | (?<=[\d)])\*\*?
    | (?<=[\s按"“'])\*\r?
    | (?<=[A-Za-z0-9])_ | \\[a-z]{{0,4}} | \\frac\{{\w{{0,9}}(?:\}}(?:\{{\w{{0,9}})?)?
    | 【[\d:]{{0,9}}(?:†[^】]{{0,40}})? | ◁[a-z]{{0,5}} | \x1b(?:\[[\d;]{{0,20}})? )\Z""",
    re.X,
)


def read_inline(source: str, at: int) -> Markup:
    """Parse the mark at `at`, which is not UNDECIDED. One that is no markup stands for itself."""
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
