"""Reads the content of SSML's `say-as` as the kind of thing that it is said to be."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ...languages.english import numbers as english
from ...languages.english.abbreviations import MONTHS
from ...languages.mandarin import numbers as mandarin
from ...languages.reading.patterns import NUMBER, is_date

_SIGN_NAMES = {"en": english.SIGN_NAMES, "zh": mandarin.SIGN_NAMES}


@dataclass(frozen=True)
class SayAs:
    """The attributes `interpret-as` and `format`."""

    kind: str
    format: str = ""

    def read(self, text: str, language: str) -> str | None:
        """Return the words for `text`, or None if it is best read as ordinary text."""
        read = _READERS.get(self.format if self.kind == "number" and self.format else self.kind)
        if read and language not in _SIGN_NAMES:
            return " ".join(text.replace(" ", "")) if read in (_characters, _digits) else None
        return read(text, self.format, language) if read else None


def _characters(text: str, _: str, language: str) -> str:
    digits, names = english.digits if language == "en" else mandarin.digits, _SIGN_NAMES[language]
    # Hyphens keep an "A" from being taken for the article.
    words = (
        "-".join(run.upper()) if run.isalpha() and run.isascii() else names.get(run) or digits(run)
        for run in re.findall(r"[A-Za-z]+|[0-9]+|[!-~]", text)
    )
    return " ".join(filter(None, words)) if text.isascii() else " ".join(text.upper())


def _digits(text: str, _: str, language: str) -> str | None:
    if not re.fullmatch(r"[0-9 ,-]+", text):
        return _characters(text, "", language)
    digits = english.digits if language == "en" else mandarin.digits
    return ", ".join(map(digits, re.findall(r"[0-9][0-9,]*", text))) or None


def _telephone(text: str, _: str, language: str) -> str | None:
    groups = re.findall(r"[0-9]+|[A-Za-z]+|[*#]", text)
    if language == "en" and re.fullmatch(r"[0-9]{10}", text):
        groups = [text[:3], text[3:6], text[6:]]
    if language == "zh" and re.fullmatch(r"1[0-9]{10}", text):
        groups = [text[:3], text[3:7], text[7:]]
    digits = english.digits if language == "en" else lambda group: mandarin.digits(group, "幺")
    names = _SIGN_NAMES[language]
    said = ", ".join(digits(group) or names.get(group, group) for group in groups)
    return (f"{names['+']} {said}" if text.startswith("+") else said) or None


def _cardinal(text: str, _: str, language: str) -> str | None:
    if not re.fullmatch(rf"[-+]?{NUMBER}", text, re.A):
        return None
    return english.cardinal(text) if language == "en" else mandarin.cardinal(text)


def _ordinal(text: str, _: str, language: str) -> str | None:
    if not (found := re.fullmatch(r"([0-9][0-9,]{0,14})(?:st|nd|rd|th|\.)?", text)):
        return None
    if language == "en":
        return english.ordinal(found[1])
    return "第" + mandarin.cardinal(found[1]).replace("两", "二")


def _fraction(text: str, _: str, language: str) -> str | None:
    if not (found := re.fullmatch(r"(?:(\d{1,6})[+ ])?(\d{1,6})/([1-9]\d{0,5})", text, re.A)):
        return None
    whole, top, bottom = found.groups()
    if language == "en":
        said = english.fraction(top, bottom)
        return f"{english.cardinal(whole)} and {said}" if whole else said
    said = f"{mandarin.cardinal(bottom)}分之{mandarin.cardinal(top)}"
    return f"{mandarin.cardinal(whole)}又{said}" if whole else said


def _date(text: str, order: str, language: str) -> str | None:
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
    if language == "zh":
        month, day = (
            month and f"{mandarin.cardinal(month)}月",
            day and f"{mandarin.cardinal(day)}日",
        )
        return (year and f"{mandarin.digits(year)}年") + month + day
    parts = [month and MONTHS[int(month) - 1], day and english.ordinal(day) + "," * bool(year)]
    return " ".join(filter(None, [*parts, year and english.year(year)]))


# Times, money, units and addresses need no entry, since the ordinary rules know them by their form.
_READERS: dict[str, Callable[[str, str, str], str | None]] = {
    **dict.fromkeys(["characters", "spell-out", "letters", "verbatim", "id"], _characters),
    **dict.fromkeys(["digits", "number_digit", "vxml:digits"], _digits),
    **dict.fromkeys(["cardinal", "number"], _cardinal),
    **dict.fromkeys(["telephone", "phone"], _telephone),
    "ordinal": _ordinal,
    "fraction": _fraction,
    "date": _date,
}
