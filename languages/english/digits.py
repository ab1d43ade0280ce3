"""Writes the numbers of an English transcript in digits, as in "$25.50" and "7:30 p.m.".

`text2num` reads each run of number words as groups: "seven forty two" is 7 and 42. The words around
the run then tell a time from a house number. A run that they leave in doubt stays in words, because
a language model can still read those, but it can't mend a wrong number.
"""

import re
from dataclasses import dataclass

from text_to_num import alpha2digit

_MAX_RUN_CHARS = 400  # The library's time grows with the square of a run's length.
_CONTEXT_CHARS = 60

_UNIT = "one|two|three|four|five|six|seven|eight|nine"
_TEEN = "ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
_TENS = "(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
_SCALE = "hundred|thousand|million|billion|trillion"
_DIGIT = rf"(?:{_UNIT}|zero|oh|o|[0-9])(?![\w'’])"
_FIGURE = r"(?<![$£€.:/-])(?<![0-9],)[0-9]{1,12}(?![%/-]|[.,:][0-9])"
_ORDINAL = (
    "first|second|third|fifth|eighth|ninth|twelfth|(?:twen|thir|for|fif|six|seven|eigh|nine)tieth"
    f"|(?:four|six|seven|{_TEEN}|{_SCALE})th"
)
_WORD = (
    rf"(?:(?:double|triple) {_DIGIT}|{_TEEN}|{_TENS}|{_DIGIT}|{_FIGURE}"
    rf"|(?:a )?(?:{_SCALE})(?:,? and(?= (?:{_UNIT}|{_TEEN}|{_TENS}|{_ORDINAL})\b))?)(?![\w'’])"
)
_RUN = re.compile(
    # An "oh" before a comma or a larger number is an exclamation.
    rf"(?<![\w'’])(?!oh?\b(?![ -](?:{_DIGIT}|double|triple)))"
    rf"(?:{_WORD}(?:(?:,? |-| point ){_WORD})*(?:[ -](?:{_ORDINAL})\b)?|(?:{_ORDINAL})\b)",
    re.IGNORECASE,
)

# "May" and "march" are also verbs, and a street's name is known by its capitals.
_MONTH = (
    "January|February|(?-i:March)|April|(?-i:May)|June|July|August|September|October|November"
    "|December"
)
_STREET = (
    r"(?-i:(?:[A-Z][a-z'.]* ){1,3}(?:Street|St|Avenue|Ave|Road|Drive|Lane|Boulevard|Way|Court"
    r"|Place|Terrace|Circle|Square|Parkway|Highway|Trail|Crescent|Close)|Broadway)"
)
_END = r"[.,;?!]|$"


def _lead(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern}) \Z", re.IGNORECASE)


def _sequel(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"[ -](?:{pattern})(?![\w'’])", re.IGNORECASE)


_LABEL = _lead(
    r"(?:number|code|pin|extension)(?: is|'s|:)?|option|press|room|apartment|suite|unit|floor|gate"
    r"|platform|terminal|flight|route|highway|line|page|chapter|step|level|size|version|channel"
    r"|zone|ending (?:in|with)|[0-9]{3},"
)
_TIME_LEAD = _lead("at|by|until|till|before|after")
_DATE_LEAD = _lead(f"(?:{_MONTH})(?: the)?")
_YEAR_LEAD = _lead(f"in|since|year|(?:{_MONTH})(?: of| [0-9]{{1,2}}[a-z]{{0,2}})?,?")
_PRICE_LEAD = _lead(
    "costs?|(?:price|total|balance|amount) is|price of|pay|paid|charged(?: me)?|for|only|just"
)
_ORDINAL_LEAD = _lead("the|my|your|his|her|its|our|their")
_PART_LEAD = _lead("point|half|half of|quarter|quarter of|third of")
_NUMBER_LEAD = _lead(f"{_WORD}|point")
_SMALL = f"(?:{_UNIT}|{_TEEN}|{_TENS}(?:[ -](?:{_UNIT}))?)"
_RANGE_LEAD = _lead(f"{_SMALL} (?:to|or)")
_HOME_LEAD = _lead("(?:lives?|living|address is|located) at")
_NOTES = _sequel("(?:dollar|euro) (?:bill|note)s")
_CLOCK = _sequel(r"[ap]\.m|[ap] m|pm|am(?! I\b)|o['’]clock")
_TIME_OF_DAY = _sequel("in the (?:morning|afternoon|evening)|at night|tonight")
_MEASURE = _sequel("dollars?|euros?|cents?|per ?cent|ounces?|pounds|degrees")
_COUNTED = _sequel(
    "more|of|moment|people|times?|bucks|(?:second|minute|hour|day|week|month|year|mile)s?"
)
_ADDRESS = _sequel(_STREET)
_OF_MONTH = _sequel(f"of (?:{_MONTH}|march|may)")
_RANKED = _sequel("street|avenue|floor|century|birthday|anniversary")
# The number goes on in a word that is not read, as in "nineteen eighties" and "twenty one's".
_UNREAD = _sequel(rf"(?:{_UNIT}|{_TEEN}|{_SCALE})(?:['’]?s|es)|\w+ties|(?!second)(?:{_ORDINAL})s")

_AMOUNT = r"(?<![\w$£€.,:/-])([0-9][0-9,]{0,20}(?<!,))(\.[0-9]{1,9})?"
_MONEY = re.compile(
    rf"{_AMOUNT}( [mb]illion)? (dollar|euro)s?\b"
    # "25 dollars 50" would be no clearer with a sign.
    rf"(?:,?(?: and)? ([0-9]{{1,2}}) cents?\b|(?![-'’]| [0-9]| {_WORD}))",
    re.IGNORECASE,
)
_PERCENT = re.compile(rf"({_AMOUNT}) per ?cent\b(?!-)", re.IGNORECASE)


@dataclass
class _Context:
    before: str
    after: str

    def follows(self, *leads: re.Pattern[str]) -> bool:
        return any(lead.search(self.before) for lead in leads)

    def precedes(self, *sequels: re.Pattern[str]) -> bool:
        return any(sequel.match(self.after) for sequel in sequels)

    @property
    def ends_clause(self) -> bool:
        return bool(re.match(_END, self.after))

    @property
    def is_whole_turn(self) -> bool:
        opens_turn = self.before.lower().strip(" ,") in ("", "uh", "um")
        return opens_turn and self.after.strip() in ("", ".", "?", "!")

    @property
    def is_labelled(self) -> bool:
        return self.follows(_LABEL) and not self.precedes(_COUNTED)


def write_numbers(text: str) -> str:
    """Return `text` with its numbers in digits. Small counts and doubtful numbers stay words."""
    parts, before, done = list[str](), "", 0
    for run in _RUN.finditer(text):
        gap, done = text[done : run.start()], run.end()
        before = (before + gap)[-_CONTEXT_CHARS:]
        written = _run(run[0], _Context(before, text[done : done + _CONTEXT_CHARS]))
        parts += gap, written
        before += written
    return _PERCENT.sub(_percent, _MONEY.sub(_money, "".join([*parts, text[done:]])))


def _is_remainder(match: re.Match[str]) -> bool:
    """Tell whether an amount may be only the end of a number, as in "one 50 dollars"."""
    start = match.start()
    return bool(_NUMBER_LEAD.search(match.string, max(0, start - _CONTEXT_CHARS), start))


def _percent(match: re.Match[str]) -> str:
    return match[0] if _is_remainder(match) else f"{match[1]}%"


def _money(match: re.Match[str]) -> str:
    whole, decimals, scale, currency, cents = match.groups("")
    if _is_remainder(match) or (cents and (decimals or scale)):
        return match[0]
    sign = "$" if currency.lower() == "dollar" else "€"
    return f"{sign}{whole}{decimals}{scale}" + (f".{cents:0>2}" if cents else "")


def _run(said: str, context: _Context) -> str:
    """Write a run of number words, whose commas may part a list or the groups of one number."""
    if len(said) > _MAX_RUN_CHARS or context.follows(_PART_LEAD) or context.precedes(_UNREAD):
        return said
    if _is_ambiguous(said, context):
        return said
    pieces = said.split(", ")
    if len(pieces) == 1:
        return _number(said, context) or said
    # "Two thousand, five" is one number or two.
    if any(re.search(rf"(?:{_SCALE})\Z", piece, re.IGNORECASE) for piece in pieces[:-1]):
        return said
    if dictated := _dictated(pieces, context):
        return dictated
    written = ""
    for index, piece in enumerate(pieces, 1):
        after, comma = (context.after, "") if index == len(pieces) else (", ...", ", ")
        around = _Context((context.before + written)[-_CONTEXT_CHARS:], after)
        written += (_number(piece, around) or piece) + comma
    return written


def _is_ambiguous(said: str, context: _Context) -> bool:
    """Tell whether a scale may count for two numbers, or for the wrong one. Examples are "two to
    three thousand", "June twenty two thousand five" and "three hundred dollar bills"."""
    if re.match(rf"(?i) (?:to|or) (?:{_WORD}[ -])+(?:{_SCALE})\b", context.after):
        return bool(re.fullmatch(f"(?i){_SMALL}", said))
    if not re.search(f"(?i){_SCALE}", said):
        return False
    is_date = context.follows(_DATE_LEAD) and re.search(r"(?i)\w[ -]two thousand", said)
    return bool(is_date) or context.follows(_RANGE_LEAD) or context.precedes(_NOTES)


def _dictated(pieces: list[str], context: _Context) -> str | None:
    """Join single digits across commas. The speaker's own groups are kept, as in "555-0123"."""
    words = [_plain_words(piece) for piece in pieces]
    singles = [word for piece in words for word in piece]
    is_announced = context.is_whole_turn or context.is_labelled
    if (
        len(singles) < (3 if is_announced else 4)
        or not all(re.fullmatch(_DIGIT, word) for word in singles)
        or all(word.isdecimal() for word in singles)
        or pieces[-1].lower() in ("oh", "o")
        or _may_exclaim(pieces[-1], context)
        or context.precedes(_MEASURE, _COUNTED, _CLOCK)
        or re.match(",? (?:or|and) (?:[0-9]|" + _WORD + ")", context.after)
    ):
        return None
    groups = ["".join(_groups(piece)) for piece in words]
    return ("-" if min(map(len, groups)) > 1 else "").join(groups)


def _may_exclaim(said: str, context: _Context) -> bool:
    """Tell whether a last "oh" may open the next words, as in "two three oh I see"."""
    return bool(re.search(r"(?i)(?<!point)(?<!double)[ -]oh?\Z", said)) and not context.ends_clause


def _plain_words(said: str) -> list[str]:
    """Return the words of a number as the library knows them."""
    said = re.sub(r"double (\w+)", r"\1 \1", said.lower().replace("-", " "))
    said = re.sub(r"triple (\w+)", r"\1 \1 \1", said)
    # In a free telephone number, the digit after "eight hundred" does not make it 805.
    said = re.sub(rf"\beight hundred(?=(?: {_DIGIT}){{7}}\Z)", "eight zero zero", said)
    return [{"oh": "zero", "o": "zero", "a": "one"}.get(word, word) for word in said.split()]


def _groups(words: list[str]) -> list[str]:
    return alpha2digit(" ".join(words), "en", 0).split()


def _number(said: str, context: _Context) -> str | None:
    """Return the digits for a run that has no comma, or None to leave it as it is."""
    words = _plain_words(said)
    if all(word.isdecimal() for word in words) or _may_exclaim(said, context):
        return None
    if re.fullmatch(_ORDINAL, words[-1]):
        return _ordinal(said, words, context)
    if re.search(rf"(?i)^(?:{_SCALE})|{_TENS}[ -][0-9]|\boh?[ -](?:{_TEEN}|{_TENS})", said):
        return None
    if "and" in words and context.before.lower().endswith("between "):
        return None
    scale = ""
    if words[-1] in ("million", "billion") and not {"million", "billion"} & set(words[:-1]):
        scale = f" {words.pop()}"
    groups = _groups(words)
    if not re.fullmatch(r"[0-9]+(?:\.[0-9]+)?|[0-9 ]+", " ".join(groups)):
        return None
    if len(groups) == 1 and not re.match("0[0-9]", groups[0]):
        return _quantity(said, groups[0], scale, context)
    # "One hundred and two hundred" is read as 102 and 100.
    return None if re.search(_SCALE, " ".join(words) + scale) else _sequence(said, groups, context)


def _quantity(said: str, digits: str, scale: str, context: _Context) -> str | None:
    """Write one number, unless it is a small count or a figure of speech such as "a million"."""
    is_dated = context.follows(_DATE_LEAD, _TIME_LEAD) and context.ends_clause and digits != "1"
    is_vague = len(digits + scale) == 1 or re.fullmatch(r"(?i)a \w+", said)
    if is_vague and not (
        context.is_whole_turn
        or context.is_labelled
        or context.precedes(_MEASURE, _CLOCK, _ADDRESS)
        or (len(digits) == 1 and (is_dated or context.precedes(_TIME_OF_DAY)))
    ):
        return None
    if said.lower().startswith("one point") and re.search(r"(?i)\bat \Z", context.before):
        return None  # "At one point two of them left."
    is_long = digits.isdecimal() and len(digits) > 4 and not said[0].isdecimal()
    return (f"{int(digits):,}" if is_long and not context.is_labelled else digits) + scale


def _ordinal(said: str, words: list[str], context: _Context) -> str | None:
    *others, last = _groups(words)
    if others:
        # The last word stands apart, as in "a twenty five second delay".
        count, rest = said[: -len(words[-1]) - 1], said[-len(words[-1]) - 1 :]
        if _groups(words[-1:]) != [last]:
            return None
        digits = _number(count, _Context(context.before, rest + context.after))
        return digits and digits + rest
    if not re.fullmatch("[1-9][0-9]*[a-z]{2}", last) or said[:2].lower() == "a ":
        return None
    rank = int(last[:-2])
    if rank <= 31 and (context.follows(_DATE_LEAD) or context.precedes(_OF_MONTH)):
        return last
    if rank < 10:
        return last if rank > 2 and context.is_whole_turn else None
    # "The thirty second ad" and "twenty first class stamps" hold no ordinal.
    is_ranked = context.follows(_ORDINAL_LEAD) and (words[-1] != "second" or context.ends_clause)
    is_ranked |= rank < 100 and context.precedes(_RANKED)  # Not "five hundred Fifth Avenue".
    return last if is_ranked or context.is_whole_turn else None


def _sequence(said: str, groups: list[str], context: _Context) -> str | None:
    """Write several groups as a time, a year, a house number or a string of digits."""
    spaced, joined = " ".join(groups), "".join(groups)
    is_single = [re.fullmatch("0*[0-9]", group) is not None for group in groups]
    if context.precedes(_ADDRESS):
        return joined if len(joined) <= 5 else None
    # A count may come before a size, as in "two twelve ounce lattes".
    count = re.fullmatch(rf"(?i)({_UNIT}) (?:{_UNIT}|{_TEEN}|{_TENS})", said)
    if count and re.match(r"(?i)[ -]ounce\b", context.after):
        return f"{count[1]} {groups[1]}"
    # "One fifty dollars" and "fifteen twenty minutes" have more than one reading.
    if context.precedes(_MEASURE, _COUNTED) and not (all(is_single) and len(joined) > 3):
        return None
    time = re.fullmatch("(0?[1-9]|1[0-2]) ([0-5][0-9])", spaced)
    is_timed = context.follows(_TIME_LEAD) and not context.follows(_HOME_LEAD)
    if time and (is_timed or context.precedes(_CLOCK, _TIME_OF_DAY)):
        return f"{time[1]}:{time[2]}"
    if context.precedes(_CLOCK):
        return None
    if context.follows(_DATE_LEAD) and re.fullmatch("[0-9]{1,2} (?:19|20) [0-9]{2}", spaced):
        return f"{groups[0]}, {groups[1]}{groups[2]}"
    if re.fullmatch("(?:1[0-9]|20) [0-9]{2}", spaced):
        is_price = context.follows(_PRICE_LEAD) and groups[1] in ("49", "50", "95", "99")
        if context.follows(_YEAR_LEAD) or (groups[0] in ("19", "20") and not is_price):
            return joined
    is_announced = context.is_whole_turn or context.is_labelled
    if all(is_single):
        is_doubled = said.lower().startswith(("double", "zero"))
        return joined if len(joined) > 2 or is_announced or is_doubled else None
    if len(groups) == 2 and context.is_labelled and len(groups[0]) <= 2 and len(groups[1]) == 2:
        return joined
    if len(groups) == 2 and not is_announced:
        return None
    # Only single digits and a closing year are joined, since the rest may be a date.
    spaced = re.sub(r"\b(0*[0-9]) (?=0*[0-9]\b)", r"\1", spaced)
    return re.sub(r"(?<= 19| 20) (?=[0-9]{2}\Z)", "", spaced)
