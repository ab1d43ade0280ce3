"""The words that matter for turn-taking, in each language that has lists.

The patterns are matched against `plain` text, which is in lower case and has no punctuation.
"""

import re
from re import Pattern
from typing import NamedTuple

_NOTHING = re.compile("(?!)")


def plain(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.lower().replace("’", "'")))


def _any_of(words: str) -> str:
    """Join patterns of words, longest first. An underscore stands for a space in a phrase."""
    longest_first = sorted(words.split(), key=len, reverse=True)
    return "(?:" + "|".join(word.replace("_", " ") for word in longest_first) + ")"


def _only(words: str) -> Pattern[str]:
    """Match a text that has nothing but these words."""
    return re.compile(rf"^(?:(?>{_any_of(words)}(?![a-z])) ?)+$")


def _holds(words: str) -> Pattern[str]:
    return re.compile(rf"(?<![a-z']){_any_of(words)}(?![a-z'])")


def _ends_in(words: str) -> Pattern[str]:
    return re.compile(rf"(?<![a-z']){_any_of(words)}$")


_HUMS = "m+ h+m+ m+h+u?m+ m[ou]m hum u+[hm]+ a+h+ a+ha+ o+h+ huh er+m? ahem (?:ha)+ 嗯+ 哦 噢 啊 呃"
_OKAY = "ok okay yeah uh_huh u?m+_h+u?m+ m+hm+"


class WordLists(NamedTuple):
    """One language's words. The defaults are for a language that has no lists."""

    backchannel: Pattern[str] = _only(f"{_HUMS} {_OKAY}")
    assent: Pattern[str] = _holds(_OKAY)
    """These make a backchannel an answer, if the agent has asked something."""
    okay: Pattern[str] = _only("ok okay")
    objection: Pattern[str] = _NOTHING
    whole_reply: Pattern[str] = _only(_OKAY)
    """A text of these alone is a whole turn."""
    sign_off: Pattern[str] = _NOTHING
    """A turn ends on these."""
    asks_for_floor: Pattern[str] = _NOTHING
    preface: Pattern[str] = _NOTHING
    """A text of these alone usually leads up to something."""
    introduction: Pattern[str] = _NOTHING
    """Callers who give their name go on to their business, unless they were asked for a `name`."""
    name: Pattern[str] = _NOTHING
    never_last: Pattern[str] = _ends_in("u+h+m* 呃")
    seldom_last: Pattern[str] = _NOTHING
    question_end: Pattern[str] = _NOTHING
    request: Pattern[str] = _NOTHING
    """These ask for something, even with no question mark."""
    open_question: Pattern[str] = _NOTHING
    """These ask for more than a yes or a no."""
    invitation: Pattern[str] = _NOTHING
    """These ask for the caller's business, which a word or two seldom gives."""
    dictation: Pattern[str] = _NOTHING
    """These name something that is said in groups, such as a phone number."""
    digit: Pattern[str] = re.compile(r"\d")


_ENGLISH_ASSENT = f"{_OKAY} yea yep yup yes ya right alright all_right sure exactly good great"
_WAIT = "wait hold_on hang_on hold_up (?:just_)?(?:a|one|1)_(?:sec|second|moment|minute)"
_WAIT += " let_me_(?:think|see|check|look) let's_see"
_WH = "what(?:'s)? which where(?:'s)? when who(?:'s)? how why"
ENGLISH = WordLists(
    backchannel=_only(f"{_HUMS} {_ENGLISH_ASSENT} i_see got_it cool nice wow true thanks"),
    assent=_holds(_ENGLISH_ASSENT),
    okay=_only("ok okay alright all_right"),
    objection=_holds("stop wait no hold pause sorry what why but wrong excuse actually quiet"),
    whole_reply=_only(
        f"""{_ENGLISH_ASSENT} no stop thanks thank_you bye goodbye you_too
        (?:yes|yeah)_(?:i|it|we|they|he|she)_(?:is|are|was|can|will|would|have|has)"""
    ),
    sign_off=_ends_in(
        r"""thanks thank_you(?:_very_much|_so_much)? bye goodbye you_too have_a_\w+_(?:day|night)
        that(?:'s|_is|_was|'ll_be|_will_be)_(?:all|it|everything)(?:_for_today|_for_now)?"""
    ),
    asks_for_floor=re.compile(
        f"(?=.*{_holds(_WAIT).pattern})"
        + _only(f"{_HUMS} {_WAIT} {_OKAY} yes no sorry please just give_me").pattern
    ),
    preface=_only(f"{_HUMS} hi hello hey so well actually sorry i'm_sorry excuse_me okay_so"),
    introduction=re.compile(r"\b(?:my name is|my name's|(?:hi|hello) this is)(?: \w+){1,2}$"),
    name=_holds("name who(?:'s)?"),
    never_last=_ends_in(
        """u+[hm]+ er+m? a an the and or but because if than my your our their its very i i'm i'd
        i'll i've we're they're it's there's that's let's whether although unless into"""
    ),
    seldom_last=_ends_in(
        r"""to of for with from about at in on by as that is are was were be has had will would
        can could should some any which when where how what who so actually
        get know find need want like have take make please_\w+ (?:tell|send|give|show)_me"""
    ),
    request=_holds(
        f"""{_WH} (?:can|could|would|will|do|did|are|is|shall|may)_(?:you|i|we|there)
        anything_else (?:tell|give)_me spell please_(?:say|repeat|read)"""
    ),
    open_question=re.compile(
        _holds(f"{_WH} (?:tell|give)_me repeat spell").pattern + "(?! about| are you)"
    ),
    invitation=_holds("(?:can|may)_i_(?:help|assist|do_for)"),
    dictation=_holds(
        "numbers?(?!_of) digits code zip postcode pin address you_live e_?mail spell(?:ed|ing|t)?"
    ),
    digit=re.compile(r"\d|\b(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double)\b"),
)

_MANDARIN_ASSENT = f"{_OKAY} yes 对 對 好 是 的 行 可以 没错 沒錯 没问题 沒問題"
_MANDARIN_WAIT = "等+(?:一下|一等|会儿?|會兒?)? 稍等(?:一下)? [让讓]我(?:想|看)(?:想|看|一下)"
MANDARIN = WordLists(
    backchannel=_only(f"{_HUMS} {_MANDARIN_ASSENT} 明白了? 知道了 这样啊 這樣啊"),
    assent=_holds(f"{_MANDARIN_ASSENT} 嗯"),
    objection=_holds("停 等 不 别 別 stop wait no"),
    whole_reply=_only(f"{_MANDARIN_ASSENT} 不 不用 不要 停 谢谢 謝謝 再见 再見"),
    sign_off=_ends_in("谢谢你? 謝謝你? 再见 再見 拜拜 就[这這][些样樣]"),
    asks_for_floor=re.compile(
        rf"^(?:[嗯呃啊你先请請] ?)*(?:(?>{_any_of(_MANDARIN_WAIT)})[啊吧哈我]? ?)+$"
    ),
    preface=_only(f"{_HUMS} 请问 請問 不好意思 其实 其實"),
    never_last=_ends_in(
        "那[个個] 就是 然[后後] 因[为為] 但是 [还還]有 如果 我想 我要 (?<![暖温溫总總])和 把 呃"
    ),
    seldom_last=_ends_in(
        "(?<![现現不还還都])在 [给給] 跟 [从從] 被 比 或者 所以 而且 可是 [关關][于於]"
    ),
    question_end=_ends_in("吗 嗎 呢"),
    request=_holds("吗 嗎 请问 請問 告诉我 告訴我 请说 請說"),
    open_question=_holds("什么 什麼 哪 多少 几 幾 谁 誰 怎么 怎麼 告诉我 告訴我"),
    dictation=_holds(
        "号码 號碼 电话 電話 手[机機] 卡[号號] [验驗][证證][码碼] [邮郵][编編箱] 地址"
    ),
    digit=re.compile(r"[\d零幺一二三四五六七八九]"),
)

_LISTS = {"en": ENGLISH, "zh": MANDARIN}


def lists_of(language: str) -> WordLists:
    return _LISTS.get(language) or WordLists()
