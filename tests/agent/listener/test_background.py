"""Other voices in the room, in a whole conversation."""

from dataclasses import replace

import numpy as np
import pytest

from support.conversation import QUIET
from support.fakes import tone
from support.speech import people
from support.voices import at, frames_of, held_out, silence, talk
from voxline.agent import events
from voxline.agent.listener.stages.background import BackgroundStage
from voxline.agent.listener.stages.stage import HeardFrame
from voxline.agent.listener.stages.voice import VoiceStage
from voxline.media.audio import HEAR_RATE
from voxline.media.vad import SileroModel

NEAR, FAR = tone(0.02, HEAR_RATE, 200, level=0.8), tone(0.02, HEAR_RATE, 200, level=0.08)


@pytest.fixture(scope="module")
def silero():
    return SileroModel()


@pytest.fixture
async def conversation(models, open_conversation):
    models.llm.script = ["word " * 15 + "end."]
    return open_conversation()


@pytest.fixture
async def call(models, open_conversation, silero, monkeypatch):
    """A conversation that finds voices as a server does."""
    monkeypatch.setattr(models.vad, "score", silero.score)
    models.llm.script = ["word " * 15 + "end."]
    return open_conversation()


@pytest.fixture(params=range(3))
def order(request):
    return at([pcm for pcm in held_out("coffee") if len(pcm) > 3 * HEAR_RATE][request.param])


async def play(call, *parts, over=None):
    frames = frames_of(*parts)
    for frame in frames if over is None else frames + frames_of(over)[: len(frames)]:
        await call.run(20, frame)


def outcomes(conversation):
    return [outcome for outcome, _ in conversation.outcomes()]


def said(conversation):
    return [event for event in conversation.of(events.Transcribed) if event.text]


def seconds(pcm):
    return len(pcm) / HEAR_RATE


def frames_lost(silero, *parts):
    voice, background, lost = VoiceStage(silero), BackgroundStage(), 0
    for pcm in (frames := frames_of(*parts)):
        voice.begin(frame := HeardFrame(pcm))
        voice.process(frame)
        was_voiced = frame.is_voiced
        background.process(frame)
        lost += was_voiced and not frame.is_voiced
    background.reconsider(len(frames))
    return lost + sum(background.left_out(len(frames)))


async def test_talk_that_was_there_first_is_left_out_and_lets_the_answer_play(call, models, order):
    await play(call, silence(1.5), order, silence(7), over=talk(20, below_db=12, first=1))
    assert outcomes(call) == ["completed"] and len(said(call)) == 1
    assert seconds(order) - 0.3 < models.stt.seconds[-1] < seconds(order) + 1


async def test_the_caller_interrupts_over_talk(call, order):
    word = at(order[-HEAR_RATE:])
    await play(call, silence(1.5), order, silence(2), word, silence(0.5), over=talk(20, 12, 1))
    assert outcomes(call) == ["turn_detected"]


async def test_a_television_that_starts_in_a_silence_is_not_answered(call, order):
    await play(call, order, silence(6), talk(8, below_db=15, first=1), silence(1))
    assert outcomes(call) == ["completed"] and len(said(call)) == 1


async def test_talk_that_follows_the_caller_does_not_hold_the_turn_for_long(call, models, order):
    await play(call, order, talk(6, below_db=15))
    assert said(call) and models.stt.seconds[-1] < seconds(order) + 1.5


async def test_a_caller_who_drops_20_db_in_mid_turn_keeps_their_words(call, models, order):
    first, second = np.array_split(order, 2)
    await play(call, first, second / 10, silence(2))
    assert len(said(call)) == 1 and models.stt.seconds[-1] > seconds(order) - 0.2


async def test_a_caller_whose_next_turn_is_far_softer_is_heard(call, models, order):
    first, second = np.array_split(order, 2)
    await play(call, first, silence(6), at(second, below_db=15), silence(2))
    assert len(said(call)) == 2 and models.stt.seconds[-1] > seconds(second) - 0.2


async def test_somebody_who_was_taken_for_a_background_is_heard_when_they_try_again(call, order):
    remark = talk(3, below_db=15, first=1)
    await play(call, order, silence(6), remark, silence(4))
    assert len(said(call)) == 1
    await play(call, remark, silence(2))
    assert sum(turn.seconds for turn in said(call)[1:]) > seconds(remark) - 0.2


async def test_push_to_talk_ignores_nothing(call, models, order):
    call.configure(replace(call.config, push_to_talk=True))
    for pcm in (order, talk(3, below_db=15)):
        call.controls.clear_input()
        await play(call, silence(2), pcm)
        call.controls.commit_input(is_complete=True)
        await call.run(200)
    assert [length >= 3 for length in models.stt.seconds] == [True, True]


@pytest.mark.parametrize("folder", ["callers", "bank"])
def test_a_caller_who_is_alone_loses_no_frame(silero, folder):
    assert not [labels.file for labels, pcm in people(folder) if frames_lost(silero, pcm)]


def test_people_who_pass_the_telephone_round_are_all_heard(silero):
    orders = held_out("coffee")
    for first in range(0, 60, 6):
        turns = [(at(pcm, 2 * (n % 2)), silence(4)) for n, pcm in enumerate(orders[first:][:3])]
        assert frames_lost(silero, np.concatenate(sum(turns, ()))) < 10, first


async def test_a_caller_who_is_quiet_from_the_start_is_heard_and_can_interrupt(conversation):
    for _ in range(2):
        await conversation.run(1500, FAR)
        await conversation.run(600)
    assert outcomes(conversation) == ["turn_detected"]
    assert len(conversation.of(events.Transcribed)) == 2


async def test_a_caller_who_turns_away_is_heard_whole_and_can_say_stop(conversation, models):
    for frame in (NEAR, FAR):
        await conversation.run(2000, frame)
        await conversation.run(4000 if frame is NEAR else 600)
    assert len(conversation.of(events.Transcribed)) == 2 and models.stt.seconds[-1] > 2
    models.stt.text = "Stop."
    await conversation.run(300, FAR)
    await conversation.run(200)
    assert outcomes(conversation) == ["completed", "turn_detected"]


@pytest.mark.parametrize(
    "before",
    [[(1500, FAR), (800, NEAR)], [(300, NEAR), (200, QUIET)]],
    ids=["a laugh", "a cough first"],
)
async def test_a_loud_sound_does_not_make_the_caller_a_background(conversation, models, before):
    for ms, frame in [*before, (3000, FAR), (600, QUIET)]:
        await conversation.run(ms, frame)
    assert models.stt.seconds[-1] > 3
    await conversation.run(1200, FAR)
    assert outcomes(conversation) == ["turn_detected"]
