"""Follows SSML's `sub`, `phoneme`, `say-as`, `prosody` and `mark`, and notes what they ask for.

A tag that is wrong or never closed has no effect, so its words are still spoken.
"""

import html
import re

from ..annotations import MAX_SPAN_CHARS, Annotations, Span
from ..characters import fold
from ..lexicon import Entry
from ..say_as import SayAs
from ..sounds import ipa, pinyin
from ..tokens import Cue

MIN_RATE, MAX_RATE = 0.25, 4.0

_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1, "default": 1, "fast": 1.25, "x-fast": 1.75}
_RELATIVE_RATE = re.compile(r"([-+]?)(\d{1,6}(?:\.\d{1,6})?|\.\d{1,6}) ?(%?)", re.A)
_PINYIN_ALPHABETS = ("pinyin", "py", "sapi", "x-amazon-pinyin", "x-microsoft-sapi")
_TAG = re.compile(r"<(/?)(sub|phoneme|say-as|prosody|mark|bookmark)(?=[\s/>])", re.I)
_ATTRIBUTE = re.compile(
    r"""(?<![\w:-])([\w:-]+) ?= ?(?:\\?["“”]([^"“”\\]*)|['‘’]([^'‘’]*)|([^\s"'>/]+))"""
)
_MAX_MARK_CHARS = 100


class Ssml:
    """Keeps track of the open elements, and writes their effects to `annotations`."""

    def __init__(self, annotations: Annotations) -> None:
        self._annotations = annotations
        self._rates = [1.0]
        self._name, self._attributes, self._content = "", dict[str, str](), ""

    def tag(self, tag: str, position: int, text_end: int) -> None:
        """Act on any tag, which stands at `position` in the plain text."""
        if not (found := _TAG.match(tag)):
            return
        closes, name = found[1], found[2].lower()
        attributes = {
            key.lower(): html.unescape("".join(values)).strip()
            for key, *values in _ATTRIBUTE.findall(tag)
        }
        if name in ("mark", "bookmark"):
            if mark := attributes.get("name") or attributes.get("mark"):
                self._annotations.cues.append((position, Cue(mark[:_MAX_MARK_CHARS], text_end)))
        elif tag.endswith("/>"):
            return
        elif name == "prosody":
            self._prosody(None if closes else attributes.get("rate", ""), position)
        elif closes:
            self._close(name)
        elif attributes:  # HTML's <sub> has none.
            self._name, self._attributes, self._content = name, attributes, ""
            self._annotations.open_element = position

    def character(self, char: str) -> None:
        """Note the next character of the plain text."""
        if self._annotations.open_element is not None:
            self._content += char
            if len(self._content) > MAX_SPAN_CHARS or not char.isprintable():
                self._annotations.open_element = None

    def _prosody(self, rate: str | None, position: int) -> None:
        """Open an element with `rate`, or with None close the last one."""
        if rate is not None:
            self._rates.append(_rate(rate.lower(), self._rates[-1]))
        elif len(self._rates) > 1:
            self._rates.pop()
        self._annotations.rates.append((position, self._rates[-1]))

    def _close(self, name: str) -> None:
        position, content = self._annotations.open_element, self._content.strip()
        if position is None or name != self._name:
            return
        self._annotations.open_element = None
        if content and (reading := _reading(name, self._attributes, content)):
            start = position + self._content.index(content)
            self._annotations.elements.append(Span(start, start + len(content), reading))


def _rate(asked: str, outer: float) -> float:
    """Return a keyword's rate, or the outer rate changed by a number or a percentage."""
    if not (found := _RELATIVE_RATE.fullmatch(asked)):
        return _RATES.get(asked, outer)
    sign, number, percent = found.groups()
    factor = float(sign + number) / (100 if percent else 1) + bool(sign)
    return min(max(outer * factor, MIN_RATE), MAX_RATE)


def _reading(name: str, attributes: dict[str, str], content: str) -> Entry | SayAs | None:
    if name == "say-as":
        kind = attributes.get("interpret-as", "").lower()
        return SayAs(kind, attributes.get("format", "").lower())
    if name == "sub":
        alias = " ".join("".join(map(fold, attributes.get("alias", ""))).split())
        return Entry(alias) if any(map(str.isalnum, alias)) else None
    alphabet, sounds = attributes.get("alphabet", "ipa").lower(), attributes.get("ph", "")
    try:
        if alphabet in _PINYIN_ALPHABETS:
            return Entry(pronunciation=pinyin(sounds, content))
        return Entry(pronunciation=ipa(sounds.strip("/[]"))) if alphabet == "ipa" else None
    except ValueError:
        return None  # The writer, often an LLM, can't be told, and the word is still right.
