"""The cases are model-labelled."""

import pytest

from voxline.agent.turns import meaning
from voxline.stt.protocol import Transcript


@pytest.mark.parametrize(
    "text",
    [
        "Yeah.",
        "OK",
        "Right, right.",
        "Uh-huh.",
        "Mm-hmm.",
        "Aha!",
        "Oh, I see.",
        "嗯嗯。",
        "对，好的",
        "没错，明白了。",
        "...",
    ],
)
def test_backchannels_do_not_interrupt(text):
    assert not meaning.interrupts(Transcript(text), 0.4)


@pytest.mark.parametrize(
    "text",
    ["Stop!", "Wait", "No.", "Yeah, but why?", "Seven.", "Yesterday.", "等一下", "不对", "好贵"],
)
def test_anything_else_does(text):
    assert meaning.interrupts(Transcript(text), 0.4)


def test_a_doubtful_phrase_interrupts_only_if_it_is_long_a_stop_or_one_word():
    cases = [("I'm hungry", 0.5), ("I'm hungry", 0.9), ("Hold on", 0.5), ("Nine", 0.3)]
    assert [meaning.interrupts(Transcript(t, -1.2), s) for t, s in cases] == [
        False,
        True,
        True,
        True,
    ]


def test_the_agents_own_words_do_not_interrupt_but_a_stop_among_them_does():
    played = "the next bus will stop at the bridge."
    assert not meaning.interrupts(Transcript("At the bridge"), 0.5, played)
    assert meaning.interrupts(Transcript("Stop."), 0.3, played)


@pytest.mark.parametrize(
    ("text", "sounds_done", "ending"),
    [
        ("What time is it?", None, "finished"),
        ("What time is it?", 0.05, "unsure"),
        ("Yes.", None, "finished"),
        ("Hmm.", None, "unsure"),
        ("I need a large.", None, "unsure"),
        ("I need a taxi.", 0.9, "finished"),
        ("I need a large.", 0.1, "unsure"),
        ("Yesterday my neighbour told", 0.9, "unsure"),
        ("我要订一张票", 0.9, "finished"),
        ("What is the capital of?", 0.9, "unsure"),
        ("Do you happen to know?", None, "unsure"),
        ("I'd like to, um", 0.9, "unfinished"),
        ("I was thinking about the.", 0.9, "unfinished"),
        ("My number is...", None, "unfinished"),
        ("今天会下雨吗", None, "finished"),
        ("我想要那个", 0.9, "unfinished"),
    ],
)
def test_endings(text, sounds_done, ending):
    assert meaning.ending(text, sounds_done) == ending
