"""Sets the silence that ends a turn, from all the evidence.

Each piece of evidence adds to the log-odds that the caller goes on. Long pauses are exponentially
rare, so the wait that runs the same risk in every case grows in step with those log-odds.
"""

import math
import re
from collections import deque
from dataclasses import dataclass
from typing import Literal

from ...languages.scripts import word_count
from ...languages.turn_words import TurnWords, plain
from .thresholds import MS

Eagerness = Literal["low", "medium", "high", "auto"]

# The wait at even odds, and what each unit of log-odds adds to it.
EVEN_WAIT, WAIT_PER_ODDS = 750 * MS, 260 * MS
MIN_WAIT, MAX_WAIT = 260 * MS, 1800 * MS
WAIT_FACTORS: dict[Eagerness, float] = {"low": 1.6, "medium": 1.0, "auto": 1.0, "high": 0.6}
USUAL_SILENCE_MS = 500  # This is Realtime's default `silence_duration_ms`.
MAX_SILENCE_MS, SILENCE_FACTORS = 10_000, (0.7, 1.5)
LAST_CHARS = 300  # Only the end of a long turn matters.
# A caller's pauses inside turns count from this length, and this many are remembered.
MIN_PAUSE, PAUSES = 300 * MS, 6

# What each piece of evidence adds to the log-odds. Smart Turn's own are too sure of themselves.
SMART_TURN_WEIGHT, SMART_TURN_LIMIT = 0.5, 1.7
NO_SMART_TURN = -0.2  # Whisper puts a full stop on half a sentence too, so that proves little.
QUESTION, QUESTION_ALONE, NO_CLOSING_MARK = -1.5, -2.0, 1.6
WHOLE_REPLY, SHORT_ANSWER, SIGN_OFF = -0.3, -2.0, -2.0
SELDOM_LAST, PREFACE, INTRODUCTION = 1.5, 1.5, 4.0
IN_DICTATION, AFTER_A_GROUP = 1.5, 2.5
# These overrule the rest.
NEVER_LAST, ASKS_FOR_FLOOR, UNFINISHED_DICTATION = 4.0, 5.0, 5.0
SHORT_ANSWER_WORDS = 3
PHONE_DIGITS = 10


@dataclass(frozen=True)
class Patience:
    """How a client has moved the balance between a quick answer and an uninterrupted turn."""

    eagerness: Eagerness = "auto"
    silence_ms: int | None = None
    """No turn ends on less silence than this. It also scales every wait, within SILENCE_FACTORS."""


@dataclass(frozen=True)
class Expectation:
    """What the agent has said that the caller's next turn will hold."""

    dictation: Literal["digits", "spelling"] | None = None
    length: int | None = None
    vocabulary: tuple[str, ...] = ()


class Endpointer:
    """Turns log-odds into a wait, for one caller."""

    def __init__(self) -> None:
        self.patience = Patience()
        self._pauses = deque[int](maxlen=PAUSES)

    def note_pause(self, samples: int) -> None:
        """Remember a silence after which the caller went on."""
        if MIN_PAUSE <= samples <= MAX_WAIT:
            self._pauses.append(samples)

    def wait(self, goes_on: float) -> int:
        """Return the silence, in samples, that ends a turn with these log-odds of going on."""
        wait = EVEN_WAIT + WAIT_PER_ODDS * goes_on
        # A slow speaker gets more time, as far as it is in doubt whether they have finished.
        slower_by = max(0, 1.2 * max(self._pauses, default=0) - EVEN_WAIT)
        wait += slower_by / (1 + math.exp(-goes_on))
        wait = min(max(wait, MIN_WAIT), MAX_WAIT) * WAIT_FACTORS[self.patience.eagerness]
        if (silence_ms := self.patience.silence_ms) is None:
            return round(wait)
        factor = min(max(silence_ms / USUAL_SILENCE_MS, min(SILENCE_FACTORS)), max(SILENCE_FACTORS))
        return round(max(silence_ms * MS, wait * factor))


def odds_of_going_on(
    text: str,
    agent_text: str,
    finished: float | None,
    lists: TurnWords,
    expected: Expectation | None = None,
) -> float:
    """Return the log-odds that more follows `text`. `finished` is Smart Turn's probability."""
    text = text[-LAST_CHARS:].rstrip(" \"'”")
    words = plain(text)
    ends_in_letter = bool(lists.last_letter.search(text))
    if lists.asks_for_floor.search(words):
        return ASKS_FOR_FLOOR
    if expected and (dictated := _count_dictated(text, expected, lists)):
        if not expected.length:
            return AFTER_A_GROUP
        return UNFINISHED_DICTATION if dictated < expected.length else SHORT_ANSWER
    if lists.never_last.search(words) and not (ends_in_letter or lists.whole_question.search(text)):
        return NEVER_LAST
    if text.endswith(("...", "…", ",", "，", "、", "-", "—")):
        return NEVER_LAST
    asked = _last_question(agent_text, lists)
    odds = NO_SMART_TURN if finished is None else _by_smart_turn(finished)
    if in_dictation := _dictation(text, asked, ends_in_letter, lists):
        return max(odds, 0) + in_dictation
    is_question = text.endswith(("?", "？")) or lists.question_end.search(words)
    is_whole = lists.whole_reply.search(words)
    if lists.seldom_last.search(words) and word_count(words) > 1 and not is_whole:
        return max(odds, 0) + SELDOM_LAST * (not is_question)
    if is_question:
        return QUESTION_ALONE if finished is None else odds + QUESTION
    if lists.sign_off.search(words) and word_count(words) > 1:
        return odds + SIGN_OFF
    if lists.introduction.search(words) and not lists.name.search(asked):
        return max(odds, 0) + INTRODUCTION
    # "Sure" is no answer to "What is your address?", and an unasked "Okay" begins many a turn.
    is_open = lists.open_question.search(asked)
    leads_in = lists.assent.fullmatch(words) if is_open else not asked and lists.okay.search(words)
    if lists.preface.search(words) or leads_in:
        return odds + PREFACE
    if is_whole and (is_open or not asked):  # Many a longer turn begins with these too.
        return SHORT_ANSWER if finished is None else odds + WHOLE_REPLY
    is_short = is_whole or word_count(words) <= SHORT_ANSWER_WORDS
    if asked and is_short and not lists.invitation.search(asked):
        # Smart Turn doubts many a lone word wrongly, but a yes or a no often does lead on.
        return min(odds, odds / (2 if is_whole else 3)) + SHORT_ANSWER
    # Whisper seldom leaves a whole sentence without its mark, except in Chinese.
    return odds + NO_CLOSING_MARK * (" " in words and text[-1].isascii() and text[-1].isalpha())


def _by_smart_turn(finished: float) -> float:
    odds = math.log((1 - finished + 1e-6) / (finished + 1e-6))
    return min(max(SMART_TURN_WEIGHT * odds, -SMART_TURN_LIMIT), SMART_TURN_LIMIT)


def _last_question(agent_text: str, lists: TurnWords) -> str:
    """Return the plain words of a question among the agent's last two sentences, if any."""
    sentences = re.findall(r"[^.?!。？！]+[?？]?", agent_text.strip())[-2:]
    for sentence in reversed(sentences):
        words = plain(sentence)
        if sentence[-1] in "?？":
            return words
        if requests := list(lists.request.finditer(words)):
            return words[requests[-1].start() :]
    return ""


def _dictation(text: str, asked: str, ends_in_letter: bool, lists: TurnWords) -> float:
    """Return the evidence that a number, an address or a spelling is still being dictated."""
    words = plain(text)
    is_asked, is_named = lists.dictation.search(asked), lists.dictation.search(words)
    # The digits or single letters that the text ends in.
    group = re.search(rf"(?:(?:{lists.digit.pattern}) ?)+$", words)
    digits = len(lists.digit.findall(group[0])) if group else 0
    is_spelled = ends_in_letter and re.search(r"(?<!\S)\w \w$", words)
    if re.search(r"([$€£:%][\d,.]*|(?<![\d.])\d+(,\d{3}|\.\d\d?))\W*$", text) or text.endswith(
        ("?", "？")
    ):
        return 0  # An amount or a time is whole.
    if digits >= PHONE_DIGITS and lists.phone.search(f"{asked} {words}"):
        return 0
    is_year_or_round = group and re.fullmatch(r"(19|20)\d\d|[1-9]\d*00", group[0])
    is_string = digits >= 3 and not is_year_or_round
    if is_spelled or is_string or ((digits or ends_in_letter) and (is_asked or is_named)):
        return AFTER_A_GROUP
    is_begun = is_named and lists.digit.search(words)
    return IN_DICTATION if (is_asked or is_begun) and not lists.whole_reply.search(words) else 0


def _count_dictated(text: str, expected: Expectation, lists: TurnWords) -> int:
    """Count the digits, or the letters of a spelling, so far. A question has none."""
    if not expected.dictation or text.endswith(("?", "？")):
        return 0
    digits = len(lists.digit.findall(plain(text)))
    if expected.dictation == "digits":
        return digits
    # Recognisers write a spelling in capitals, apart or together.
    letters = re.findall(r"(?<![A-Za-z'’])[A-Z]+(?![A-Za-z'’])", text)
    count = len("".join(letters)) + digits
    is_word = count == 1 and "".join(letters) in lists.letter_words and len(text) > 2
    return 0 if is_word else count
