"""How Mandarin reads numbers that name something: phones, codes, scores, versions and names."""

import re

from ..reading.patterns import PHONE, is_code
from ..reading.rules import Match, Rules, after, before
from .context import AMOUNT_LEAD, COUNTED, FILLER, MEASURES, SCORE_FOLLOWS, SCORE_LEAD
from .numbers import cardinal, digits

_CODE_CONTEXT = f"(?:[码碼]|[编編账賬帐帳单單卡学學工证證型尾][号號]|邮编|郵編|ID){FILLER}"
_PHONE_CONTEXT = (
    f"(?:电话|電話|手[机機]号?|[热熱][线線]|[拨撥]打|致[电電]|客服|联系|聯繫|分[机機]号?|[转轉]|房[间間]号?|QQ)"
    rf"{FILLER}(?:\d{{3,12}}(?:或者?|、))*"
)
_HOTLINE = r"11[0249]|12[02]|999|911|12[13]\d\d|100(?:00|10|86)|95[35]\d\d|96110"
_HOTLINE_LEAD = (
    r"(?:[打拨撥叫呼找报報]|[报報火]警|急救|消防|投[诉訴])[了过過个個给給的通是:： ]{0,3}"
)
_HOTLINE_LEAD += r"(?:\d{3,5}(?:或者?|、|和|/))*|[电電][话話]给"
_HOTLINE_FOLLOWS = (
    " ?(?:[报報火交民]警|警察|急救|救[护護]|消防|[热熱][线線]|打?[个個]?[电電][话話]|指[挥揮]|接警"
    "|求助|客服|投[诉訴])"
)

# These are names unless they count something. Other numbers need one of the words below.
_NAMES = "985|211|996|618|520|1314|360|404"
_NAME_LEAD = "(?:波音|空客|[骁驍][龙龍]|麒麟|保[时時]捷|奇虎|航班|[报報][错錯]|[错錯][误誤]|HTTP) ?"
_NAME_FOLLOWS = (
    " ?(?:大[学學促楼樓厦廈]|[高院名学學]校|工程|[医醫]院|[毕畢][业業]|[硕碩博]士|本科|工作制"
    "|晚[会會]|事件|[错錯][误誤]|[页頁]面|[邮郵]箱|[国國省]道|路?公交|路[车車]|部[队隊]|[胶膠]水"
    "|不[锈鏽][钢鋼]|[艺藝][术術][区區]|[购購]物[节節]|年中|[浏瀏][览覽]器|安全|[杀殺]毒|客[机機]"
    "|航班|便利店|[计計][划劃]|[纯純]?[银銀](?![行子]))"
)

_MATCH_LEAD = (
    r"(?:[半全首][场場]|[双雙]方|[主客两兩][队隊]|比[赛賽]|[决決][赛賽]|[首末决決][局盘盤])\D{0,8}"
)
_SUM_FOLLOWS = r" ?(?:[=+×÷*]|等[于於]|是多少|得|的差)"

rules = Rules()


def _groups(text: str, one: str) -> str:
    return "，".join(digits(group, one) for group in re.findall(r"\d+", text))


@rules(r"(?<=[图圖表式例])(\d\d?)-(\d\d?)(?![\d.])")
def _figure(match: Match) -> str | None:
    is_range = before(match, COUNTED) and not before(match, "所示")
    return None if is_range else f"{cardinal(match[1])}杠{cardinal(match[2])}"


@rules(r"\d{1,3}(?:[-:：]\d{1,3}){1,2}(?!\d)")
def _score(match: Match) -> str | None:
    numbers = re.findall(r"\d+", match[0])
    is_score = after(match, SCORE_LEAD) or before(match, SCORE_FOLLOWS)
    is_pair = re.fullmatch(r"(?:0|[1-9]\d*)-(?:0|[1-9]\d*)", match[0])
    if is_pair and not before(match, rf"{COUNTED}|{_SUM_FOLLOWS}|[-.]\d|[号號月日楼樓室时時级級]"):
        # A range rises, so a pair that does not is a score.
        is_level_or_falls = int(numbers[0]) >= int(numbers[1])
        is_score |= is_level_or_falls and not after(match, r"[=+×÷*] ?|[计計]算|第")
        is_score |= after(match, _MATCH_LEAD)
    is_ratio = is_score or "-" not in match[0]
    return "比".join(map(cardinal, numbers)) if is_ratio else None


@rules(rf"(?:{_HOTLINE})(?![\d%]|[-.,]\d)")
def _hotline(match: Match) -> str | None:
    is_dialled = after(match, _HOTLINE_LEAD) or (len(match[0]) == 5 and match[0] != "10000")
    is_dialled &= not before(match, rf"{COUNTED}|{_SUM_FOLLOWS}") and not after(
        match, "[共约約]|等于"
    )
    is_dialled &= match[0] != "12345" or after(match, _HOTLINE_LEAD)
    return digits(match[0], "幺") if is_dialled or before(match, _HOTLINE_FOLLOWS) else None


@rules(r"(?:985|211)/(?:985|211)(?!\d)", rf"(?:({_NAMES})|\d\d\d(?<!00))(?![\d%]|[-~.,/]\d)")
def _name(match: Match) -> str | None:
    is_amount = before(match, rf"{COUNTED}|{_SUM_FOLLOWS}")
    is_known = "/" in match[0] or (match[1] and not after(match, AMOUNT_LEAD))
    is_name = before(match, _NAME_FOLLOWS) or (
        not is_amount and (is_known or after(match, _NAME_LEAD))
    )
    return _groups(match[0], "一" if match[0] == "1314" else "幺") if is_name else None


@rules(r"58(?=同城)|84(?=消毒)|51(?=假期|[劳勞][动動]|[长長]假)|61(?=[儿兒]童)|38(?=[妇婦]女)")
def _short_name(match: Match) -> str:
    return digits(match[0])


@rules(r"(?<![A-Za-z]{2})(?<=[A-GI-MO-Xbcop])2(?=[A-Zbcop](?![A-Za-z]))", r"2(?=[BCG]端)")
def _to(_: Match) -> str:
    """Read the 2 of B2C and O2O, which is the English word."""
    return "to"


@rules(r"(?=[\d-]{3})\d{1,30}(?:-\d{1,9}){0,4}(?![\d%]|[.,]\d)")
def _code(match: Match) -> str | None:
    is_counted = before(match, MEASURES)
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
