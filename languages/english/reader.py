"""Puts together how English is read aloud."""

import re

from ..reading.reader import Breaks, Reader, SayAsWords
from ..reading.rules import any_of
from ..reading.units import ENGLISH_UNITS
from ..scripts import CLOSERS
from . import numbers
from .abbreviations import LOOKS_AHEAD, MONTHS, STARTS_A_SENTENCE
from .rules import rules
from .streets import OPEN_ADDRESS


def _fraction(whole: str | None, top: str, bottom: str) -> str:
    said = numbers.fraction(top, bottom)
    return f"{numbers.cardinal(whole)} and {said}" if whole else said


def _date(year: str, month: str, day: str) -> str:
    parts = [month and MONTHS[int(month) - 1], day and numbers.ordinal(day) + "," * bool(year)]
    return " ".join(filter(None, [*parts, year and numbers.year(year)]))


def _looks_ahead(text: str, end: int) -> bool:
    is_abbreviation = LOOKS_AHEAD.search(text, max(0, end - 12), end)
    return bool(is_abbreviation or OPEN_ADDRESS.search(text, max(0, end - 64), end))


BREAKS = Breaks(
    looks_ahead=_looks_ahead,
    last_number=re.compile(
        rf"\d(?:%|st|nd|rd|th|[A-Z]| ?[ap]\.m| ?(?:{any_of(ENGLISH_UNITS)}))?\.[{CLOSERS}]{{0,4}}\Z"
    ),
    sentence_break=re.compile(rf"[{CLOSERS}]{{0,4}}(?: {STARTS_A_SENTENCE}| ?\Z)"),
    title=re.compile(r"(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|No|e\.g|i\.e|vs)\.? ?"),
    not_titles=("I", "A", "No"),
    binds_to_next=re.compile("(?i:an?|the|of|to|in|on|at|for|with|and|or|my|your|is|I)"),
)
READER = Reader(
    rules=rules,
    say_as=SayAsWords(
        sign_names=numbers.SIGN_NAMES,
        digits=numbers.digits,
        cardinal=numbers.cardinal,
        ordinal=numbers.ordinal,
        fraction=_fraction,
        date=_date,
        phone_number=re.compile("([0-9]{3})([0-9]{3})([0-9]{4})"),
        phone_digits=numbers.digits,
    ),
    breaks=BREAKS,
)
