"""The cases are model-labelled."""

from itertools import pairwise

import pytest

from voxline.agent.turn_models.ending import odds_of_going_on
from voxline.agent.turns.endpointing import Endpointer, Patience
from voxline.agent.turns.thresholds import MS
from voxline.languages.known import language_for

PHONE, DAY = "What is your phone number?", "Which day suits you?"


def wait_ms(text, finished=None, asked="", language="en"):
    return (
        Endpointer().wait(
            odds_of_going_on(text, asked, finished, language_for(language).turn_words)
        )
        // MS
    )


@pytest.mark.parametrize(
    "case",
    [
        ("What time is it?",),
        ("What time is it?", 0.9),
        ("Yes.",),
        ("Yes.", 0.9, "Shall I book it?"),
        ("I need a taxi.", 0.98),
        ("Monday.", None, DAY),
        ("Savings.", 0.1, "okay which account would you like to check"),
        ("Option A.", 0.98),
        ("Option A.", 0.3, "Which would you like?"),
        ("It's $135.", 0.98, "What is the amount?"),
        ("I was born in 1990.", 0.98),
        ("715-139-0787.", 0.98, PHONE),
        ("My name is Ann Lee.", 0.98, "What is your name?"),
        ("Yes, it is.", 0.98, "Is that right?"),
        ("Yes.", 0.98, "How about Monday?"),
        ("Where am I?", 0.98),
        ("Okay.", 0.5, "Shall I book it?"),
        ("No, that's all, thank you.", 0.4),
        ("Transfer 1,000.", 0.98),
        ("Two.", 0.98, "What number of guests?"),
        ("就是现在", 0.98, "", "zh"),
        ("Ich ziehe um.", 0.98, "", "de"),
        ("Wo ist er?", None, "", "de"),
        ("Fang bitte an.", 0.98, "", "de"),
        ("今天会下雨吗", None, "", "zh"),
        ("星期一", 0.3, "你哪天有空？", "zh"),
        ("我要订一张票", 0.98, "", "zh"),
    ],
)
def test_a_finished_turn_ends_soon(case):
    assert wait_ms(*case) <= 350


def test_a_no_that_sounds_unfinished_is_given_time_for_its_reason():
    assert wait_ms("No.", 0.04, "Is there anything else?") >= 420


@pytest.mark.parametrize(
    "case",
    [
        ("Hmm.",),
        ("I need a large.",),
        ("I need a large.", 0.1),
        ("Monday.", 0.3),
        ("What is the capital of?", 0.9),
        ("Do you happen to know?",),
        ("Sure.", 0.9, "What would you like?"),
        ("Okay.", 0.8),
        ("I lost.", 0.4, "How can I help?"),
        ("12 Main Street.", 0.98, "Where do you live?"),
        ("My address is 12 Main Street.", 0.98),
    ],
)
def test_a_doubtful_one_is_given_an_ordinary_pause(case):
    assert 690 <= wait_ms(*case) <= 1250


@pytest.mark.parametrize(
    "case",
    [
        ("I'd like to, um", 0.9),
        ("I was thinking about the.", 0.9),
        ("My number is...",),
        ("Hi, my name is Ann Lee.", 0.9, "How can I help you?"),
        ("Hi, my name is Ann Lee.", 0.999, "How can I help you?"),
        ("Wait.", 0.99),
        ("No, hold on a second.", 0.99, "Shall I book it?"),
        ("715.", 0.99, PHONE),
        ("Seven.", 0.99, "Please tell me your zip code."),
        ("It's seven zero zero.", 0.99),
        ("My address is 14.", 0.99),
        ("That's M-A.", 0.99),
        ("J.", 0.99, "Spell it please."),
        ("My card is 4111.", 0.99),
        ("Yeah, wait.", 0.99),
        ("等等我", 0.99, "", "zh"),
        ("我想要那个", 0.9, "", "zh"),
        ("等一下。", 0.99, "", "zh"),
        ("幺三八", 0.99, "请问您的电话号码？", "zh"),
    ],
)
def test_an_unfinished_phrase_a_dictation_and_a_request_for_the_floor_are_given_time(case):
    assert wait_ms(*case) >= 1250


def test_the_wait_follows_smart_turn_smoothly():
    waits = [wait_ms("I need a taxi.", percent / 100) for percent in range(101)]
    steps = [one - other for one, other in pairwise(waits)]
    assert min(steps) >= 0 and max(steps) < 50 and waits[0] > 3 * waits[-1]


def test_a_caller_who_pauses_long_gets_more_time_where_it_is_in_doubt():
    usual, slow = Endpointer(), Endpointer()
    slow.note_pause(1200 * MS)
    assert slow.wait(0) - usual.wait(0) > 300 * MS > 10 * (slow.wait(-4) - usual.wait(-4))


def test_a_client_moves_the_balance():
    def waits(**patience):
        (endpointer := Endpointer()).patience = Patience(**patience)
        return [endpointer.wait(odds) // MS for odds in (-5, 0, 5)]

    assert waits(eagerness="high") == [156, 450, 1080]
    assert waits() == waits(eagerness="medium") == [260, 750, 1800]
    assert waits(eagerness="low") == [416, 1200, 2880]
    assert waits(silence_ms=200) == [200, 525, 1260]
    assert waits(silence_ms=2000) == [2000, 2000, 2700]


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    "text", ["等" * 200 + "改", "wait " * 2000 + "x", "1 " * 20_000 + "x"], ids=len
)
def test_a_transcript_that_loops_is_judged_without_backtracking_for_ever(text, language):
    assert 200 <= wait_ms(text, 0.5, text[:2000], language) < 1800
