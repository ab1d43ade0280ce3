"""Collects all Mandarin rules, and adds those for amounts and symbols."""

import re
from collections.abc import Callable

from ..english import abbreviations
from ..reading.patterns import NUMBER, SIGN, SUPERSCRIPTS, is_code, plain_exponent
from ..reading.rules import Match, Rules, after, any_of, before
from ..reading.units import MANDARIN_CURRENCIES as CURRENCIES
from ..reading.units import MANDARIN_UNITS as UNITS
from ..scripts import HAN
from . import dates, labels
from .context import FILLER, MEASURES
from .numbers import SIGN_NAMES, SIGNS, cardinal, count, digits

_NAMED_UNIT = rf"(?P<unit>{any_of(UNITS)})(?![\w²³])(?:/(?P<per>{any_of(UNITS)})(?![\w²³]))?"
_UNIT = f"(?: ?{_NAMED_UNIT})?"
_EQUALS = r"[\d.+×÷ ]{0,12}(?:=|等[于於])"
_UPTO = rf"(?: ?[-–—~] ?(?P<upto>-?{NUMBER})(?!\d|[:：]\d|{_EQUALS}))?"

# Beside these, a W is a watt. Otherwise it is the 万 of chat and job adverts.
_POWER = "功[率耗]|[快闪閃]充|充[电電]|[电電][源机機]|[灯燈]"
_POWER += "|[输輸][出入]|[额額]定|瓦|音[箱响響]|[无無有][线線]"
_SUM_LEAD = r"(?:[薪资資价價款金费費入算万萬粉丝絲量赞讚赚賺花卖賣存亏虧投]|首付)\D{0,6}"
_SUM_FOLLOWS = r"\+|[多元块塊人粉字]|播放|[点點][赞讚]|存款|年薪|用[户戶]|公里|[预預]算"

rules = Rules()
rules.addresses(SIGN_NAMES, digits)


def _unit(match: Match) -> str:
    return "每".join(UNITS[name] for name in (match["unit"], match["per"]) if name)


def _range(match: Match, say: Callable[[str], str] = cardinal) -> str:
    first, upto = match["number"], match["upto"]
    return f"{say(first)}到{say(upto)}" if upto else say(first)


@rules(r"[-–—~→] ?(?=[-¥$]?\d|[上下]午|晚上|周|週|星期|次日)")
def _between(match: Match) -> str | None:
    """Read a range. This rule comes first, so the dash in 10元-20元 is not taken for a sign."""
    if match[0][0] in "-–" and before(match, rf"\d{_EQUALS}") and after(match, r"\w ?"):
        return "减"
    ending = "[%年月日号號点點时時分元块塊岁歲度万萬亿億千天米个個人斤]|小[时時]|分[钟鐘]|公里"
    ending += "|[万萬]元|°?[a-z]{1,3}"
    is_range = after(match, rf"\d ?(?:{ending})? ?|(?:周|週|星期)[一二三四五六日]")
    return "到" if is_range else "约" if match[0] == "~" and not after(match, f"[{HAN}]") else None


rules.include(dates.rules, labels.rules)


@rules(rf"(?P<number>{NUMBER}){_UPTO}(?P<w>[wW])(?P<rest>\d?)(?![A-Za-z\d])")
def _ten_thousands(match: Match) -> str | None:
    is_power = after(match, rf"(?:{_POWER})[^，。]{{0,8}}") or before(match, f"的?(?:{_POWER}|LED)")
    is_sum = after(match, _SUM_LEAD) or before(match, _SUM_FOLLOWS)
    if is_power or not (is_sum or match["w"] == "w"):
        return None if match["rest"] else _range(match, count) + "瓦"
    return _range(match, count) + "万" + digits(match["rest"])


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


@rules(rf"(\d{{1,4}}(?:\.\d\d?)?)/(\d{{1,4}})(?!\d|[/.]\d){_UNIT}")
def _slashed(match: Match) -> str | None:
    top, bottom, unit = match[1], match[2], _unit(match)
    is_pressure = (
        after(match, r"血[压壓][^，。]{0,12}") or before(match, " ?毫米汞柱") or "汞" in unit
    )
    is_pressure |= 90 <= float(top) <= 220 and 50 <= int(bottom) < min(float(top), 130)
    is_pressure &= not before(match, _EQUALS)
    if is_pressure or match[0] in ("24/7", "7/24"):
        return f"{cardinal(top)}，{cardinal(bottom)}{unit}"
    if after(match, "第"):
        return f"{cardinal(top)}，共{cardinal(bottom)}"
    if after(match, f"[评評得打]分{FILLER}") or "." in top:
        return f"{cardinal(top)}，满分{cardinal(bottom)}"
    is_division = int(top) >= int(bottom) and before(match, _EQUALS)
    return None if is_division else f"{cardinal(bottom)}分之{cardinal(top)}{unit}"


@rules(r"(?<=[A-Za-z])-?(\d{1,40})(?!\.?\d)")
def _in_a_name(match: Match) -> str:
    return cardinal(match[1]) if len(match[1]) < 3 and match[1][0] != "0" else digits(match[1])


@rules(rf"(?P<number>{SIGN}{NUMBER}){_UPTO}{_UNIT}")
def _number(match: Match) -> str:
    unit = match["unit"] or ""
    if unit in ("°C", "°F") or before(match, " ?(?:度|[摄攝]氏)"):
        said = _range(match, count).replace("负", "零下") + UNITS.get(unit, "")
        return said.removeprefix("零下") if after(match, "零下") else said
    if unit:
        return _range(match, count) + _unit(match)
    if after(match, "第 ?"):
        return _range(match).replace("两", "二")
    # A leading zero does not make a code of a date or a time, as in 05月.
    if is_code(match[0]) and not before(match, "[月日点點时時分秒]|[号號](?!码)"):
        return digits(match[0])
    return _range(match, count if before(match, rf"(?:[到至或、]\d\d?)?{MEASURES}") else cardinal)


@rules(
    rf"(?<=\d)(?![²³](?![⁰-⁹²³¹]))({SUPERSCRIPTS})",
    r"\^ ?(?![23](?!\.?\d))([-+]?\d{1,9}(?:\.\d{1,9})?|-?[A-Za-z]\b)",
    r"\^\(([-+/\w]{1,12})\)",
)
def _power(match: Match) -> str:
    exponent = re.sub(r"(\d+)/(\d+)", r"\2分之\1", plain_exponent(match[1]))
    exponent = re.sub(r"\d+(?:\.\d+)?", lambda number: cardinal(number[0]), exponent)
    exponent = re.sub("^-", "负", exponent).replace("-", "减").replace("+", "加")
    return f"的{exponent}次方"


@rules(rf"/{_NAMED_UNIT}", rf"\b(?=\w{{1,4}}[/²³]|mmHg|mmol){_NAMED_UNIT}(?!/)")
def _unit_alone(match: Match) -> str | None:
    """Read a unit that follows no number, as in 次/min or 单位是mmHg."""
    if match[0][0] != "/":
        return _unit(match) if len(match[0]) > 2 else None
    return "每" + _unit(match) if after(match, rf"[\d²³⁰-⁹{HAN}]") else None


@rules(r"[*#][*#\d]{1,40}")
def _keys(match: Match) -> str | None:
    keys = (digits(key, "幺") or SIGN_NAMES[key] for key in match[0])
    return "".join(keys) if "*" in match[0] or match[0][-1] == "#" else None


@rules(rf"/(?=[{HAN}])")
def _per(match: Match) -> str | None:
    is_rate = after(match, rf"\d ?(?:[{HAN}]{{1,3}}|[a-z%]{{1,4}})?") and before(match, MEASURES)
    return (
        "每"
        if is_rate or before(match, "[天月年人次个個件斤晚秒]|小[时時]|公[斤里]|分[钟鐘]|平")
        else None
    )


rules.include(abbreviations.rules)
rules.words(
    {
        r"(?<=\d)[:：](?=\d)": "比",
        r"(?<=\d)[xX](?= ?\d)|(?<=\d )[xX](?= \d)|×": "乘",
        r"(?:(?<=[\d)）])|(?<=[\d)] )|(?<=\b[a-z]))/(?= ?(?:[\d(]|[a-z]\b))|÷": "除以",
        r"(?<= )\*(?= )": "乘",
        r"\*(?=[号號键鍵])|(?<=按)\*": "星",
        r"#(?=[号號键鍵])|(?<=按)#": "井",
        r"\\": "反斜杠",
        r"(?<=\b[CF])#": "sharp",
        r"-{1,2}>|=>|={3,20}": "",
        r"<=|≤": "小于等于",
        r">=|≥": "大于等于",
        r"!=|≠": "不等于",
        r"<(?= ?-?\d)|(?:(?<=\w)|(?<=\w ))<(?= ?[A-Za-z]\b)": "小于",
        r">(?= ?-?\d)|(?:(?<=\w)|(?<=\w ))>(?= ?[A-Za-z]\b)": "大于",
        r"==?": "等于",
        r"\^ ?2(?!\d)|²": "的平方",
        r"\^ ?3(?!\d)|³": "的立方",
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
