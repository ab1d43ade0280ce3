"""Names what a turn's words, and the agent's before them, show of whether more will follow.

A cue has no meaning of its own here. `training/fit.py` gives each a weight, for each language.
"""

import bisect
import re

from ...languages.scripts import HAN
from ...languages.turn_words import TurnWords, end_of, plain

AGENT_WORDS = 12  # The agent's question is among this many of its last words.
# A PIN, a zip code, a phone number and a card end at different counts.
_DIGITS = (3, 4, 5, 9, 11, 15)
_LENGTHS = (1, 2, 3, 5, 8, 12, 18)
_WORD = re.compile(rf"[{HAN}]|\d+|[^\s\d{HAN}]+")
_MARKS = {"?": "?？", "!": "!！", ".": ".。", ",": ",，、:;…-—"}


def all_cues(text: str, agent_text: str, lists: TurnWords) -> list[str]:
    return [*cues_of_form(text, agent_text, lists), *_cues_of_words(text, agent_text, lists)]


def cues_of_form(text: str, agent_text: str, lists: TurnWords) -> list[str]:
    """Return the cues that every language has."""
    text = end_of(text)
    asked = "asked" if re.search("[?？]", agent_text[-100:]) else "told" if agent_text else "first"
    length, shape = bisect.bisect_left(_LENGTHS, len(_words(text))), _shape(text, lists)
    cues = ["any", f"mark {closing_mark(text)}", f"length {length}", f"shape {shape}"]
    return [*cues, f"{asked} {shape}", *["hum"] * bool(lists.hesitation.search(plain(text)))]


def _cues_of_words(text: str, agent_text: str, lists: TurnWords) -> list[str]:
    text = end_of(text)
    words, shape = ["^", *_words(text)], _shape(text, lists)
    if shape == "letter":
        words[-1] = "@"  # The "A" of "Option A" is no article.
    sentence = _words(re.split(r"[.?!。？！](?=\D)", text)[-1]) or words
    cues = [f"ends {' '.join(words[-count:])}" for count in range(1, min(len(words), 4) + 1)]
    cues += [f"ending {words[-1][-3:]}", f"before last {words[-2:][0]}"]
    cues += [f"third last {' '.join(words[-3:-1])}", f"fourth last {' '.join(words[-4:-2])}"]
    cues += [f"begins {' '.join(sentence[:count])}" for count in (1, 2)]
    cues += [f"begins {sentence[0]} {closing_mark(text)}", f"begins {sentence[0]} {shape}"]
    cues += [f"has {word}" for word in words[-8:-1]]
    before = _words(agent_text[-200:])[-AGENT_WORDS:]
    if shape.startswith("digits"):  # The caller may have said what the number is.
        before += words[-AGENT_WORDS:]
    cues += [f"after {word} {shape}" for word in before]
    return list(dict.fromkeys(cues))


def closing_mark(text: str) -> str:
    last = "…" if text.endswith("...") else text[-1:]
    return next((mark for mark, like in _MARKS.items() if last and last in like), "none")


def _words(text: str) -> list[str]:
    """Split text into words or Chinese characters. Of a number, only its length is kept."""
    found = _WORD.findall(plain(text))
    return ["#" * min(len(word), 6) if word.isdecimal() else word for word in found]


def _shape(text: str, lists: TurnWords) -> str:
    """Tell what kind of turn it is so far: a count of digits, a spelling, or few or many words."""
    if re.search(r"[$€£:%][\d,.]*\W*$", text):
        return "amount"
    if group := re.search(rf"(?:(?:{lists.digit.pattern}) ?)+$", plain(text)[-60:]):
        return f"digits {bisect.bisect_left(_DIGITS, len(lists.digit.findall(group[0])))}"
    if lists.last_letter.search(text):
        return "letter"
    return "few" if len(_words(text)) <= 3 else "many"
