"""How Mandarin reads numbers and symbols aloud."""

import re
from collections.abc import Callable

from ..english import abbreviations
from ..patterns import NUMBER, PHONE, SIGN, SUPERSCRIPTS, is_code, is_date, plain_exponent
from ..rules import Match, Rules, after, any_of, before, pairs
from ..scripts import HAN
from ..units import MANDARIN_CURRENCIES as CURRENCIES
from ..units import MANDARIN_UNITS as UNITS
from .numbers import SIGNS, cardinal, count, digits

# A 2 before these counts something, and is 两. Before 月, 号, 楼 or 年级 it names one, and is 二.
_MEASURES = (
    " ?(?!年[级級]|分之)"
    "(?:[个個张張位只隻本次件条條台辆輛种種天年周週岁歲点點分秒倍份杯瓶碗块塊元角毛人名家"
    "间間把支双雙对對套节節篇首部场場遍趟顿頓颗顆粒片根座架艘头頭匹棵朵封口斤吨噸米里克升"
    "层層页頁项項门門句段步圈笔筆盒包袋箱款类類成晚组組站处處轮輪户戶所道度百千万萬亿億]"
    "|小[时時]|公[里斤分]|[厘毫]米|[美欧歐]元|星期|平方)"
)
_FILLER = "[是为為:： 【“「（]{0,4}"
_CODE_CONTEXT = f"(?:[码碼]|[编編账賬帐帳单單卡学學工证證型尾][号號]|邮编|郵編|ID){_FILLER}"
_PHONE_CONTEXT = (
    f"(?:电话|電話|手[机機]号?|[热熱][线線]|[拨撥]打|致[电電]|客服|联系|聯繫|分[机機]号?|[转轉]|房[间間]号?|QQ)"
    rf"{_FILLER}(?:\d{{3,12}}(?:或者?|、))*"
)
_SCORE_CONTEXT = f"(?:比分|比例|比率|得分|[比]为){_FILLER}|(?<![可所难難予加足得])以 ?|按照?"
_SCORE_FOLLOWS = " ?(?:[战戰获獲险險大完][胜勝]"
_SCORE_FOLLOWS += "|[击擊][败敗]|[领領]先|落[后後]|[战戰打]平|不[敌敵]|稀[释釋]|的比)"
_UNIT = rf"(?: ?(?P<unit>{any_of(UNITS)})(?![\w²³])(?:/(?P<per>{any_of(UNITS)})\b)?)?"
_EQUALS = r"[\d.+×÷ ]{0,12}(?:=|等[于於])"
_UPTO = rf"(?: ?[-–—~] ?(?P<upto>-?{NUMBER})(?!\d|[:：]\d|{_EQUALS}))?"

rules = Rules()
rules.addresses(pairs(". 点, @ at, / 斜杠, - 杠, _ 下划线, : 冒号, + 加"), digits)


def _range(match: Match, say: Callable[[str], str] = cardinal) -> str:
    first, upto = match["number"], match["upto"]
    return f"{say(first)}到{say(upto)}" if upto else say(first)


def _groups(text: str, one: str) -> str:
    return "，".join(digits(group, one) for group in re.findall(r"\d+", text))


@rules(r"[-–—~→] ?(?=[-¥$]?\d|[上下]午|晚上|周|週|星期|次日)")
def _between(match: Match) -> str | None:
    """Read a range. This rule comes first, so the dash in 10元-20元 is not taken for a sign."""
    if match[0][0] in "-–" and before(match, rf"\d{_EQUALS}") and after(match, r"\w ?"):
        return "减"
    ending = "[%年月日号號点點时時分元块塊岁歲度万萬亿億千天米个個人斤]|小[时時]|分[钟鐘]|公里"
    ending += "|[万萬]元|°?[a-z]{1,3}"
    is_range = after(match, rf"\d ?(?:{ending})? ?|(?:周|週|星期)[一二三四五六日]")
    return "到" if is_range else "约" if match[0] == "~" and not after(match, f"[{HAN}]") else None


@rules(
    r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)(?:[日号號]|T(?=\d)|(?!\d|[/.]\d))",
    r"(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>(?:19|20)\d\d)(?!\d)",
    r"(?P<y>(?:19|20)\d\d)[-/](?P<m>0\d|1[0-2])(?P<d>)(?![\d年学學赛賽]|[-/.]\d)月?",
)
def _date(match: Match) -> str | None:
    if not is_date(match["m"], match["d"] or "1"):
        return None
    day = f"{cardinal(match['d'])}日" if match["d"] else ""
    return f"{digits(match['y'])}年{cardinal(match['m'])}月{day}"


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


@rules(r"\d{1,3}(?:[-:：]\d{1,3}){1,2}(?!\d)")
def _score(match: Match) -> str | None:
    is_score = after(match, _SCORE_CONTEXT) or before(match, _SCORE_FOLLOWS)
    is_time = re.match(r"([01]?\d|2[0-4])[:：][0-5]\d(?!\d)", match[0])
    is_ratio = is_score or not (is_time or "-" in match[0])
    return "比".join(map(cardinal, re.findall(r"\d+", match[0]))) if is_ratio else None


@rules(r"([01]?\d|2[0-4])[:：]([0-5]\d)(?:[:：]([0-5]\d))?(?!\d)(?: ?([aApP])[mM]\b)?")
def _time(match: Match) -> str:
    hour, minute, second, half = match.groups("")
    said = {"a": "上午", "p": "下午"}.get(half.lower(), "") + f"{count(str(int(hour)))}点"
    if int(minute) or second.strip("0"):
        said += "零" * (0 < int(minute) < 10) + f"{cardinal(minute)}分"
    return said + (f"{cardinal(second)}秒" if second.strip("0") else "")


@rules(r"(?<=\d[点點时時])0?([1-9])(?=分)")
def _first_minutes(match: Match) -> str:
    return f"零{digits(match[1])}"


@rules(r"(?=[\d-]{3})\d{1,30}(?:-\d{1,9}){0,4}(?![\d%]|[.,]\d)")
def _code(match: Match) -> str | None:
    is_counted = before(match, _MEASURES)
    if after(match, _CODE_CONTEXT) and (len(match[0]) > 4 or not is_counted):
        return _groups(match[0], "一")
    is_dialled = after(match, _PHONE_CONTEXT) or before(match, " ?(?:室|房|号房|[热熱][线線])")
    is_short = len(match[0]) < 7 and not match[0].endswith("00")
    return _groups(match[0], "幺") if is_dialled and is_short and not is_counted else None


@rules(PHONE, r"1[3-9]\d{9}(?!\d| ?[元人个])", r"(?<=[话話打线線是])\d{7,8}(?<!000)(?![\d.元人个])")
def _phone(match: Match) -> str:
    number = re.sub(r"^(\d{3})(\d{4})(\d{4})$", r"\1 \2 \3", match[0])
    return "加" * number.startswith("+") + _groups(number, "幺")


@rules(r"(\b[vV])?(\d{1,4}(?:\.\d{1,5}){1,5})(?!\d)")
def _version(match: Match) -> str | None:
    parts = match[2].split(".")
    is_named = after(match, r"(?:版本号?[是为為]?|python|ios|macos|android|ubuntu) ?")
    if len(parts) == 2 and not (match[1] or is_named):
        return None
    said = (digits(part) if len(parts) == 4 or is_code(part) else cardinal(part) for part in parts)
    return "V" * bool(match[1]) + "点".join(said)


@rules(
    rf"(?P<sign>{SIGN})(?P<currency>{any_of(CURRENCIES)}) ?(?P<number>{NUMBER}){_UPTO}"
    r"(?P<scale>[百千]?[万萬]?[亿億]?)(?:[美欧歐]?元)?"
)
def _money(match: Match) -> str:
    amount = re.sub("点零+$|(?<=点.)零$", "", _range(match, count))
    return SIGNS.get(match["sign"], "") + amount + match["scale"] + CURRENCIES[match["currency"]]


@rules(rf"(?P<sign>{SIGN})(?P<number>{NUMBER}){_UPTO} ?(?P<per>[%‰])")
def _percent(match: Match) -> str:
    amount = _range(match).replace("两", "二")
    per = "百分之" if match["per"] == "%" else "千分之"
    return SIGNS.get(match["sign"], "") + per + ("百" if amount == "一百" else amount)


@rules(r"(\d{1,4}(?:\.\d\d?)?)/(\d{1,4})(?!\d|[/.]\d)")
def _slashed(match: Match) -> str | None:
    top, bottom = match.groups()
    is_dated = after(match, rf"(?:日期|[时時][间間]|截止|[于於至]){_FILLER}|\d/\d\d? ?[-–~到] ?")
    is_dated |= before(match, r" ?[-–~至] ?\d\d?/\d|[日号號]") or top[0] == "0"
    if is_dated and top.isdigit() and is_date(top, bottom) and not before(match, "的"):
        return f"{cardinal(top)}月{cardinal(bottom)}" + "日" * (not before(match, "[日号號]"))
    if after(match, "第"):
        return f"{cardinal(top)}，共{cardinal(bottom)}"
    if after(match, f"[评評得打]分{_FILLER}") or "." in top:
        return f"{cardinal(top)}，满分{cardinal(bottom)}"
    if int(top) < int(bottom):
        return f"{cardinal(bottom)}分之{cardinal(top)}"
    return None if before(match, _EQUALS) else f"{cardinal(top)}，{cardinal(bottom)}"


@rules(r"(?<=[A-Za-z])-?(\d{1,40})(?!\.?\d)")
def _in_a_name(match: Match) -> str:
    return cardinal(match[1]) if len(match[1]) < 3 and match[1][0] != "0" else digits(match[1])


@rules(rf"(?P<number>{SIGN}{NUMBER}){_UPTO}{_UNIT}")
def _number(match: Match) -> str:
    unit, per = match["unit"] or "", match["per"]
    if unit in ("°C", "°F") or before(match, " ?(?:度|[摄攝]氏)"):
        said = _range(match, count).replace("负", "零下") + UNITS.get(unit, "")
        return said.removeprefix("零下") if after(match, "零下") else said
    if unit:
        return _range(match, count) + UNITS[unit] + (f"每{UNITS[per]}" if per else "")
    if after(match, "第 ?"):
        return _range(match).replace("两", "二")
    # A leading zero does not make a code of a date or a time, as in 05月.
    if is_code(match[0]) and not before(match, "[月日点點时時分秒]|[号號](?!码)"):
        return digits(match[0])
    return _range(match, count if before(match, _MEASURES) else cardinal)


@rules(rf"(?<=\d)(?![²³](?![⁰-⁹²³¹])){SUPERSCRIPTS}")
def _power(match: Match) -> str:
    return f"的{cardinal(plain_exponent(match[0]))}次方"


rules.include(abbreviations.rules)
rules.words(
    {
        r"(?<=\d)[:：](?=\d)": "比",
        r"(?<=\d)[xX](?= ?\d)|(?<=\d )[xX](?= \d)|×": "乘",
        r"(?<=\d) ?/(?= ?\d)|÷": "除以",
        r"(?<= )\*(?= )": "乘",
        r"\*(?=[号號键鍵])": "星",
        r"#(?=[号號键鍵])": "井",
        "/m²": "每平方米",
        r"/(?=[天月年人次个個件斤晚秒]|小[时時]|公[斤里]|分[钟鐘]|平)": "每",
        r"(?<=\b[CF])#": "sharp",
        r"-{1,2}>|=>|={3,20}": "",
        r"<=|≤": "小于等于",
        r">=|≥": "大于等于",
        r"!=|≠": "不等于",
        r"<(?= ?-?\d)": "小于",
        r">(?= ?-?\d)": "大于",
        r"==?": "等于",
        r"\^2(?!\d)|²": "的平方",
        r"\^3(?!\d)|³": "的立方",
        r"\+": "加",
        "±": "正负",
        "≈": "约等于",
        "√": "根号",
        "&": "和",
        "@": "at",
        r"°C\b": "摄氏度",
        "°": "度",
    }
)
