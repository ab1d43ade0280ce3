"""Recognises tags of any length: HTML's, SSML's, and the control tokens of language models."""

import re

from ....languages.reading.marks import BLOCK
from ....languages.scripts import HAN
from .marks import Markup, Undecided, pause_mark

INLINE = "b|i|u|s|em|strong|span|a|sub|sup|code|mark|small|phoneme|say-as"
_BLOCK_TAGS = r"br|p|div|li|tr|h\d"

_NAME = r"</?[A-Za-z][\w:.-]{0,60}+"
_KEY = r"\s++[A-Za-z_:@#(\[][\w:.()\[\]-]{0,60}+(?:(?<![.:])|\Z)"
# A value may hold a whole file, or a ">". No tag goes on past the end of its paragraph.
_IN_QUOTES = r"(?:[^{0}\n]++|\n(?![ \t\r]*\n))*+"
_DOUBLE, _SINGLE = '"' + _IN_QUOTES.format('"'), "'" + _IN_QUOTES.format("'")
_BRACED = r"\{(?:[^{}\n]++|\{[^{}\n]*+\})*+"
_VALUE = rf"""(?:{_DOUBLE}"|{_SINGLE}'|{_BRACED}\}}|[^\s"'{{<>][^\s<>]*+)"""
_ATTRIBUTES = rf"(?:{_KEY}(?: ?= ?{_VALUE})?){{0,100}}"
_ELEMENT = re.compile(rf"{_NAME}(?P<attributes>{_ATTRIBUTES}+)\s*+/?>", re.A)
_CUT_VALUE = rf"(?:{_DOUBLE}|{_SINGLE}|{_BRACED}(?:\{{[^{{}}\n]*+)?)?"
_CUT_ELEMENT = re.compile(rf"{_NAME}{_ATTRIBUTES}+(?:\s*+/?| ?= ?{_CUT_VALUE})\Z", re.A)
# Without a value in quotes, it takes known names to tell a tag from "<your name>" or "a<b and c>d".
_HAS_QUOTES = re.compile(r"""= ?["'{]""")
_KNOWN_ATTRIBUTES = re.compile(
    r"(?:\s++(?:allowfullscreen|async|autofocus|autoplay|checked|contenteditable|controls"
    r"|crossorigin|default|defer|disabled|download|draggable|hidden|inert|itemscope|loop|multiple"
    r"|muted|nomodule|novalidate|nowrap|open|playsinline|readonly|required|reversed|scoped|selected"
    r"|setup|(?:data|aria|v|x|ng)-[\w-]+)(?![^\s])|\s++[\w:-]+ ?= ?\S++)*+"
)
# This is a tag with a lost or a curly quote. It holds no sentence's end.
_SLOPPY = rf"""{_NAME}\s++[\w:-]{{1,30}} ?= ?\\?["'“”‘’](?:(?![.!?] )[^<>。\n]){{0,400}}+"""
_SLOPPY_ELEMENT, _CUT_SLOPPY = re.compile(f"{_SLOPPY}>", re.A), re.compile(rf"{_SLOPPY}[.!?]?\Z")
# Of a tag that never ends, only this much is sure to be markup.
_BROKEN_ELEMENT = re.compile(
    rf"""{_NAME}(?:{_KEY}=(?:"[^"\n<>]*+"(?!\w)|'[^'\n<>]*+'(?!\w)|["'][!-~]*+)){{1,100}}""",
    re.A,
)
_CUT_SEQUEL = re.compile(r"(?:\s++\S*+|[^\n<>]*+)\Z")

_ROLE = r"<\|(?:im_start|start|start_header_id|channel)\|>"
_TOKEN = re.compile(
    rf"{_ROLE}(?:assistant|final|commentary)?|</?[|｜][^<>\s]{{1,40}}(?:>|\Z)|<\w{{1,40}}\|>"
    r"|<(?:\?xml|!(?i:doctype))\s[^<>]*+>|<!\[CDATA\[|\]\]>",
    re.A,
)
_CUT_TOKEN = re.compile(
    rf"(?:{_ROLE}[a-z]{{0,10}}(?: t?o?)?|<\|channel>[a-z]{{0,7}}"
    r"|<(?:\?xml|!(?i:doctype))\s[^<>]*+|\]\])\Z"
)
# Within a sentence, a name that is no tag's is a key, a placeholder or a type, and is spoken.
_PLACEHOLDER = re.compile(
    rf"(?:(?<=\w )|(?<=[,:] )(?=<[\w-]+>[.,!?])|(?=<[\w-]+>[,，])"
    rf"|(?<=[a-z{HAN}])(?=<(?-i:[A-Z])))"
    rf"<(?!(?:{INLINE}|{_BLOCK_TAGS}|break|emphasis|prosody|speak|answer|end|eos|[uo]l)s?>)"
    r"(?!(?:start|end)_of_)([A-Za-z]{2,20}(?:[_-][A-Za-z]{2,20}){0,3})>(?![A-Za-z\d<])",
    re.I,
)
_BREAK_TIME = re.compile(r"\btime ?= ?\\?[\"'“]?(\d{0,9}\.?\d{1,9}) ?(m?)s", re.I)
_STRENGTHS_S = {"weak": 0.2, "medium": 0.5, "strong": 0.9}


def tag_end(source: str, at: int, finished: bool) -> int | None:
    """Return where the tag at `at` ends, if there is one. Raises Undecided."""
    if not finished and (_CUT_TOKEN.match(source, at) or _CUT_ELEMENT.match(source, at)):
        raise Undecided
    if found := _TOKEN.match(source, at):
        return found.end()
    if found := _ELEMENT.match(source, at):
        attributes = found["attributes"]
        if _HAS_QUOTES.search(attributes) or _KNOWN_ATTRIBUTES.fullmatch(attributes):
            return found.end()
    if not finished and _CUT_SLOPPY.match(source, at):
        raise Undecided
    if found := _SLOPPY_ELEMENT.match(source, at):
        return found.end()
    if not (found := _BROKEN_ELEMENT.match(source, at)):
        return None
    if not finished and _CUT_SEQUEL.match(source, found.end()):
        raise Undecided
    return found.end()


def read_tag(source: str, at: int, end: int, finished: bool) -> Markup:
    """Return what stands for the tag from `at` to `end`. Raises Undecided."""
    tag = source[at:end]
    if end == len(source) and not finished and re.fullmatch(r"<[\w-]+>", tag):
        raise Undecided
    if placeholder := _PLACEHOLDER.match(source, at):
        name = placeholder[1].replace("_", " ")
        return Markup(end, f" {name}" if source[at - 1 : at].isalpha() else name)
    if tag.endswith(">") and re.match(r"<break[\s/>]", tag, re.I):
        return Markup(end, _break(tag))
    if re.match(rf"</?(?:{_BLOCK_TAGS})\b", tag, re.I):
        return Markup(end, BLOCK)
    is_inline = re.match(rf"</?(?:{INLINE})\b(?!-)", tag, re.I) and not tag.endswith("/>")
    return Markup(end, "" if is_inline else " ")


def _break(tag: str) -> str:
    if time := _BREAK_TIME.search(tag):
        return pause_mark(float(time[1]) / (1000 if time[2] else 1))
    strength = re.search("none|weak|strong", tag.lower())
    seconds = _STRENGTHS_S.get(strength[0] if strength else "medium")
    return pause_mark(seconds) if seconds else " "
