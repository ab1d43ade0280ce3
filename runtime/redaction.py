"""Takes private words out of a text that is meant for the log."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af"  # Each of these counts as a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
# A word that is elided, or written partly as bytes, would not be recognised.
_IN_PIECES = re.compile(r"\w*(?:(?:\.\.\.|…|\\+u2026|\\+x[0-9a-fA-F]{2})\w*)+")
# An endpoint that can't parse its model's output quotes it, and that may rephrase the caller.
_UNPARSED = re.compile(r"(?is)(\bpars(?:e|ing)\b[^:]{0,60}:).*")
_LONG_NUMBER = re.compile(r"\d{8,}")
_PART_CHARS = 6  # Libraries shorten the values that they quote, so this much of one is masked too.
# A request's settings, which are the operator's words.
_SETTINGS = "role", "type", "model", "model_id", "voice", "language", "response_format"
# These say nothing of anybody, and a message makes no sense without them.
_COMMON = """a an and are as at be but by can cannot do does for from has have if in is it its may
    more must no not of on one only or please than that the this to too was with you your"""


def without_echo(text: str, request: object) -> str:
    """Mask each word of an endpoint's message that the request holds too, however it is escaped."""
    text = _unescaped(_IN_PIECES.sub(MASK, text))
    text = _UNPARSED.sub(rf"\1 {MASK}", text)
    sent = " ".join(map(_unescaped, _texts_in(request)))
    private, common = set(_WORD.findall(sent.casefold())), set(_COMMON.split())
    kept, at = "", 0
    for is_echo, run in itertools.groupby(
        _WORD.finditer(text), lambda w: w[0].casefold() in private
    ):
        words = list(run)
        if is_echo and not common.issuperset(word[0].casefold() for word in words):
            kept, at = kept + text[at : words[0].start()] + MASK, words[-1].end()
    return _LONG_NUMBER.sub(MASK, kept + text[at:])


class ValueMask:
    """Masks each word that holds one of the values in `data`, in any case or usual encoding."""

    def __init__(self, data: object) -> None:
        forms = {form for value in _values_in(data) for form in _forms_of(value) if form.strip()}
        values = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
        values = re.sub(r"(?:\\\\)+", r"\\\\+", values)  # Each repr doubles the backslashes.
        self._values = re.compile(values, re.IGNORECASE) if forms else None
        self._parts = {part for form in forms for part in _parts_of(form)}

    def apply(self, text: str) -> str:
        if not self._values:
            return text
        marked = self._values.sub("\0", text)
        starts = (at for at, part in enumerate(_parts_of(marked)) if part in self._parts)
        hidden = {at + step for at in starts for step in range(_PART_CHARS)}
        marked = "".join("\0" if at in hidden else char for at, char in enumerate(marked))
        # The rest of a longer word goes too, since it would show what is missing.
        return re.sub(r"[\w\0]+", lambda w: MASK if "\0" in w[0] else w[0], marked, flags=re.ASCII)


def _parts_of(text: str) -> Iterator[str]:
    return (text[at : at + _PART_CHARS].casefold() for at in range(len(text) - _PART_CHARS + 1))


def _unescaped(text: str) -> str:
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    return unescape(unquote(text))


def _texts_in(data: object) -> Iterator[str]:
    if isinstance(data, dict):
        data = [value for name, value in data.items() if name not in _SETTINGS]
    if isinstance(data, list | tuple):
        for value in data:
            yield from _texts_in(value)
    elif isinstance(data, str):
        yield data


def _values_in(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _values_in(value)
    elif not isinstance(data, bool | None):
        yield str(data)


def _forms_of(value: str) -> Iterator[str]:
    yield from (value, repr(value)[1:-1], ascii(value)[1:-1], json.dumps(value)[1:-1])
    with suppress(UnicodeError):
        yield from (
            repr(value.encode())[2:-1],
            quote(value, safe=""),
            quote(value),
            quote_plus(value),
        )
