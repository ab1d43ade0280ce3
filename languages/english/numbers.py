"""Spells out numbers in English. `inflect` can too, but takes 2 s to import."""

import re

from ..reading.rules import pairs

_SMALL = re.findall(
    r"\w+",
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""",
)
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_LARGE = {100: "hundred", 1000: "thousand", 10**6: "million", 10**9: "billion", 10**12: "trillion"}
_ORDINALS = pairs(
    "one first, two second, three third, five fifth, eight eighth, nine ninth, twelve twelfth"
)
# A plural noun after a number shows that the number counts something.
PLURAL = r" (?:people|feet|men|women|children|(?!was\b|has\b|as\b|is\b|this\b)[a-z]{2,20}s)\b"
_SIGNS = {"-": "minus", "–": "minus", "+": "plus", "±": "plus or minus"}
SIGN_NAMES = pairs(r""". dot, @ at, / slash, \ backslash, - dash, _ underscore, : colon, + plus,
    ~ tilde, # pound, * star, & and""")


def digits(text: str) -> str:
    return " ".join(_SMALL[int(char)] for char in text if char.isdigit())


def cardinal(number: str) -> str:
    """Spell out a number, which may have a sign, grouping commas and decimals."""
    if number[0] in _SIGNS:
        return f"{_SIGNS[number[0]]} {cardinal(number[1:])}"
    whole, _, decimals = number.replace(",", "").replace(" ", "").partition(".")
    said = digits(whole) if len(whole) > 15 or not whole else _whole(int(whole))
    return f"{said} point {digits(decimals)}".strip() if decimals else said


def _whole(number: int) -> str:
    if number < 20:
        return _SMALL[number]
    size = max(size for size in (10, *_LARGE) if size <= number)
    count, rest = divmod(number, size)
    said = _TENS[count - 2] if size == 10 else f"{_whole(count)} {_LARGE[size]}"
    return f"{said} {_whole(rest)}" if rest else said


def ordinal(number: str) -> str:
    *lead, last = cardinal(number).split()
    return " ".join([*lead, _ORDINALS.get(last) or re.sub("y$", "ie", last) + "th"])


def pair(number: str) -> str:
    """Spell out two digits as in a year or after an hour, such as "oh five"."""
    return f"oh {digits(number[1])}" if number[0] == "0" else cardinal(number)


def year(number: str) -> str:
    if len(number) == 2:
        return pair(number)
    if number[1:3] == "00":
        return cardinal(number)
    return f"{cardinal(number[:2])} {'hundred' if number[2:] == '00' else pair(number[2:])}"


def fraction(top: str, bottom: str) -> str:
    name = {"2": "half/halves", "4": "quarter"}.get(bottom) or ordinal(bottom).removeprefix("one ")
    return f"{cardinal(top)} {counted(name, top)}"


def counted(name: str, number: str) -> str:
    """Return the singular or plural of `name`, which has the form "meter" or "foot/feet"."""
    one, _, many = name.partition("/")
    return one if number.lstrip("+-") == "1" else many or f"{one}s"
