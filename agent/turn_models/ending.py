"""Weighs the words for whether a caller has more to say. Each rule adds to the log-odds."""

import math
import re

from ...languages.scripts import word_count
from ...languages.turn_words import TurnWords, end_of, plain

# What each piece of evidence adds to the log-odds. Smart Turn's own are too sure of themselves.
SMART_TURN_WEIGHT, SMART_TURN_LIMIT = 0.5, 1.7
NO_SMART_TURN = -0.2  # A recogniser puts a full stop on half a sentence too.
QUESTION, QUESTION_ALONE, NO_CLOSING_MARK = -1.5, -2.0, 1.6
WHOLE_REPLY, SHORT_ANSWER, SIGN_OFF = -0.3, -2.0, -2.0
SELDOM_LAST, PREFACE, INTRODUCTION = 1.5, 1.5, 4.0
IN_DICTATION, AFTER_A_GROUP = 1.5, 2.5
# These overrule the rest.
NEVER_LAST, ASKS_FOR_FLOOR = 4.0, 5.0
SHORT_ANSWER_WORDS = 3
PHONE_DIGITS = 10


def odds_of_going_on(
    text: str,
    agent_text: str,
    finished: float | None,
    lists: TurnWords,
    has_marks: bool = True,
) -> float:
    """Return the log-odds that more follows `text`. `finished` is Smart Turn's probability,
    and `has_marks` tells whether the recogniser writes punctuation."""
    text = end_of(text)
    words = plain(text)
    ends_in_letter = bool(lists.last_letter.search(text))
    if lists.asks_for_floor.search(words):
        return ASKS_FOR_FLOOR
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
    # A whole sentence seldom lacks its mark, except in Chinese.
    is_unmarked = has_marks and " " in words and text[-1].isascii() and text[-1].isalpha()
    return odds + NO_CLOSING_MARK * is_unmarked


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
