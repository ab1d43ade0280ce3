"""Puts together how Mandarin is read aloud."""

import re

from ..reading.reader import Reader, SayAsWords
from .numbers import SIGN_NAMES, cardinal, digits
from .rules import rules


def _ordinal(number: str) -> str:
    return "第" + cardinal(number).replace("两", "二")


def _fraction(whole: str | None, top: str, bottom: str) -> str:
    said = f"{cardinal(bottom)}分之{cardinal(top)}"
    return f"{cardinal(whole)}又{said}" if whole else said


def _date(year: str, month: str, day: str) -> str:
    month, day = month and f"{cardinal(month)}月", day and f"{cardinal(day)}日"
    return (year and f"{digits(year)}年") + month + day


READER = Reader(
    rules=rules,
    say_as=SayAsWords(
        sign_names=SIGN_NAMES,
        digits=digits,
        cardinal=cardinal,
        ordinal=_ordinal,
        fraction=_fraction,
        date=_date,
        phone_number=re.compile("(1[0-9]{2})([0-9]{4})([0-9]{4})"),
        phone_digits=lambda group: digits(group, "幺"),
    ),
)
