"""Decides from a transcript whether it interrupts the agent, and whether it ends the turn.

The word lists are English and Mandarin. In other languages, any confident word interrupts and
punctuation alone tells the ending.
"""

import re
from dataclasses import dataclass
from typing import Literal

from ...stt.protocol import Transcript

Ending = Literal["finished", "unsure", "unfinished"]

# A sound shorter than this, whose transcript has less confidence than this, is a cough or a
# hum that was forced into words. Real lone words get a low confidence too, and missing a "stop"
# is the worse mistake, so those need less.
SHORT_SOUND_S = 0.8
DOUBTFUL_PHRASE, DOUBTFUL_WORD = -0.75, -1.4
# Smart Turn's probability that ends a turn. A question mark is evidence of its own. At 0.5 for
# statements, as many more unfinished phrases are cut off as finished ones end sooner.
STATEMENT_DONE, QUESTION_DONE = 0.7, 0.5


def _any_of(words: str) -> str:
    """Make a pattern of words. An underscore stands for a space inside a phrase."""
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


_HUMS = "m+ h+m+ m+h+u?m+ m[ou]m hum u+[hm]+ a+h+ a+ha+ o+h+ huh er+m? ahem (?:ha)+ 嗯+ 哦 噢 啊 呃"
_ASSENT = """yeah yea yep yup yes ya ok okay right alright all_right sure i_see got_it cool nice wow
    true good great exactly 对 對 好 是 的 行 没错 沒錯 明白了? 知道了 这样啊 這樣啊"""
_BACKCHANNEL = re.compile(rf"(?:(?>{_any_of(f'{_HUMS} {_ASSENT}')}(?![a-z])) ?)+")
_OBJECTIONS = "stop wait no hold pause sorry what why but wrong excuse actually quiet"
_STOP = re.compile(rf"\b{_any_of(_OBJECTIONS)}\b|[停等不别別]")
# No sentence ends on these.
_NEVER_LAST = re.compile(
    r"(?:^| )"
    + _any_of("""u+[hm]+ er+m? a an the and or but because if than my your our their its very
        i i'm i'd i'll i've we're they're it's there's let's whether although unless into""")
    + r"$|(?:那个|那個|就是|然后|然後|因为|因為|但是|还有|還有|如果|我想|我要|和|把|呃)$"
)
# Few sentences end on these, though "Where are you from?" does.
_SELDOM_LAST = re.compile(
    r"(?:^| )"
    + _any_of("""to of for with from about at in on by as that is are was were be has had will would
        can could should some any which when where how what who so
        actually get know find need want like have take make
        please_\\w+ (?:tell|send|give|show)_me""")
    + "$"
)


@dataclass(frozen=True)
class Interpretation:
    text: str
    interrupts: bool = False
    """Whether it should cancel a reply that it was spoken over."""
    ending: Ending = "unsure"


def interrupts(transcript: Transcript, voice_s: float, echo_of: str = "") -> bool:
    """Tell whether the words should cancel a reply, unless they are an echo of `echo_of`."""
    words = _plain(transcript.text)
    if not words or _BACKCHANNEL.fullmatch(words):
        return False
    if f" {words} " in f" {_plain(echo_of)} " and not _STOP.fullmatch(words):
        return False
    doubtful = DOUBTFUL_WORD if _STOP.search(words) or " " not in words else DOUBTFUL_PHRASE
    return voice_s >= SHORT_SOUND_S or transcript.confidence >= doubtful


def ending(text: str, sounds_done: float | None) -> Ending:
    """Judge how finished `text` is. `sounds_done` is Smart Turn's probability, if it is in use."""
    words, text = _plain(text), text.rstrip(" \"'”")
    if text.endswith(("...", "…", ",", "，", "、", "-", "—")) or _NEVER_LAST.search(words):
        return "unfinished"
    if _SELDOM_LAST.search(words) and " " in words:
        return "unsure"
    is_question = text.endswith(("?", "？", "吗", "嗎", "呢"))
    if sounds_done is not None:
        # Whisper seldom leaves a whole sentence without its mark, except in Chinese. Without this
        # check no finished phrase ends sooner, and 4 more of 144 unfinished ones are cut off.
        is_open = " " in words and text[-1].isascii() and text[-1].isalpha()
        done = not is_open and sounds_done > (QUESTION_DONE if is_question else STATEMENT_DONE)
    else:
        # Whisper puts a full stop on half a sentence too, so only these can be trusted.
        is_reply = _BACKCHANNEL.fullmatch(words) or words in ("no", "thanks", "thank you", "hello")
        done = is_question or bool(is_reply and not re.fullmatch(_any_of(_HUMS), words))
    return "finished" if done else "unsure"


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.lower().replace("’", "'")))
