"""Collects all English rules, and adds those for symbols."""

from ..reading.patterns import SUPERSCRIPTS, plain_exponent
from ..reading.rules import Match, Rules
from . import abbreviations, amounts, dates, labels, streets
from .numbers import SIGN_NAMES, cardinal, digits

# After any other word of two letters, a raised digit is a footnote.
_PRODUCTS = "[b-df-hj-np-tv-z][b-df-hj-np-tv-xz]|a[bcx]|xy"

rules = Rules()
rules.addresses(SIGN_NAMES, digits)
rules.include(streets.rules, abbreviations.rules, dates.rules, labels.rules, amounts.rules)


@rules(
    rf"(?:(?<=[\d)])|(?<=\b[a-z])|(?<=\d[a-z])){SUPERSCRIPTS}",
    rf"(?:(?<=\b[A-Z])|(?<=\b(?:{_PRODUCTS})))[²³](?![⁰-⁹¹²³])",
)
def _power(match: Match) -> str:
    exponent = plain_exponent(match[0])
    return {"2": "squared", "3": "cubed"}.get(exponent) or f"to the power of {cardinal(exponent)}"


rules.words(
    {
        r"(?<=\d):(?=\d)": "to",
        r"(?<=\d)x(?=\d)": "by",
        r"(?<=\d)x\b|(?<=\d )x(?= \d)|×": "times",
        r"(?<=\d )/(?= \d)|÷": "divided by",
        r"\\": "backslash",
        r"\bw/o\b": "without",
        r"\bw/(?!\w)": "with",
        r"\b[Nn]/[Aa]\b": "not applicable",
        r"(?<=\b[CF])#": "sharp",
        r"#(?=\d)": "number",
        r"(?<= )#(?=[ .,]|\Z)|(?<=[\"“'])#(?=[\"”'])": "pound",
        r"(?<=[Pp]ress )\*|(?<= or )\*|(?<=the )\*|(?<=ial )\*": "star",
        r"(?<= )\*(?=[.,]| (?:key|button)\b)|(?<=[\"“'])\*": "star",
        r"(?<= )\*(?= )": "times",
        r"(?<= )\.(?=[a-z]{3})": "dot",
        r"(?<== )-(?=[a-z(])|(?<=\b[xyzn] )-(?= [xyzn]\b)": "minus",
        r"(?<![^ \n])[:;]-?[DP()](?!\w)|<3\b(?! ?\w)|-{1,2}>|=>|={3,20}": "",
        r"<=|≤": "less than or equal to",
        r">=|≥": "greater than or equal to",
        r"!=|≠": "is not equal to",
        r"<(?= ?[-$\d.])|(?<=\w )<(?= )|(?<=[\w)])<(?=[\w(])": "less than",
        r">(?= ?-?\$?\d)|(?<=\b\w )>(?= )": "greater than",
        # Before a capital, it more often leads through a menu.
        r"(?<=[\w)])>(?=[a-z(]|[A-Z]\b)|(?<=[a-z\d)] )>(?= [a-z])": "greater than",
        r"==?": "equals",
        r"\^ ?2(?!\.?\d)": "squared",
        r"\^ ?3(?!\.?\d)": "cubed",
        r"(?<=[\w)])\^(?= ?[-\w(])|(?<=\w )\^(?= \w)": "to the power of",
        r"\+": "plus",
        "±": "plus or minus",
        "≈": "approximately",
        "√": "the square root of",
        "∞": "infinity",
        "%": "percent",
        "‰": "per thousand",
        "&": "and",
        "@": "at",
        "¢": "cents",
        "§": "section",
        "©": "copyright",
        r"°C\b": "degrees Celsius",
        r"°F\b": "degrees Fahrenheit",
        "°": "degrees",
    }
)
