"""The cases are model-labelled."""

import pytest

from voxline.agent.turn_models.learned import LearnedTurnModel
from voxline.agent.turn_models.protocol import Sound
from voxline.stt.engines.whisper.capabilities import WHISPER
from voxline.stt.protocol import Transcript


def interrupts(text, voice_s=0.4, confidence=0, language=None, **sound):
    transcript = Transcript(text, confidence, language or ("en" if text.isascii() else "zh"))
    sound = Sound(voice_s=voice_s, recogniser=WHISPER, **sound)
    return LearnedTurnModel().guess(sound, transcript).interrupts > 0.5


@pytest.mark.parametrize(
    "text",
    [
        "Yeah.",
        "OK",
        "Right, right.",
        "Uh-huh.",
        "Mm-hmm.",
        "Aha!",
        "Okay, thanks.",
        "Oh, I see.",
        "嗯嗯。",
        "对，好的",
        "没错，明白了。",
        "...",
    ],
)
def test_backchannels_do_not_interrupt(text):
    assert not interrupts(text)


@pytest.mark.parametrize(
    "text",
    ["Stop!", "Wait", "No.", "Yeah, but why?", "Seven.", "Yesterday.", "等一下", "不对", "好贵"],
)
def test_anything_else_does(text):
    assert interrupts(text)


def test_a_doubtful_phrase_interrupts_only_if_it_is_long_a_stop_or_one_word():
    cases = [("I'm hungry", 0.5), ("I'm hungry", 0.9), ("Hold on", 0.5), ("Nine", 0.3)]
    assert [interrupts(t, s, -1.2) for t, s in cases] == [
        False,
        True,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("text", "is_answer"),
    [
        *((text, True) for text in ("Yes.", "Oh, sure.", "Uh-huh.", "Mm-hmm.", "好的")),
        *((text, False) for text in ("Hmm.", "Wow.", "I see.", "哦")),
    ],
)
def test_after_a_question_assent_is_an_answer(text, is_answer):
    assert interrupts(text, agent_text="Shall I book it? It leaves") == is_answer


def test_a_languages_words_count_only_in_that_language():
    assert interrupts("Nice.", language="fr") and not interrupts("Nice.")
    assert interrupts("是", language="ja") and not interrupts("Mhm, okay.", language="fr")


def test_a_faint_sound_interrupts_only_with_a_stop():
    assert interrupts("Stop.", is_faint=True) and not interrupts("In the news", is_faint=True)
    assert not interrupts("Yeah.", agent_text="Shall I book it?", is_faint=True)


def test_neither_a_cough_nor_a_url_makes_an_answer():
    assert not interrupts("Yes.", confidence=-1.1, agent_text="Shall I book it?")
    assert not interrupts("Yes.", agent_text="See example.com/?page=1 for more")
