"""How English reads titles, initials and other abbreviations."""

import re

from ..reading.rules import Match, Rules, after, any_of, before, pairs
from ..reading.units import ENGLISH_CURRENCIES, ENGLISH_UNITS
from .numbers import cardinal, ordinal
from .streets import POINT, SHORT_STREETS

MONTHS = re.findall(
    r"\w+", "January February March April May June July August September October November December"
)
_DAYS = re.findall(r"\w+", "Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
_SHORT_MONTHS = {name[:3]: name for name in MONTHS if name != "May"} | {"Sept": "September"}
_SHORT_DAYS = {name[:3]: name for name in _DAYS}
_SHORT_DAYS |= pairs("Tues Tuesday, Thur Thursday, Thurs Thursday")
MONTH = f"(?:{any_of([*MONTHS, *_SHORT_MONTHS])})"
DAY = f"(?:{any_of([*_DAYS, *_SHORT_DAYS])})"
# Each is bound to the word that follows, so its full stop never ends a sentence.
_LEADING = pairs("""Mr Mister, Mrs Missus, Ms Miz, Prof Professor, Mt Mount, Capt Captain,
    Sgt Sergeant, Lt Lieutenant, Rev. Reverend, Gen. General, Sen. Senator, Gov. Governor,
    Rep. Representative, e.g for example, E.g For example, i.e that is, vs versus, cf. compare,
    approx approximately, Approx Approximately, incl. including, excl. excluding,
    Cpl Corporal, Pvt Private, Cmdr Commander, Cdr Commander, Supt Superintendent, Msgr Monsignor,
    Mx Mix, Mme Madame, Mlle Mademoiselle, Messrs Messers, Drs Doctors, Profs Professors,
    Asst Assistant, Atty Attorney, Lieut Lieutenant, SSgt Staff Sergeant, Insp Inspector""")
# These are titles only before a name.
_TITLES = pairs("""Col Colonel, Maj Major, Adm Admiral, Brig Brigadier, Det Detective, Ens Ensign,
    Ofc Officer, Spc Specialist, Pfc Private First Class, Pres President, Hon Honorable, Fr Father,
    Br Brother, Amb Ambassador, Assoc Associate, Sec Secretary, Secy Secretary, Dep Deputy,
    Dir Director, Treas Treasurer, Cllr Councillor, Sens Senators, Reps Representatives, Ft Fort,
    Rt Right, Comm Commissioner, Rev Reverend, Sen Senator, Gov Governor""")
_DOTLESS_TITLES = ["Col", "Maj", "Adm", "Det", "Brig", "Fr", "Ft", "Rev", "Sen", "Gov"]
_TRAILING = pairs("""etc et cetera, Jr Junior, Sr Senior, Inc Incorporated, Ltd Limited,
    Corp Corporation, Ave Avenue, Blvd Boulevard, Rd Road, Dept Department, dept department,
    Ph.D P-H-D, Bros Brothers, misc miscellaneous, Esq Esquire, Bldg Building,
    Rm Room, Rte Route""")
_DOTTED = pairs("Co Company, max maximum, avg average, est estimated, appt appointment, al al")
_NUMBERED = pairs("""No number, Nos numbers, Fig figure, fig figure, p page, pp pages, Vol volume,
    vol volume, Ch chapter, ext extension, Ext extension, Apt apartment, Sec section, Ste suite,
    Tel telephone, min minimum, Min minimum, Max maximum""")
_ROMAN = re.findall(
    r"\w+", "I II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX"
)
STARTS_A_SENTENCE = (
    r"(?:The|It|He|She|They|We|I|You|Your|But|This|That|Then|There|If|Please|So|Otherwise|However"
    r"|What|How|Let|Do|In|For)\b"
)

_SHORT = [*_LEADING, *_TITLES, *_TRAILING, *_DOTTED, *_NUMBERED, *_SHORT_MONTHS, *_SHORT_DAYS]
_SHORT += [*ENGLISH_UNITS, *SHORT_STREETS, "sq", "cu"]
# Words that a rule looks past: with a full stop after them, and without.
LOOKS_AHEAD = re.compile(
    r"(?<![A-Za-z])(?<!\w')"
    rf"(?:(?:{any_of([word.rstrip('.') for word in _SHORT])}|Dr|St|www|(?<=\d )in"
    rf"|[A-Za-z]|(?:[A-Za-z]\.)+[A-Za-z])\."
    rf"|{any_of([*_SHORT_MONTHS, *_SHORT_DAYS, *_DAYS, *ENGLISH_CURRENCIES, *ENGLISH_UNITS])}"
    rf"|{any_of(_DOTLESS_TITLES)}|Dr|St|Apt|Ste|sq|cu|fl|x|[A-Z])\Z"
)
# An abbreviation's full stop is its own, unless a sentence seems to start after it.
_CONTINUES = rf"{DAY}|{MONTH}|[A-Z]{{1,2}}T|Eastern|Central|Pacific|[NS][EW]"
DOT = rf"(?:\.(?= ?[a-z\d,;:)–-]| (?:{_CONTINUES})\b))?"

rules = Rules()


def spelled(letters: str) -> str:
    """Spell out letters with hyphens, so that an "A" is not taken for the article."""
    return "-".join(filter(str.isalpha, letters.upper()))


@rules(rf"\b(?:{any_of(_LEADING)})(?:(?<=\.)|\b\.?)")
def _leading(match: Match) -> str:
    return _LEADING.get(match[0]) or _LEADING[match[0].rstrip(".")]


@rules(rf"\b({any_of(_TITLES)})\.?(?= (?!{STARTS_A_SENTENCE})[A-Z](?:[a-z']|\.))")
def _title(match: Match) -> str | None:
    is_marked = match[0].endswith(".") or match[1] in _DOTLESS_TITLES
    is_unit = match[1] in ("Ft", "Sec") and after(match, r"\d |sq\.? ")
    return _TITLES[match[1]] if is_marked and not is_unit else None


@rules(rf"\b({any_of(_TRAILING)})\b{DOT}", rf"\b({any_of(_DOTTED)})\.(?= [a-z\d$(]|,)")
def _trailing(match: Match) -> str:
    return (_TRAILING | _DOTTED)[match[1]]


@rules(rf"\b(Dr|St)\b(?:\.(?= ?(?!{STARTS_A_SENTENCE})[A-Za-z\d,]))?")
def _title_or_street(match: Match) -> str:
    title, street = {"Dr": ("Doctor", "Drive"), "St": ("Saint", "Street")}[match[1]]
    name = r"(?-i:[A-Z][a-z]+ ){1,2}"
    has_number = after(match, rf"(?:\d[A-Z]? |[\da-z] (?-i:{POINT}) |\d {POINT}\. ){name}")
    has_number |= after(match, r"\d(?:st|nd|rd|th) ")
    has_number &= not after(match, rf"(?:{DAY}|{MONTH}) ")
    return title if before(match, " ?[A-Z]") and not has_number else street


@rules(rf"\b({any_of(_NUMBERED)})\. ?(?=\d)", r"\b(Apt|Ste)(?= #?\d)")
def _numbered(match: Match) -> str | None:
    is_answer = after(match, r"^|[.!?\n] ?") and before(match, r"\d{1,9} (?!is\b|was\b)[a-z]")
    return None if match[1] == "No" and is_answer else _NUMBERED[match[1]]


@rules(rf"\b({MONTH})(?:\.?[-–]|(?<=\b\w{{3}})(?<!May)\.? [-–] )({MONTH})\b{DOT}")
def _months(match: Match) -> str:
    return " to ".join(_SHORT_MONTHS.get(month, month) for month in match.groups())


@rules(rf"\b({any_of(_SHORT_MONTHS)})\b(?:\.?(?= \d)|{DOT})")
def _short_month(match: Match) -> str | None:
    is_in_date = before(match, r" \d") or after(match, r"\d(?:st|nd|rd|th)? ")
    return _SHORT_MONTHS[match[1]] if is_in_date else None


@rules(rf"\b({DAY})\.? ?[-–] ?({DAY})\b{DOT}", rf"\b({any_of(_SHORT_DAYS)})\b(){DOT}")
def _days(match: Match) -> str | None:
    is_a_word = match[0] in ("Sun", "Sat", "Wed") and not before(match, r" \d")
    days = (_SHORT_DAYS.get(day, day) for day in match.groups() if day)
    return None if is_a_word else " to ".join(days)


@rules(
    rf"\b(?:[A-Z]\.){{1,5}}[A-Z]\b(?:\.(?! {STARTS_A_SENTENCE}|\n| ?\Z))?",
    r"\b(?:[A-Z]\. ){1,2}[A-Z]\.(?= [A-Z])",
    rf"\b[A-HJ-Z]\.(?= (?!{STARTS_A_SENTENCE})[A-Z])",
)
def _initials(match: Match) -> str | None:
    labels = "vitamin|plan|type|grade|option|gate|group|class|size|section|letter|terminal|row"
    if len(match[0]) == 2 and after(match, rf"\b(?:{labels}) "):
        return None
    return match[0] if match[0] == "A." else spelled(match[0])


@rules(r"\b[IVX]{1,5}\b(?!['-])")
def _roman(match: Match) -> str | None:
    if match[0] not in _ROMAN:
        return None
    number = str(_ROMAN.index(match[0]) + 1)
    if after(match, r"\b(?:chapter|part|act|phase|type|volume|stage|class|level|world war) "):
        return cardinal(number) if match[0] != "I" or after(match, r"(?-i:[A-Z])\w+ ") else None
    is_name = len(match[0]) > 1 and after(match, r"\b(?-i:[A-Z][a-z]{3,}) ")
    return f"the {ordinal(number)}" if is_name else None
