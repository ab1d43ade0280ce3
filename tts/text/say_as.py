"""Reads the content of SSML's `say-as` as the kind of thing that it is said to be."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ...languages.reading.patterns import NUMBER, is_date
from ...languages.reading.reader import SayAsWords


@dataclass(frozen=True)
class SayAs:
    """The attributes `interpret-as` and `format`."""

    kind: str
    format: str = ""

    def read(self, text: str, words: SayAsWords | None) -> str | None:
        """Return the words for `text`, or None if it is best read as ordinary text."""
        read = _READERS.get(self.format if self.kind == "number" and self.format else self.kind)
        if read and words:
            return read(text, self.format, words)
        return " ".join(text.replace(" ", "")) if read in (_characters, _digits) else None


def _characters(text: str, _: str, words: SayAsWords) -> str:
    digits, names = words.digits, words.sign_names
    # Hyphens keep an "A" from being taken for the article.
    said = (
        "-".join(run.upper()) if run.isalpha() and run.isascii() else names.get(run) or digits(run)
        for run in re.findall(r"[A-Za-z]+|[0-9]+|[!-~]", text)
    )
    return " ".join(filter(None, said)) if text.isascii() else " ".join(text.upper())


def _digits(text: str, _: str, words: SayAsWords) -> str | None:
    if not re.fullmatch(r"[0-9 ,-]+", text):
        return _characters(text, "", words)
    return ", ".join(map(words.digits, re.findall(r"[0-9][0-9,]*", text))) or None


def _telephone(text: str, _: str, words: SayAsWords) -> str | None:
    groups = re.findall(r"[0-9]+|[A-Za-z]+|[*#]", text)
    if local := words.phone_number.fullmatch(text):
        groups = local.groups()
    names = words.sign_names
    said = ", ".join(words.phone_digits(group) or names.get(group, group) for group in groups)
    return (f"{names['+']} {said}" if text.startswith("+") else said) or None


def _cardinal(text: str, _: str, words: SayAsWords) -> str | None:
    if not re.fullmatch(rf"[-+]?{NUMBER}", text, re.A):
        return None
    return words.cardinal(text)


def _ordinal(text: str, _: str, words: SayAsWords) -> str | None:
    if not (found := re.fullmatch(r"([0-9][0-9,]{0,14})(?:st|nd|rd|th|\.)?", text)):
        return None
    return words.ordinal(found[1])


def _fraction(text: str, _: str, words: SayAsWords) -> str | None:
    if not (found := re.fullmatch(r"(?:(\d{1,6})[+ ])?(\d{1,6})/([1-9]\d{0,5})", text, re.A)):
        return None
    whole, top, bottom = found.groups()
    return words.fraction(whole, top, bottom)


def _date(text: str, order: str, words: SayAsWords) -> str | None:
    """Read a date whose fields come in `order`, such as "dmy"."""
    if not re.fullmatch(r"[0-9]{1,4}(?:[-/.][0-9]{1,4}){0,2}|[0-9]{8}", text):
        return None
    numbers = re.findall("[0-9]+", text)
    order = "".join(dict.fromkeys(re.findall("[ymd]", order)))
    if len(numbers[0]) == 8:
        order = order or "ymd"
        fields = re.match("".join("(....)" if f == "y" else "(..)" for f in order), text)
        numbers = list(fields.groups()) if fields and len(order) == 3 else []
    if not order:
        order = "ymd" if len(numbers[0]) == 4 else "my" if len(numbers[-1]) == 4 else "md"
        order = "mdy" if len(numbers) == 3 and order != "ymd" else order[: len(numbers)]
    if len(order) != len(numbers):
        return None
    year, month, day = (dict(zip(order, numbers, strict=True)).get(field, "") for field in "ymd")
    if len(year) not in (0, 2, 4) or not is_date(month or "1", day or "1"):
        return None
    return words.date(year, month, day)


# Times, money, units and addresses need no entry, since the ordinary rules know them by their form.
_READERS: dict[str, Callable[[str, str, SayAsWords], str | None]] = {
    **dict.fromkeys(["characters", "spell-out", "letters", "verbatim", "id"], _characters),
    **dict.fromkeys(["digits", "number_digit", "vxml:digits"], _digits),
    **dict.fromkeys(["cardinal", "number"], _cardinal),
    **dict.fromkeys(["telephone", "phone"], _telephone),
    "ordinal": _ordinal,
    "fraction": _fraction,
    "date": _date,
}
