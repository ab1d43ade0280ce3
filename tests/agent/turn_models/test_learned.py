"""The committed weights. The written cases are model-labelled."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from support.speech import parakeet, people, spoken
from voxline.agent.turn_models.learned import LearnedTurnModel
from voxline.agent.turn_models.load import load_turn_model
from voxline.agent.turn_models.protocol import Sound
from voxline.agent.turn_models.smart_turn import WithSmartTurn
from voxline.agent.turns.endpointing import Endpointer
from voxline.agent.turns.thresholds import MS
from voxline.media.audio import HEAR_RATE
from voxline.stt.engines.parakeet.capabilities import PARAKEET
from voxline.stt.engines.whisper.capabilities import WHISPER
from voxline.stt.protocol import SttContext, Transcript

PHONE = "What is your phone number?"


def wait_for(verdict):
    return Endpointer().wait(math.log(verdict.goes_on / (1 - verdict.goes_on + 1e-9))) // MS


def wait_ms(text, asked="", language="en"):
    sound = Sound(voice_s=1, agent_text=asked, recogniser=WHISPER)
    return wait_for(LearnedTurnModel().guess(sound, Transcript(text, language=language)))


async def verdict_on(pcm, **sound):
    transcript = await parakeet().transcribe(pcm, SttContext())
    return LearnedTurnModel().guess(Sound(voice_s=1, recogniser=PARAKEET, **sound), transcript)


def until_its_end(labels, pcm):
    return pcm[: round(labels.end_ms + 60) * MS]


@pytest.mark.parametrize(
    "case",
    [
        ("What time is it?",),
        ("Yes.", "Shall I book it?"),
        ("Monday.", "Which day suits you?"),
        ("Savings.", "okay which account would you like to check"),
        ("Option A.", "Which would you like?"),
        ("It's $135.", "What is the amount?"),
        ("715-139-0787.", PHONE),
        ("Yes, it is.", "Is that right?"),
        ("No, that's all, thank you.",),
        ("Wo ist er?", "", "de"),
        ("今天会下雨吗", "", "zh"),
        ("好的。", "明天可以吗？", "zh"),
    ],
)
def test_words_that_are_whole_are_answered_soon(case):
    assert wait_ms(*case) <= 600


@pytest.mark.parametrize(
    "case",
    [
        ("I'd like to, um",),
        ("The problem is that",),
        ("I was thinking about the.",),
        ("My number is...",),
        ("Hi, my name is Ann Lee.", "How can I help you?"),
        ("Wait.",),
        ("No, hold on a second.", "Shall I book it?"),
        ("715.", PHONE),
        ("Seven.", "Please tell me your zip code."),
        ("My address is 14.",),
        ("My card is 4111.",),
        ("Ich möchte, ähm", "", "de"),
        ("等等我", "", "zh"),
        ("我想要那个", "", "zh"),
        ("幺三八", "请问您的电话号码？", "zh"),
    ],
)
def test_an_unfinished_phrase_a_dictation_and_a_request_for_time_are_waited_for(case):
    assert wait_ms(*case) >= 1250


def test_a_languages_words_count_only_in_that_language():
    assert wait_ms("Fang bitte an.", language="de") < 1000 < wait_ms("I would like an.")


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    "text", ["", "…", "等" * 200 + "改", "wait " * 2000 + "x", "1 " * 20_000 + "x"], ids=len
)
def test_any_transcript_is_judged_without_backtracking_for_ever(text, language):
    assert 260 <= wait_ms(text, text[:2000], language) <= 3500


@pytest.mark.parametrize("features", [(), (1.0, 2.0), (math.nan,) * 12_288])
def test_features_that_are_not_parakeets_are_passed_over(features):
    guess, sound = LearnedTurnModel().guess, Sound(voice_s=1)
    assert guess(sound, Transcript("Yes.", features=features)) == guess(sound, Transcript("Yes."))


async def test_the_wait_follows_smart_turn_smoothly(models):
    async def words():
        return Transcript("I need a taxi.")

    sound, waits = Sound(voice_s=1, frames=[np.zeros(320)], recogniser=WHISPER), []
    for percent in range(0, 101, 2):
        model = WithSmartTurn(lambda _, percent=percent: percent / 100, models.turn_scheduler)
        waits.append(wait_for([one async for one in model.judge(sound, words())][-1]))
    assert min(one - other for one, other in pairwise(waits)) >= 0 and waits[0] > 3 * waits[-1]


def test_a_recogniser_with_features_needs_no_download(models, monkeypatch):
    monkeypatch.setattr("voxline.agent.turn_models.smart_turn.locate", lambda *_: 1 / 0)
    models.stt.capabilities = replace(WHISPER, features=True)
    assert type(load_turn_model(None, models.stt, models.turn_scheduler)) is LearnedTurnModel


@pytest.mark.models
async def test_real_callers_who_have_finished_are_not_kept_waiting():
    """No weight is fitted on these."""
    short = [until_its_end(*clip) for clip in people("callers") if clip[0].end_ms < 3500]
    assert np.median([wait_for(await verdict_on(pcm)) for pcm in short]) < 600


@pytest.mark.models
@pytest.mark.parametrize("text", ["The problem is that", "I was wondering if", "Hold on."])
async def test_unfinished_words_are_waited_for_even_if_they_sound_final(text):
    assert wait_for(await verdict_on(spoken(text, HEAR_RATE))) >= 1250


@pytest.mark.models
async def test_stop_interrupts_and_a_backchannel_only_answers_a_question():
    for labels, pcm in people("words")[::12]:
        pcm = until_its_end(labels, pcm)
        assert ((await verdict_on(pcm)).interrupts > 0.5) == labels.interrupts, labels
        assert (await verdict_on(pcm, agent_text="Shall I book it?")).interrupts > 0.5, labels


@pytest.mark.models
async def test_a_sneeze_neither_interrupts_nor_gives_consent():
    sneezes = [pcm for labels, pcm in people("sounds") if "sneeze" in labels.file]
    verdicts = [await verdict_on(pcm, agent_text="Shall I book it?") for pcm in sneezes]
    assert sum(verdict.interrupts > 0.5 for verdict in verdicts) <= 1


@pytest.mark.models
@pytest.mark.parametrize(
    ("over_echo", "confidence", "is_garbled"),
    [(True, -0.7, True), (True, -0.1, False), (False, -0.7, False)],
)
async def test_a_doubtful_yeah_over_an_echo_stops_the_reply_and_is_no_consent(
    over_echo, confidence, is_garbled
):
    heard = await parakeet().transcribe(spoken("Yeah.", HEAR_RATE), SttContext())
    sound = Sound(voice_s=0.3, recogniser=PARAKEET, over_reply=True, over_echo=over_echo)
    verdict = LearnedTurnModel().guess(sound, replace(heard, confidence=confidence))
    assert (verdict.interrupts > 0.5) == verdict.is_garbled == is_garbled
