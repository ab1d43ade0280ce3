"""Patterns and checks for written numbers, shared by the English and Mandarin rules."""

import unicodedata

NUMBER = (
    r"(?:(?:\d{1,3}(?:,\d{3}){1,5}(?!\d)|\d{1,2}(?:,\d\d){1,3},\d{3}(?!\d)"
    r"|\d{1,3}(?: 000){1,3}(?!\d)|\d{1,40})(?:\.\d{1,30})?|(?<![\w.!?)])\.\d{1,30})"
)
SUPERSCRIPTS = "⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,4}"
# A dash is a sign only where nothing that it could join stands before it.
SIGN = r"(?:(?<![\w%)°'\"-])(?<![\d%] )[-–+±])?"
MONEY_SIGNS = "$€£¥₹₩₽"
PHONE = (
    r"(?:\+\d{1,3}[ .-]?(?:\(\d{1,4}\) ?)?\d{1,12}(?:[ .-]\d{2,8}){1,4}"
    r"|\+\d{1,3}[ -]?\d{7,12}"
    r"|\(\d{2,4}\) ?\d{3,4}[ -]?\d{4}|\d{1,4}(?:-\d{2,8}){2,5}|\d{3}\.\d{3}\.\d{4}"
    r"|0\d{2,3}-\d{7,8}|\d{3,4} \d{3,4} \d{4}(?: \d{4})?|0\d{3,4} \d{3} ?\d{3})(?!\d)"
)


def plain_exponent(superscripts: str) -> str:
    return unicodedata.normalize("NFKC", superscripts).replace("−", "-")


def is_date(month: str, day: str) -> bool:
    return 1 <= int(month) <= 12 and 1 <= int(day) <= 31


def is_code(digits: str) -> bool:
    """Return whether a number's form alone shows that it is a code and not an amount."""
    is_long = len(digits) > 15 or (len(digits) > 8 and not digits.endswith("000"))
    return digits.isdigit() and (is_long or (len(digits) > 1 and digits[0] == "0"))
