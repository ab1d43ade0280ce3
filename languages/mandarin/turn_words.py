"""The Mandarin words that matter for turn-taking."""

import re

from ..turn_words import HUMS, OKAY, TurnWords, ends_in, holds, one_of, only

_ASSENT = f"{OKAY} yes 对 對 好 是 的 行 可以 没错 沒錯 没问题 沒問題"
_WAIT = "等+(?:一下|一等|会儿?|會兒?)? 稍等(?:一下)? [让讓]我(?:想|看)(?:想|看|一下)"
TURN_WORDS = TurnWords(
    backchannel=only(f"{HUMS} {_ASSENT} 明白了? 知道了 这样啊 這樣啊"),
    assent=holds(f"{_ASSENT} 嗯"),
    objection=holds("停 等 不 别 別 stop wait no"),
    whole_reply=only(f"{_ASSENT} 不 不用 不要 停 谢谢 謝謝 再见 再見"),
    sign_off=ends_in("谢谢你? 謝謝你? 再见 再見 拜拜 就[这這][些样樣]"),
    asks_for_floor=re.compile(rf"^(?:[嗯呃啊你先请請] ?)*(?:(?>{one_of(_WAIT)})[啊吧哈我]? ?)+$"),
    preface=only(f"{HUMS} 请问 請問 不好意思 其实 其實"),
    never_last=ends_in(
        "那[个個] 就是 然[后後] 因[为為] 但是 [还還]有 如果 我想 我要 (?<![暖温溫总總])和 把 呃"
    ),
    seldom_last=ends_in(
        "(?<![现現不还還都])在 [给給] 跟 [从從] 被 比 或者 所以 而且 可是 [关關][于於]"
    ),
    question_end=ends_in("吗 嗎 呢"),
    request=holds("吗 嗎 请问 請問 告诉我 告訴我 请说 請說"),
    open_question=holds("什么 什麼 哪 多少 几 幾 谁 誰 怎么 怎麼 告诉我 告訴我"),
    dictation=holds("号码 號碼 电话 電話 手[机機] 卡[号號] [验驗][证證][码碼] [邮郵][编編箱] 地址"),
    digit=re.compile(r"[\d零幺一二三四五六七八九]"),
)
