"""Defines the few kinds of words that turn-taking is told of, and the helpers that list them.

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
    objection: Pattern[str] = _NOTHING
    courtesy: Pattern[str] = _NOTHING
    """These add nothing to an objection."""
    asks_for_floor: Pattern[str] = _NOTHING
    hesitation: Pattern[str] = ends_in("u+h+m* e+h+m* ä+h+m* euh 呃")
    digit: Pattern[str] = re.compile(r"\d")
    last_letter: Pattern[str] = re.compile(r"(?<![^\s.-])[A-HJ-Z]\W*$")
    """The text as written ends in a spelled letter, as "Option A" does and "So do I" does not."""
    letter_words: tuple[str, ...] = ("I", "A")
    """One of these capitals alone in a sentence is a word, and does not begin a spelling."""
