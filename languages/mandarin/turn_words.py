"""The Mandarin words that matter for turn-taking."""

import re

from ..turn_words import HUMS, OKAY, TurnWords, holds, one_of, only

_ASSENT = f"{OKAY} yes 对 對 好 是 的 行 可以 没错 沒錯 没问题 沒問題"
_WAIT = "等+(?:一下|一等|会儿?|會兒?)? 稍等(?:一下)? [让讓]我(?:想|看)(?:想|看|一下)"
TURN_WORDS = TurnWords(
    backchannel=only(f"{HUMS} {_ASSENT} 明白了? 知道了 这样啊 這樣啊"),
    assent=holds(f"{_ASSENT} 嗯"),
    objection=holds("停 等 不 别 別 stop wait no"),
    asks_for_floor=re.compile(rf"^(?:[嗯呃啊你先请請] ?)*(?:(?>{one_of(_WAIT)})[啊吧哈我]? ?)+$"),
    digit=re.compile(r"[\d零幺一二三四五六七八九]"),
)
