"""Speakers in a room, whom a recogniser tells apart by the pitch of their tones."""

import numpy as np
import pytest

from support.fakes import tone
from support.rooms import PitchStt
from voxline.agent import Agent, events
from voxline.agent.listener.microphone import usual_stages
from voxline.agent.listener.participants import Participants
from voxline.media.audio import HEAR_RATE
from voxline.media.inbound import SILENT_FRAME

LOW, HIGH = tone(0.02, HEAR_RATE, 200), tone(0.02, HEAR_RATE, 1000)


async def parrot(turn):
    assert turn.history[-1]["content"] == turn.text
    yield f"{turn.speaker} said {turn.text}"


@pytest.fixture
async def room(open_conversation):
    conversation = open_conversation(Agent(respond=parrot, stt=PitchStt()))

    async def run(ms, **frames):
        await conversation.run(ms, {"Ada": SILENT_FRAME, "Bob": SILENT_FRAME} | frames)

    conversation.run_room = run
    return conversation


def turns(room):
    return [(one["speaker"], one["text"]) for one in room.call.transcript if one["type"] == "turn"]


async def test_two_who_overlap_get_a_turn_each_and_then_one_reply(room):
    await room.run_room(200, Ada=LOW)
    await room.run_room(800, Ada=LOW, Bob=HIGH)
    await room.run_room(4000)
    assert turns(room) == [("Ada", "Low?"), ("Bob", "High?")]
    assert room.outcomes() == [("completed", "Ada said Low? Bob said High?")]
    assert [one.seconds > 0.8 for one in room.of(events.Transcribed)] == [True, True]


async def test_a_far_quieter_speaker_is_not_taken_for_the_background(room):
    for frames in ({"Ada": LOW * np.float32(3)}, {"Bob": HIGH / np.float32(5)}):
        await room.run_room(1500, **frames)
        await room.run_room(400)
    await room.run_room(3000)
    assert turns(room) == [("Ada", "Low?"), ("Bob", "High?")]


async def test_anyone_can_interrupt_at_once(room):
    await room.run_room(600, Ada=LOW)
    await room.run_room(400)
    assert room.of(events.ReplyAudible)
    await room.run_room(20, Bob=LOW)
    assert room.of(events.ReplyHeld) == [events.ReplyHeld(True)]


async def test_what_waits_is_bounded_and_a_click_does_not_wait(models):
    room = Participants(lambda: usual_stages(models.vad))

    def add(frame):
        room.add({"Bob": frame}, played=(), may_switch=False)
        list(room.take())

    for frame in [HIGH] + [SILENT_FRAME] * 50:
        add(frame)
    assert not room.has_waiting_speech
    for frame in [HIGH] * 20 + [SILENT_FRAME] * 5000:
        add(frame)
    room.add({}, played=(), may_switch=True)  # He has left, and is still heard.
    heard = [frame.pcm for _ in range(100) for frame in room.take()]
    assert room.current == "Bob" and sum(one is HIGH for one in heard) == 20 and len(heard) < 150


async def test_an_answer_that_repeats_the_agents_last_words_is_heard(open_conversation, models):
    models.stt.text, room = "Savings.", open_conversation()
    room.controls.say("I can look that up for you. Is it checking or savings? Both are free today.")
    await room.run(2700, {"Ada": SILENT_FRAME})
    await room.run(400, {"Ada": LOW})
    await room.run(1500, {"Ada": SILENT_FRAME})
    assert turns(room) == [("Ada", "Savings.")]
