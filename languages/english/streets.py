"""How English reads the points of the compass and the kinds of street in an address."""

import re

from ..reading.rules import Match, Rules, after, any_of, before, pairs
from .numbers import cardinal, year

_COMPASS = pairs(
    "N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest"
)
SHORT_STREETS = pairs("""Ln Lane, Ct Court, Pl Place, Hwy Highway, Pkwy Parkway, Ter Terrace,
    Cir Circle, Sq Square, Trl Trail, Expy Expressway, Fwy Freeway, Tpke Turnpike, Plz Plaza,
    Cres Crescent, Av Avenue""")
_OTHER_STREETS = "St Street Ave Blvd Boulevard Rd Road Dr Drive Way Loop Route Broadway Main"
_STREET = f"(?:{any_of([*SHORT_STREETS, *SHORT_STREETS.values(), *_OTHER_STREETS.split()])})"
POINT = r"(?:[NS]\.?[EW]|[NSEW])"
_ORDINAL = r"\d{1,3}(?:st|nd|rd|th)\b"
_NAME = r"[A-Z][a-z]{1,14}"
_LEAD = r"(?:\d|\b(?:on|at|of|and|to|onto|along|near)) "
# The kind of street is still to come, and will tell "60 W Elm St" from "60 W Philips bulbs".
OPEN_ADDRESS = re.compile(rf"{_LEAD}{POINT}\.?(?: {_NAME}){{0,3}}\Z")

rules = Rules()


@rules(rf"(?:(\d{{1,5}}) )?\b({POINT})\b\.?(?= (?:{_ORDINAL}|(?:{_NAME} ){{0,3}}{_STREET}\b))")
def _point_before_a_street(match: Match) -> str | None:
    number, point = match[1], _COMPASS[match[2].replace(".", "")]
    if number:
        return f"{year(number) if len(number) == 4 else cardinal(number)} {point}"
    is_address = after(match, rf"(?-i:{_LEAD})") or before(match, f" {_ORDINAL}")
    return point if is_address else None


@rules(rf"\b{POINT}\b(?![-'&/]|\.\w)")
def _point_after_a_street(match: Match) -> str | None:
    is_address = after(match, rf"\d\w{{0,2}} (?:[\w.]+ ){{0,3}}(?-i:{_STREET})\.? ")
    return _COMPASS[match[0].replace(".", "")] if is_address else None


@rules(rf"\b({any_of(SHORT_STREETS)})\b(?:\.(?=,| [a-z\d]| {POINT}\b))?")
def _street(match: Match) -> str | None:
    is_named = after(match, rf"(?-i:{_NAME}|{_ORDINAL}) ") or match[1] in ("Hwy", "Pkwy")
    return SHORT_STREETS[match[1]] if is_named else None
