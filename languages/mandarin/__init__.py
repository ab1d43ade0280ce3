"""Mandarin, in simplified or traditional characters."""

from ..language import Language, Notes
from ..reading.reader import Reader
from ..scripts import has_han, is_much_han
from .turn_words import TURN_WORDS


def _load_reader() -> Reader:
    from .reader import READER  # It imports cn2an, which is slow.

    return READER


MANDARIN = Language(
    code="zh",
    name="Mandarin",
    voices=("kokoro:zf_xiaoxiao",),
    load_reader=_load_reader,
    sample="你好，欢迎 来电，请问 有 什么 事？",
    turn_words=TURN_WORDS,
    apology="抱歉，出了点问题，请再试一次。",
    wait_notice="请稍等。",
    instructions=(
        "你是一个友好的语音助手。你的回答会被朗读出来，所以请用普通话、用一两句简短的话回答。"
    ),
    notes=Notes(
        call_begins="（通话开始。）",
        go_on="（请继续：如果还没有回答对方就先回答，不要重复。）",
        interrupted="（回答前被打断。）",
        new_call="上一次通话已结束，新的通话开始。",
        silence="对方已经沉默了一会儿。请主动说一句简短的话。",
    ),
    # A small share is enough, since its voices read English too.
    prevails_in=is_much_han,
    appears_in=has_han,
)
