"""Other voices in the room, in a whole conversation."""

from dataclasses import replace

import pytest

from support.conversation import QUIET
from support.fakes import tone
from voxline.agent import events
from voxline.media.audio import HEAR_RATE

NEAR, FAR = tone(0.02, HEAR_RATE, 200, level=0.8), tone(0.02, HEAR_RATE, 200, level=0.08)


@pytest.fixture
async def conversation(models, open_conversation):
    models.llm.script = ["word " * 15 + "end."]
    return open_conversation()


def outcomes(conversation):
    return [outcome for outcome, _ in conversation.outcomes()]


async def test_a_voice_that_was_there_first_is_left_out_once_the_caller_speaks(
    conversation, models
):
    await conversation.run(2000, FAR)
    await conversation.run(1500, NEAR)
    await conversation.run(600, FAR)
    assert conversation.of(events.TurnEnded) and models.stt.seconds[-1] < 2
    await conversation.run(4000, FAR)
    assert outcomes(conversation) == ["completed"] and not conversation.of(events.ReplyHeld)
    assert len(conversation.of(events.TurnStarted)) == 1


async def test_a_voice_that_follows_the_caller_holds_the_turn_only_briefly(conversation, models):
    await conversation.run(1500, NEAR)
    await conversation.run(1200, FAR)
    assert conversation.of(events.TurnEnded) and models.stt.seconds[-1] < 2


async def test_a_voice_that_begins_over_a_reply_does_not_cancel_it(conversation, models):
    models.stt.text = "Any news?"
    await conversation.run(1500, NEAR)
    await conversation.run(600)
    for frame in (FAR, QUIET, FAR, FAR, QUIET) * 4:
        await conversation.run(400, frame)
    assert outcomes(conversation) == ["completed"]
    assert len(conversation.of(events.TurnStarted)) == 1


async def test_the_caller_interrupts_over_a_background(conversation):
    await conversation.run(1500, NEAR)
    await conversation.run(2000, FAR)
    await conversation.run(300, NEAR)
    await conversation.run(600, FAR)
    assert outcomes(conversation) == ["turn_detected"]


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


async def test_a_caller_who_was_taken_for_a_background_is_heard_after_a_silence(conversation):
    for ms, frame in [(1500, NEAR), (3000, FAR), (3500, QUIET), (2000, FAR), (600, QUIET)]:
        await conversation.run(ms, frame)
    assert len(conversation.of(events.Transcribed)) == 2


async def test_push_to_talk_ignores_nothing(conversation, models):
    conversation.configure(replace(conversation.config, push_to_talk=True))
    for frame in (NEAR, FAR):
        conversation.controls.clear_input()
        await conversation.run(2000, frame)
        conversation.controls.commit_input(is_complete=True)
        await conversation.run(200)
    assert [seconds >= 2 for seconds in models.stt.seconds] == [True, True]
