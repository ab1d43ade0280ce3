"""How English reads numbers that name something: dates, times, phones, codes and versions."""

import re

from ..patterns import PHONE, is_code, is_date
from ..rules import Match, Rules, after, before
from .abbreviations import DOT, MONTH, MONTHS, spelled
from .numbers import PLURAL, cardinal, counted, digits, ordinal, pair, year

_CODE_CONTEXT = (
    r"\b(?:code|pin|otp|zip|passcode|password|id|extension|ext\.|account|tracking|reference|serial"
    r"|confirmation|order number|end(?:ing|s) (?:in|with)|digits|call|dial|phone|flight)"
    r"(?: number)?(?: is| was| are)?[ :#\"“]+"
)
# These are followed by amounts too, so only a long number that is not round counts.
_LABEL_CONTEXT = r"\b(?:use|enter|type|order|ticket|invoice|booking|case|number|no\.)(?: is)?:? ?"
_LABEL_CONTEXT += r"|#|, (?-i:[A-Z]{2}) "
_WHOLE = r"(?![\d%]|[.,:/]\d)"

rules = Rules()


def _groups(text: str) -> str:
    return ", ".join(map(digits, re.findall(r"\d+", text)))


@rules(
    r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)(?:T(?=\d)|(?!\d|[-/.]\d))",
    r"(?P<m>\d\d?)([-/.])(?P<d>\d\d?)\2(?P<y>(?:19|20)\d\d|(?<=/)\d\d)(?!\d|[/.]\d)",
)
def _date(match: Match) -> str | None:
    month, day = match["m"], match["d"]
    if match.start("y") > match.start() and (int(month) > 12 or match[2] == "."):
        month, day = day, month
    if not is_date(month, day):
        return None
    return f"{MONTHS[int(month) - 1]} {ordinal(day)}, {year(match['y'])}"


@rules(r"(0?[1-9]|1[0-2])/(\d\d?|(?:19|20)\d\d)(?![\d/]|\.\d)")
def _short_date(match: Match) -> str | None:
    month, other = MONTHS[int(match[1]) - 1], match[2]
    if len(other) == 4 or after(match, r"\b(?:expir\w+|exp\.?|valid thru)(?: date)?(?: is)?:? "):
        return f"{month} {year(other)}" if len(other) > 1 else None
    lead = r"\b(?:on|until|due|due by|since|through|date:?|\w+day,?) |\d/\d\d? ?[-–] ?"
    is_dated = after(match, lead)
    is_dated |= before(match, r" ?[-–] ?\d\d?/\d") or match[1][0] == "0"
    is_dated |= after(match, r"\b(?:by|from|before|after) ") and int(other) > 16
    is_part = before(match, " (?:of|cup|inch|tsp)")
    return f"{month} {ordinal(other)}" if is_dated and is_date("1", other) and not is_part else None


@rules(rf"(\d\d?){_WHOLE}")
def _day(match: Match) -> str | None:
    if not is_date("1", match[1]):
        return None
    if after(match, rf"\b(?-i:{MONTH})\.? (?:\d\d? ?[-–] ?)?") and not before(match, r"\w"):
        return ordinal(match[1])
    article = "" if after(match, "the ") else "the "
    return f"{article}{ordinal(match[1])} of" if before(match, rf" {MONTH}\b") else None


@rules(
    rf"([01]?\d|2[0-4])(?:[:.]([0-5]\d)(?::([0-5]\d))?)? ?([aApP])(?:\.[mM]\b{DOT}|[mM]\b)",
    r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?(?!\d)()",
)
def _time(match: Match) -> str:
    hour, minute, second, half = match.groups("")
    said = [cardinal(hour)]
    if minute.strip("0"):
        said.append(pair(minute))
    elif not half:
        said.append("o'clock" if 0 < int(hour) <= 12 else "hundred")
    if second.strip("0"):
        said.append(f"and {cardinal(second)} {counted('second', str(int(second)))}")
    return " ".join([*said, spelled(f"{half}m")] if half else said)


@rules(PHONE, r"1-8\d\d(?=-[A-Z]{2})")
def _phone(match: Match) -> str:
    return "plus " * match[0].startswith("+") + _groups(match[0])


@rules(r"\d{3}-\d{4}(?!\d)(?<!00)")
def _local_phone(match: Match) -> str | None:
    return None if before(match, PLURAL) else _groups(match[0])


@rules(rf"\d{{3,20}}(?:[ -]\d{{2,8}}){{0,4}}{_WHOLE}")
def _code(match: Match) -> str | None:
    if before(match, rf"{PLURAL}|\w| ?[–~]"):
        return None
    is_long = len(match[0]) > 4 and " " not in match[0] and not match[0].endswith("00")
    is_label = after(match, _CODE_CONTEXT) or (is_long and after(match, _LABEL_CONTEXT))
    return _groups(match[0]) if is_label or before(match, " is your") else None


@rules(r"(\b[vV]|(?<=[A-Za-z])-)?(\d{1,4}(?:\.\d{1,5}){1,5})(?!\d)(?::(\d{2,5}))?")
def _version(match: Match) -> str | None:
    lead, parts, port = match[1] or "", match[2].split("."), match[3]
    if len(parts) == 4 and not lead:
        return " dot ".join(map(digits, parts)) + (f" colon {digits(port)}" if port else "")
    is_named = after(match, r"\b(?:version|release|python|ios|macos|android|ubuntu|section) ")
    is_range = lead == "-" and after(match, r"\d ?[a-z]{1,3}")
    if port or is_range or (len(parts) == 2 and not (lead or is_named)):
        return None
    said = " point ".join(digits(part) if is_code(part) else cardinal(part) for part in parts)
    return f"version {said}" if lead.isalpha() else said


@rules(r"(\d{3,4})[x×](\d{3,4})\b")
def _resolution(match: Match) -> str:
    return " by ".join(year(n) if len(n) == 4 else cardinal(n) for n in match.groups())


@rules(r"(?<=[A-Za-z])-?(\d{1,40}(?:-\d{1,20}){0,4})(?!\.?\d)")
def _in_a_name(match: Match) -> str | None:
    number = match[1]
    if match[0][0] == "-" and after(match, r"\d ?(?-i:[a-z]{1,3}|[KMB]|[AP]M)"):
        return None  # A range, as in "9am-5pm".
    if match[0][0] == "-" and after(match, r"\b(?:UTC|GMT)"):
        return f"minus {cardinal(number.partition('-')[0])}"
    if len(number) == 4 and number.isdigit() and after(match, r"\b(?-i:[a-z]{3,})"):
        return year(number)
    is_small = len(number) < 3 and number[0] != "0"
    return cardinal(number) if is_small else _groups(number)
