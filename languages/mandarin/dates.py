"""How Mandarin reads dates and times."""

from ..reading.patterns import is_date
from ..reading.rules import Match, Rules, after, before
from .context import AMOUNT_LEAD, COUNTED, FILLER, SCORE_FOLLOWS, SCORE_LEAD
from .numbers import cardinal, count, digits

_DATE_LEAD = (
    rf"(?:日期|[时時][间間]|截止|生日|[于於至从從]|[定排改][在到]){FILLER}"
    r"|\d/\d\d? ?[-–~到] ?"
)
_DATE_FOLLOWS = (
    r" ?[-–~至] ?\d\d?/\d|[日号號]|之?前|起|[当當][天日]|[开開][始会會学學业業售]|截止|上[线線]"
    r"|[举舉][行办辦]|放假|生效|[结結]束|见|出[发發]|到期|[发發][货貨布售]"
    r"|[（(]?(?:周|週|星期)|[上下中]午|早上|晚上"
)
_FRACTION_LEAD = (
    rf"{AMOUNT_LEAD}|(?:[占佔把将將]|[概几幾比]率|比例|化[简簡]|[计計]算|得分?){FILLER}"
)
_FRACTION_FOLLOWS = rf"{COUNTED}| ?[=+×÷*]|[化约約加减減乘除]|等[于於]|[大小][于於]"

rules = Rules()


@rules(
    r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)(?:[日号號]|T(?=\d)|(?!\d|[/.]\d))",
    r"(?P<y>[12]\d)([./])(?P<m>0[1-9]|1[0-2])\2(?P<d>[0-3]\d)(?:[日号號]|(?!\d|[/.]\d))",
    r"(?:(?<=日期)|(?<=日期[是为：]))(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?!\d)",
    r"(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>(?:19|20)\d\d)(?!\d)",
    r"(?P<y>(?:19|20)\d\d)[-/](?P<m>0?[1-9]|1[0-2])(?P<d>)(?![\d年学學赛賽]|[/.]\d|-\d\d?\b)月?",
)
def _date(match: Match) -> str | None:
    if not is_date(match["m"], match["d"] or "1"):
        return None
    day = f"{cardinal(match['d'])}日" if match["d"] else ""
    return f"{digits(match['y'])}年{cardinal(match['m'])}月{day}"


@rules(r"(19[4-9]\d|20[0-4]\d)\.(0?[1-9]|1[0-2])(?![\d%A-Za-z]|\.\d)月?")
def _dotted_month(match: Match) -> str | None:
    is_amount = before(match, COUNTED) or after(match, AMOUNT_LEAD)
    is_dated = after(match, rf"(?:日期|[时時][间間]|期){FILLER}") or match[0][-1] == "月"
    is_dated |= before(match, "[毕畢][业業]|入[学學职職]|[发發][布表]|出[生版]|成立|[开開]始|起")
    return f"{digits(match[1])}年{cardinal(match[2])}月" if is_dated or not is_amount else None


@rules(
    r"(\d\d?)/(\d\d?)(?!\d|[/.]\d)",
    r"(\d\d?)\.(\d\d?)(?=[日号號](?![线線楼樓])|[-–~至到]\d\d?\.\d\d?[日号號])",
    r"(?<=[于於在])(\d\d?)\.(\d\d?)(?=[举舉][行办辦]|[当當]天|[开開][始会會学學业業售]|上[线線])",
    r"(0\d)[-.](\d\d)(?!\d|[-.:]\d)",
)
def _month_and_day(match: Match) -> str | None:
    month, day = match.groups()
    is_dated = "/" not in match[0] or month[0] == "0" or before(match, _DATE_FOLLOWS)
    is_dated |= after(match, _DATE_LEAD) and not after(match, "[等大小当當低高][于於]")
    # Fractions seldom have such a denominator, so the pair needs no word to make it a date.
    is_odd = int(day) > 12 and int(day) not in (16, 20, 25)
    is_dated |= is_odd and not (after(match, _FRACTION_LEAD) or before(match, _FRACTION_FOLLOWS))
    if not (is_dated and is_date(month, day)) or before(match, "的"):
        return None
    return f"{cardinal(month)}月{cardinal(day)}" + "日" * (not before(match, "[日号號]"))


@rules(r"(\d{4})(?: ?[-–—~/至到] ?(\d{4}))?(?= ?(?:[年届屆]|[学學财財]年|[赛賽]季))")
def _year(match: Match) -> str | None:
    is_span = after(match, "大[约約]|[长長][达達]|[将將]近|超[过過]|距今|有|[过過]了|[续續]了")
    is_span |= before(match, "年(?:的?[历歷]史|之久|多)")
    if is_span or not "1000" <= match[1] < "2200":
        return None
    return "到".join(digits(year) for year in match.groups() if year)


@rules(r"0\d(?=年|[后後])|[5-9]\d(?=年(?:出生|生|[毕畢][业業]|\d{1,2}月))|[5-9]0(?=[后後])")
def _short_year(match: Match) -> str:
    return digits(match[0])


@rules(r"([01]?\d|2[0-4])[:：]([0-5]\d)(?:[:：]([0-5]\d))?(?!\d)(?: ?([aApP])[mM]\b)?")
def _time(match: Match) -> str | None:
    if after(match, SCORE_LEAD) or before(match, SCORE_FOLLOWS):
        return None
    hour, minute, second, half = match.groups("")
    said = {"a": "上午", "p": "下午"}.get(half.lower(), "") + f"{count(str(int(hour)))}点"
    if int(minute) or second.strip("0"):
        said += "零" * (0 < int(minute) < 10) + f"{cardinal(minute)}分"
    return said + (f"{cardinal(second)}秒" if second.strip("0") else "")


@rules(r"(?<=\d[点點时時])0?([1-9])(?=分)")
def _first_minutes(match: Match) -> str:
    return f"零{digits(match[1])}"
