"""How English reads numbers that name something: times, phones, codes and versions."""

import re

from ..reading.patterns import PHONE, is_code
from ..reading.rules import Match, Rules, after, before
from .abbreviations import DOT, spelled
from .numbers import PLURAL, SIGN_NAMES, cardinal, counted, digits, pair, year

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


@rules(
    r"(?:[1-9]?\d-){2,7}[1-9]?\d(?![\d%]|[-.,:/]\d)",
    r"[1-9]\d?-[1-9]\d?(?= (?:split|rule|principle|punch|vision)\b)|50-50(?!\d)|24-7(?!\d)",
)
def _sequence(match: Match) -> str | None:
    """Read a series such as 4-4-2, whose hyphens are neither ranges nor signs."""
    is_sum = before(match, r" ?[=+×÷]") or after(match, r"[=+×÷] ?")
    if is_sum or after(match, _CODE_CONTEXT):
        return None
    return " ".join(map(cardinal, match[0].split("-")))


@rules(r"[*#][*#\d]{1,40}", r"\d{1,12}#(?!\w)")
def _keys(match: Match) -> str | None:
    keys = (digits(key) or SIGN_NAMES[key] for key in match[0])
    return " ".join(keys) if "*" in match[0] or match[0][-1] == "#" else None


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
    if match[0][0] == "-" and number[-1] == "0" and before(match, r"'?s\b"):
        return None  # A decade, as in "mid-1990s".
    if match[0][0] == "-" and after(match, r"\b(?:UTC|GMT)"):
        return f"minus {cardinal(number.partition('-')[0])}"
    if len(number) == 4 and number.isdigit() and after(match, r"\b(?-i:[a-z]{3,})"):
        return year(number)
    is_small = len(number) < 3 and number[0] != "0"
    return cardinal(number) if is_small else _groups(number)
