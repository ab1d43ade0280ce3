"""Recognises what only looks like markup: a named tag, a bracketed word and a keypad's star."""

import re

from ....languages.scripts import HAN
from .blocks import HIDDEN_TAGS
from .marks import Markup, Undecided
from .tags import INLINE

_BARE_TAG = re.compile(r"(?<![!#-'*-.0-_a-~])</?([A-Za-z][\w-]{0,30})>", re.A)
_QUOTED_TAG = re.compile(r"(?<=`)(?<!``)</?([A-Za-z][\w-]{0,30})[\s/>]", re.A)
_UNDECIDED_SEQUEL = re.compile(rf"(?: [a-z]{{0,10}}|[.,;:!?)\"”]| ?[{HAN}])?\Z")
_NOUN = re.compile(
    r"[\"”]? (?:tag|element|block|token|section|wrapper|container|marker|pair)s?\b"
    r"| ?(?:标签|標籤|元素|标记|標記)"
)
_LEAD = re.compile(
    r"(?:\b(?:an?|the|your|each|every|one|another|no|in|inside|into|with|within|between|of|to|for"
    r"|from|after|before|and|or|like|as|than|not|called|named|us(?:e|es|ing)|adds?|writes?|emits?"
    r"|types?|opening|closing|empty|outer|inner|nested|parent) [\"“(]?|[用个個在把和或与] ?)\Z",
    re.I,
)
_SMALL_WORD = re.compile(
    r"[.,;:!?)\"”](?!\w)| (?:and|or|to|is|are|for|in|inside|with|instead|when|around|here)\b"
)
_NEVER_NAMED_ALONE = re.compile("br|break|p|s|speak|answer|end|eos", re.I)

_BRACKETED = re.compile(r"\[(\d{1,3}|x|[a-z]{1,12}_[a-z\d]{1,12})\](?!\()")
_CHOICES = "option|choice|number|step|item"
# A noun alone is not enough, since "a good option [2]" has a citation.
_CHOICE_LEAD = re.compile(
    rf"(?:\b(?:press|dial|pick|choose|select|enter|mark)(?: (?:{_CHOICES}))? "
    rf"|(?:\A|[.!?:] |\n)(?:{_CHOICES}) |\d\],? or |\d\]或|[按选第]|请选择|请输入)\Z",
    re.I,
)

_SERVICE_CODE = re.compile(r"(?<![A-Za-z\d*)])(?<!\d )\*(?:#?\d{1,12}(?:\*\d{1,12}){0,4}#|#)")
_STAR_NUMBER = re.compile(r"(?<![A-Za-z\d*)])(?<!\d )\*\d{1,4}(?![\w*%]|[.,:/-]\d|[.!?]\*)", re.A)
_UNDECIDED_CODE = re.compile(r"(?<![A-Za-z\d*)])\*#?[\d*]{0,60}(?<!\*\*)[.,:/!?-]?\Z")
_DIALLED = re.compile(r"(?:\b(?:dial|press|call|code)(?:s|ed|ing)? |[拨撥打按]|输入)\Z", re.I)
_TO_CLOSING = re.compile(r"[^*\r\n!?。]{0,40}?(?:(?<=\S)(\*)|[\r\n!?。]|\. | \*)|.{41}", re.S)


def read_named_tag(source: str, at: int, end: int, finished: bool) -> Markup | None:
    """Return a tag's name if the text talks about the tag, as in "wrap it in a <div>"."""
    if found := _QUOTED_TAG.match(source, at):
        return Markup(end, found[1])
    if not (found := _BARE_TAG.match(source, at)):
        return None
    name, before = found[1], source[max(0, at - 12) : at]
    if not finished and _UNDECIDED_SEQUEL.match(source, end):
        raise Undecided
    sequel = source[end : end + 12]
    is_named = _NOUN.match(sequel) or (found[0][1] != "/" and sequel.startswith(" is "))
    if _LEAD.search(before) and not _NEVER_NAMED_ALONE.fullmatch(name):
        is_apart = re.match(rf" |\Z|[{HAN}，。]", sequel) and not re.fullmatch(INLINE, name, re.I)
        is_named = is_named or is_apart or _SMALL_WORD.match(sequel)
    if re.fullmatch(HIDDEN_TAGS, name, re.I) and found[0][1] != "/":
        goes_on = re.search(r"[a-z] \Z", before) and re.match(" [a-z]", sequel)
        is_named = is_named or goes_on or re.match(r"[.,;!?](?!\S)", sequel)
    return Markup(end, name) if is_named else None


def read_needed_bracket(source: str, at: int) -> Markup | None:
    """Return what looks like a citation or a token, if its sentence needs it: "pick [2] or [3]"."""
    if not (found := _BRACKETED.match(source, at)):
        return None
    inside, before = found[1], source[max(0, at - 20) : at]
    is_named = not inside.isdigit() and _LEAD.search(before)
    is_needed = is_named or inside == "0" or _CHOICE_LEAD.search(before)  # Citations start at 1.
    return Markup(found.end(), f" {inside.replace('_', ' ')}") if is_needed else None


def read_star_code(source: str, at: int, finished: bool) -> Markup | None:
    """Return a code such as *69 or *#06#, whose star would be taken for emphasis."""
    if not finished and _UNDECIDED_CODE.match(source, at):
        raise Undecided
    if found := _SERVICE_CODE.match(source, at):
        return _whole(found)
    if not (found := _STAR_NUMBER.match(source, at)):
        return None
    if _DIALLED.search(source[max(0, at - 12) : at]):
        return _whole(found)
    closing = _TO_CLOSING.match(source, found.end())
    if not (closing or finished):
        raise Undecided
    return None if len(found[0]) > 4 or (closing and closing[1]) else _whole(found)


def _whole(found: re.Match[str]) -> Markup:
    return Markup(found.end(), found[0], is_literal=True)
