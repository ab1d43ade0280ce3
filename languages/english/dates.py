"""How English reads dates, and the spans between them."""

from ..reading.patterns import is_date
from ..reading.rules import Match, Rules, after, before
from .abbreviations import DAY, MONTH, MONTHS
from .numbers import PLURAL, ordinal, year

# What comes before a pair such as 3/4 shows whether it is a date.
_DATE_LEAD = r"\b(?:on|until|due|due by|since|through|date:?|\w+day,?) |\d/\d\d? ?[-–] ?"
_EVENT_LEAD = (
    r"\b(?:deadline|date|\w+day|anniversary|appointment|meeting|party|exam|wedding|launch|event"
    r"|flight|delivery|check-?in|check-?out|tomorrow)(?: is| was| will be|:|'s)(?: now| still)? "
    r"|\b(?:(?:start|end|open|close|ship|arrive|launche|begin|resume|return|renew)s|starting|ending"
    r"|effective|dated|born|till|as of|(?:scheduled|rescheduled|booked|set|planned) for"
    r"|(?:moved|postponed|pushed|rescheduled|extended) to) "
)
_AMOUNT_LEAD = (
    r"\b(?:scor\w+|got|get|rat\w+|gave|grade|marks?|fraction|probability|odds|chance|equals?|answer"
    r"|result|simplif\w+|reduce\w*|convert|add|subtract|multiply|divide|plus|minus|times|step|page"
    r"|part|question|slide|day|passed|shutter|scale|vision)\b[\w ]{0,16}:? "
    r"|\b(?:about|only|just|roughly|nearly|exactly|an?|what is|what's) |[=+×÷*] ?|\d[ -]"
)
_AMOUNT_FOLLOWS = r" (?:of|cup|inch|tsp|time\b)"
_COUNT_FOLLOWS = rf"{PLURAL}| ?[=+×÷*\"]| (?:correct|right|sec|mile|plus|minus)|(?:st|nd|rd|th)"

rules = Rules()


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
    if not is_date("1", other) or before(match, _AMOUNT_FOLLOWS):
        return None
    is_dated = after(match, _DATE_LEAD) or before(match, r" ?[-–] ?\d\d?/\d") or match[1][0] == "0"
    is_dated |= after(match, r"\b(?:by|from|before|after) ") and int(other) > 16
    if not (is_dated or before(match, _COUNT_FOLLOWS)):
        # Nobody measures in thirtieths, so such a pair needs no word to make it a date.
        is_odd = int(other) > 12 and other != "16" and not after(match, _AMOUNT_LEAD)
        is_dated = is_odd or after(match, _EVENT_LEAD)
    return f"{month} {ordinal(other)}" if is_dated else None


@rules(r"(\d\d?)(?![\d%]|[.,:/]\d)")
def _day(match: Match) -> str | None:
    if not is_date("1", match[1]):
        return None
    if after(match, rf"\b(?-i:{MONTH})\.? (?:\d\d? ?[-–] ?)?") and not before(match, r"\w"):
        return ordinal(match[1])
    article = "" if after(match, "the ") else "the "
    return f"{article}{ordinal(match[1])} of" if before(match, rf" {MONTH}\b") else None


@rules(rf"[-–—](?= ?(?:(?:{MONTH}|{DAY}|[Pp]resent|noon|midnight)\b|\d))")
def _span(match: Match) -> str | None:
    """Read the dash between two dates, where a word stands on either side of it."""
    month, day = rf"\b(?-i:{MONTH})\.?", r"\d\d?(?:st|nd|rd|th)?"
    if before(match, r" ?\d"):
        is_span = after(match, rf"\b{day} {month} ?") and not before(match, r"\d{4}")
        is_span |= after(match, r"\b(?:noon|midnight) ?")
    elif before(match, " ?(?:noon|midnight)"):
        is_span = after(match, r"(?:\d ?[ap]\.?m\.?|:\d\d|\bnoon) ?")
    else:
        is_span = after(match, rf"(?:{month}(?: {day})?|\b(?:19|20)\d\d|{DAY},? {day}) ?")
        is_span &= not before(match, rf" ?{DAY}") or after(match, rf"{DAY}\W.{{1,20}}")
    return "to" if is_span else None
