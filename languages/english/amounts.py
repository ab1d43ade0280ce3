"""How English reads money, fractions, measures, ranges and plain numbers."""

import re

from ..reading.patterns import MONEY_SIGNS, NUMBER, SIGN, is_code
from ..reading.rules import Match, Rules, after, any_of, before, pairs
from ..reading.units import ENGLISH_CURRENCIES as CURRENCIES
from ..reading.units import ENGLISH_UNITS as UNITS
from .abbreviations import MONTH
from .numbers import PLURAL, cardinal, counted, digits, fraction, ordinal, year

_SCALES = pairs(
    "k thousand, K thousand, m million, M million, MM million, B billion, bn billion, T trillion"
)
_SCALE_WORDS = " (?i:thousand|[mb]illion|trillion)"
_CENTS = pairs("dollar cent, euro cent, pound penny/pence")
_UNIT = rf"(?: ?(?P<unit>{any_of(UNITS)})(?![\w'²³]|-[a-z]{{2}}\b))"
# These are units only after a slash.
_PERIODS = pairs("d day, nt night, ea item, pc piece, pp person, pers person, ppl person, y year")
_RATE = rf"(?P<per>{any_of(UNITS | _PERIODS)}|[a-z]{{3,10}})(?![\w²³])(?:\.(?= [a-z]|,))?"
_PER = rf"(?:/{_RATE})?"
_UNMISTAKABLE = [unit for unit in UNITS if re.search("[²³]|^sq|^mmHg|^(?:wk|yr|hr)", unit)]
_TIME_UNITS = pairs("""y year, yr year, yrs year, mo month, w week, wk week, d day, h hour, hr hour,
    hrs hour, m minute, min minute, mins minute, s second, sec second""")
_TIME_PART = rf"\d{{1,3}}(?:{any_of(_TIME_UNITS)})"
_CURRENCY = f"(?P<currency>{any_of(CURRENCIES)})"
_AMOUNT = rf"(?P<amount>{NUMBER}|\.\d\d?)(?:[-–][{MONEY_SIGNS}]?(?P<upto>{NUMBER}))?"
_SCALE = rf"(?:(?P<scale>{any_of(_SCALES)}|{_SCALE_WORDS})\b)?"

rules = Rules()


@rules(r"€ ?(\d{1,3}(?:\.\d{3}){0,3}),(\d\d)(?!\d)", r"(\d{1,3}(?:\.\d{3}){0,3}),(\d\d) ?€")
def _continental_money(match: Match) -> str:
    return _coins(match[1].replace(".", ""), match[2], "euro")


@rules(
    rf"(?P<sign>{SIGN}){_CURRENCY} ?(?P<minus>-?){_AMOUNT}{_SCALE}{_PER}",
    rf"(?P<sign>{SIGN})(?P<minus>){_AMOUNT}{_SCALE} ?{_CURRENCY}(?!\w| ?\d){_PER}",
)
def _money(match: Match) -> str:
    name, sign = CURRENCIES[match["currency"]], match["sign"] or match["minus"]
    whole, _, cents = (amount := match["amount"]).partition(".")
    has_coins = name.split()[-1] in _CENTS and len(cents) <= 2
    if match["scale"] or match["upto"] or (cents and not has_coins):
        scale = _SCALES.get(match["scale"]) or (match["scale"] or "").lower()
        upto = f"to {cardinal(match['upto'])}" if match["upto"] else ""
        said = f"{cardinal(sign + amount)} {upto} {scale} {counted(name, '')}"
    else:
        said = "minus " * (sign in ("-", "–")) + _coins(whole, cents, name)
    said = said.removesuffix(" dollars") if before(match, r" dollars\b") else said
    return " ".join(f"{said} {_per(match)}".split())


def _coins(whole: str, cents: str, name: str) -> str:
    notes = f"{cardinal(whole or '0')} {counted(name, whole)}"
    if not (cents := cents.ljust(2, "0").lstrip("0")):
        return notes
    coins = f"{cardinal(cents)} {counted(_CENTS[name.split()[-1]], cents)}"
    return f"{notes} and {coins}" if whole.strip("0") else coins


@rules(
    r"(?:(\d{1,3})[ -](?=\d/\d))?(\d{1,4}(?:\.\d\d?)?)/(\d{1,4})(?!\d|[/.]\d)"
    rf"(?:(?:st|nd|rd|th)s?\b)?{_UNIT}?"
)
def _fraction(match: Match) -> str:
    whole, top, bottom, unit = match.groups("")
    is_score = after(match, r"\b(?:rated?|rating|scored?|got|gave)\b[\w ]{0,9}:? ")
    is_score |= before(match, " (?:stars|points|on)") or "." in top
    first, second = cardinal(top), cardinal(bottom)
    if f"{top}/{bottom}" in ("24/7", "50/50", "20/20", "9/11"):
        said = f"{first} {second}"
    elif after(match, r"\b(?:step|page|part|question|slide|day) "):
        said = f"{first} of {second}"
    elif is_score or not 0 < float(top) < int(bottom) <= 100:
        said = f"{first} out of {second}" if float(top) <= int(bottom) else f"{first} over {second}"
    else:
        said = fraction(top, str(int(bottom)))
    if whole:
        said = f"{cardinal(whole)} and {said.replace('one half', 'a half')}"
    return f"{said} {counted(UNITS[unit], '' if whole else '1')}" if unit else said


@rules(r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:st|nd|rd|th|ST|ND|RD|TH)\b")
def _ordinal(match: Match) -> str:
    return ordinal(match[1])


@rules(r"((?:1\d|20)\d0|[2-9]0)'?s\b")
def _decade(match: Match) -> str | None:
    lead = r"'|\b(?:the|early|mid|late|my|his|her|y?our|their|0s and|0s or|0s to|pre|post)[ -]"
    lead += r"|0s ?[-–/] ?|\b(?:low|lower|high|upper)[ -]"
    follows = r"[-–/][2-9]0s|[ -](?:era|style|music|kid|fashion|rock|pop|hit|movie|theme|inspired)"
    if len(match[1]) == 2 and not (after(match, lead) or before(match, follows)):
        return None  # "30s" is as often a time.
    return re.sub("y$", "ie", year(match[1])) + "s"


@rules(rf"{_TIME_PART}(?: ?{_TIME_PART}){{1,3}}(?!\w)", r"\d\d?h[0-5]\d(?![\w%]|[.,]\d)")
def _duration(match: Match) -> str | None:
    """Read a time such as 2h45m, in which an "m" is no meter."""
    parts = re.findall(r"(\d+) ?([a-z]*)", match[0])
    names = [(number, _TIME_UNITS.get(unit, "minute")) for number, unit in parts]
    if len({name for _, name in names}) < len(names):
        return None
    return " ".join(f"{cardinal(n)} {counted(name, str(int(n)))}" for n, name in names)


@rules(r"(\d{1,3})([dy])(?![\w'-])")
def _days_or_years(match: Match) -> str | None:
    is_time = after(match, r"\b(?:in|for|within|last|past|next|every|after|takes?|over) ")
    is_time &= match[0] not in ("2d", "3d") and not before(match, " ?[-=+]")
    is_time |= before(match, " (?:ago|old|left)")
    return f"{cardinal(match[1])} {counted(_TIME_UNITS[match[2]], match[1])}" if is_time else None


@rules(rf"({SIGN}{NUMBER})[eE]([-+]?\d{{1,3}})(?![\w-])")
def _scientific(match: Match) -> str:
    return f"{cardinal(match[1])} times ten to the power of {cardinal(match[2].lstrip('+'))}"


@rules(r"(\d)' ?(\d\d?)(?:[\"”]|'')")
def _height(match: Match) -> str:
    return f"{cardinal(match[1])} foot {cardinal(match[2])}"


@rules(r"(\d{1,3}(?:\.\d\d?)?)(?:[\"”](?= [a-z])| in\.(?= [a-z]))")
def _inches(match: Match) -> str | None:
    closes_a_quote = match[0][-1] != "." and after(match, r"(?:(?:^| )\"|“)[^\"”]*")
    return None if closes_a_quote else f"{cardinal(match[1])} {counted('inch/inches', match[1])}"


@rules(
    rf"(?P<number>{SIGN}{NUMBER})(?P<scale>{_SCALE_WORDS}|[kKMB]|bn|m(?= (?:users|people|views)))\b"
)
def _scaled(match: Match) -> str:
    number, scale = match["number"], match["scale"]
    if scale[0] == " ":
        return cardinal(number) + scale.lower()
    is_label = match[0] in ("4K", "8K", "401k") or before(match, " [A-Z][a-z]")
    is_label |= after(match, r"[a-z]|\b(?:seat|room|apartment|apt\.?|flat|suite|gate|unit|row) ")
    return f"{cardinal(number)} {scale.upper() if is_label else _SCALES[scale]}"


@rules(rf"(?P<number>{SIGN}{NUMBER}){_UNIT}{_PER}(?:\.(?= [a-z]|,))?")
def _measure(match: Match) -> str:
    is_adjective = after(match, r"\ban? ") and before(match, " [a-z]")
    name = counted(UNITS[match["unit"]], "1" if is_adjective else match["number"])
    return f"{cardinal(match['number'])} {name} {_per(match)}".strip()


@rules(rf"({SIGN}{NUMBER})( ?%)?")
def _number(match: Match) -> str:
    number = match[1]
    if match[2]:
        return f"{cardinal(number)} percent"
    if len(number) == 4 and number.isdigit() and "1001" <= number < "2100":
        is_dated = after(match, rf"\b(?:in|since|until|year|{MONTH}(?: \w+,)?) ")
        is_amount = before(match, f"{PLURAL}| ?[=+×÷]") or after(match, "[=+×÷] ?")
        return year(number) if is_dated or not is_amount else cardinal(number)
    return digits(number) if is_code(number) else cardinal(number)


@rules(rf"/ ?{_RATE}")
def _rate(match: Match) -> str | None:
    """Read a slash that no amount's own rule has taken, as in "3 days/wk" and "$5 / month"."""
    is_unit = len(match["per"]) > 1 and match["per"] in UNITS
    is_period = re.fullmatch("second|minute|hour|day|night|week|month|year|person", match["per"])
    is_rate = after(match, r"\d[%kKx]?(?: [a-z]{1,12}|/[a-z]{1,12})? ?|[²³⁰-⁹]")
    return _per(match) if is_rate and (is_unit or is_period) else None


@rules(rf"\b(?:{any_of(_UNMISTAKABLE)})(?![\w²³])")
def _unit_alone(match: Match) -> str | None:
    if len(match[0]) == 2 and match[0][1] in "²³" and not after(match, r"\b(?:per|in) "):
        return None  # "m²" may be algebra.
    is_one = after(match, r"\b(?:per|an?|each|every|one|next|last|this) |-")
    return counted(UNITS[match[0]], "1" if is_one else "")


@rules(rf"[-–~→] ?(?=[-{MONEY_SIGNS}]?\d)")
def _between_numbers(match: Match) -> str | None:
    ending = rf"%|[ap]\.?m\.?|st|nd|rd|th|[kMB]|/[a-z]{{1,8}}|[mb]illion|{any_of(UNITS)}"
    is_sum = before(match, r"[\d+×÷ -]{1,30}(?:\.\d{1,9} ?)?=") or after(match, r"= ?[\d.]+ ")
    if match[0] == "- ":
        is_sum |= after(match, r"what(?: i|')s \d+ ") or before(match, r"\d{1,9} (?:is|equals)\b")
    if is_sum and match[0][0] in "-–":
        return "minus"
    if not after(match, rf"\d(?: ?(?:{ending}))? ?"):
        return "about" if match[0][0] == "~" else None
    currency = f"[{MONEY_SIGNS}]"
    is_priced = before(match, currency) and not after(match, rf"{currency}\S+(?: \w+)? ?")
    if is_priced or after(match, r"[a-z]-[\d.]+"):
        return None  # "Tier 1 - $10", "Llama-3.1-8B"
    # "From 10 -5 were taken": a space before the dash alone makes it a sign.
    return "minus" if match[0] == "-" and after(match, " ") else "to"


def _per(match: Match) -> str:
    per = match["per"]
    return f"per {counted(UNITS.get(per) or _PERIODS.get(per, per), '1')}" if per else ""
