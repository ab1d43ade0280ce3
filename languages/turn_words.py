"""Defines the words that matter for turn-taking, and the helpers that list them.

A pattern is matched against `plain` text, which is in lower case and has no punctuation, unless
its description says that it takes the text as written.
"""

import re
from re import Pattern
from typing import NamedTuple

LAST_CHARS = 300  # Only the end of a long turn matters.
_NOTHING = re.compile("(?!)")


def plain(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.lower().replace("’", "'")))


def end_of(text: str) -> str:
    """Return the end of a turn as it was written, without a closing quote."""
    return text[-LAST_CHARS:].rstrip(" \"'”")


def one_of(words: str) -> str:
    """Join patterns of words, longest first. An underscore stands for a space in a phrase."""
    longest_first = sorted(words.split(), key=len, reverse=True)
    return "(?:" + "|".join(word.replace("_", " ") for word in longest_first) + ")"


def only(words: str) -> Pattern[str]:
    """Match a text that has nothing but these words."""
    return re.compile(rf"^(?:(?>{one_of(words)}(?![a-z])) ?)+$")


def holds(words: str) -> Pattern[str]:
    return re.compile(rf"(?<![a-z']){one_of(words)}(?![a-z'])")


def ends_in(words: str) -> Pattern[str]:
    return re.compile(rf"(?<![a-z']){one_of(words)}$")


HUMS = "m+ h+m+ m+h+u?m+ m[ou]m hum u+[hm]+ a+h+ a+ha+ o+h+ huh er+m? ahem (?:ha)+ 嗯+ 哦 噢 啊 呃"
OKAY = "ok okay yeah uh_huh u?m+_h+u?m+ m+hm+"


class TurnWords(NamedTuple):
    """One language's words. The defaults hold what callers say in almost any language."""

    backchannel: Pattern[str] = only(f"{HUMS} {OKAY}")
    assent: Pattern[str] = holds(OKAY)
    """These make a backchannel an answer, if the agent has asked something."""
    okay: Pattern[str] = only("ok okay")
    objection: Pattern[str] = _NOTHING
    whole_reply: Pattern[str] = only(OKAY)
    """A text of these alone is a whole turn."""
    sign_off: Pattern[str] = _NOTHING
    """A turn ends on these."""
    asks_for_floor: Pattern[str] = _NOTHING
    preface: Pattern[str] = _NOTHING
    """A text of these alone usually leads up to something."""
    introduction: Pattern[str] = _NOTHING
    """Callers who give their name go on to their business, unless they were asked for a `name`."""
    name: Pattern[str] = _NOTHING
    never_last: Pattern[str] = ends_in("u+h+m* 呃")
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
    phone: Pattern[str] = re.compile("phone|电话|電話|手机|手機")
    """These name a phone number, which is whole once it has enough digits."""
    last_letter: Pattern[str] = re.compile(r"(?<![^\s.-])[A-HJ-Z]\W*$")
    """The text as written ends in a spelled letter, as "Option A" does and "So do I" does not."""
    whole_question: Pattern[str] = re.compile(r" I\?\Z")
    """The text as written is whole although its last word is `never_last`, as in "May I?"."""
    letter_words: tuple[str, ...] = ("I", "A")
    """One of these capitals alone in a sentence is a word, and does not begin a spelling."""
