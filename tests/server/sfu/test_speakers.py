"""Who is in a room, and who spoke, against a real Janus."""

import asyncio
import re

import pytest
from participants import in_janus
from sfus import JANUS_WS, ROOM

from support.calls import event
from support.fakes import tone
from support.rooms import PitchStt, gets_an_answer, reaches
from support.socket_caller import on_socket
from support.speech import dictated
from support.waiting import WAIT_S, until
from voxline.agent import Agent
from voxline.media.mixer import RoomStreams
from voxline.media.vad import SileroModel
from voxline.probe.measure import Clip
from voxline.stt.engines.whisper.files import default_whisper
from voxline.stt.engines.whisper.recogniser import Whisper

TRANSCRIBED = "conversation.item.input_audio_transcription.completed"


async def test_two_people_who_talk_at_once_are_told_apart(start_sfu, bridging, models):
    async def setup(call):
        calls.append(call)
        return Agent(stt=PitchStt())

    start_sfu("janus")
    calls, app = [], await bridging(f"videoroom:{JANUS_WS}", agent=setup, keys=["sk"])
    bridge = await app.send(room=ROOM, metadata={"meeting": 7})
    async with in_janus("videoroom", name="Ada") as ada, in_janus("videoroom", name="Bob") as bob:
        assert await gets_an_answer(ada) and await gets_an_answer(bob)
        async with on_socket(app.url, f"?call_id={bridge['id']}", "sk") as side:
            low, high = (Clip.of(tone(1, pitch=pitch)) for pitch in (200, 1000))
            await asyncio.gather(ada.speak(low), bob.speak(high))
            await event(side, "response.done")
    heard = {(one["speaker"], one["transcript"]) for one in side.events_of(TRANSCRIBED)}
    assert heard == {("Ada", "Low?"), ("Bob", "High?")}
    assert {(one["name"], one["content"]) for one in calls[0].history[-3:-1]} == heard
    assert "Bob: High?" in models.llm.prompts[-1][-1]["content"]
    assert calls[0].metadata == {"meeting": 7}


@pytest.mark.models
async def test_two_recorded_people_who_talk_at_once_are_each_understood(
    start_sfu, bridging, models, monkeypatch
):
    def note_speaker(streams, key, speaker, packet):
        subscribed.add(speaker)
        receive(streams, key, speaker, packet)

    subscribed, receive = set(), RoomStreams.receive
    monkeypatch.setattr(RoomStreams, "receive", note_speaker)
    start_sfu("janus")
    # The fixture closes its models, so this must not be the Whisper that other tests share.
    stt = Whisper(default_whisper("en"), "en", models.stt_scheduler)
    models.vad, models.stt = SileroModel(), stt
    numbers = dictated("4152", "jackson"), dictated("9083", "theo")
    app = await bridging(f"videoroom:{JANUS_WS}")
    bridge = await app.send(room=ROOM)
    async with (
        in_janus("videoroom", name="Ada") as ada,
        in_janus("videoroom", name="Bob") as bob,
        on_socket(app.url, f"?call_id={bridge['id']}") as side,
    ):
        await until(lambda: subscribed >= {"Ada", "Bob"})
        await asyncio.gather(ada.speak(numbers[0]), bob.speak(numbers[1]))
        await event(side, TRANSCRIBED, 2)
    heard = {one["speaker"]: one["transcript"] for one in side.events_of(TRANSCRIBED)}
    digits = {name: re.sub(r"\D", "", text) for name, text in heard.items()}
    assert digits == {"Ada": "4152", "Bob": "9083"}, heard


@pytest.mark.parametrize("plugin", ["audiobridge", "videoroom"])
async def test_the_agent_leaves_once_the_last_person_has(
    start_sfu, bridging, pass_room_time, plugin
):
    start_sfu("janus")
    ended = asyncio.Queue()
    app = await bridging(f"{plugin}:{JANUS_WS}", agent=Agent(on_end=ended.put))
    bridge = await app.send(room=ROOM, leave_empty_seconds=3)
    call = app.registry.calls[bridge["id"]]
    room = call.transport.room
    async with in_janus(plugin):
        async with in_janus(plugin):
            await until(lambda: len(room._others) == 2)
        await until(lambda: len(room._others) < 2)
        await pass_room_time(3.5)
        assert not call.ending.done()
    await until(lambda: room.is_empty)
    await pass_room_time(3.5)
    assert (await asyncio.wait_for(ended.get(), WAIT_S)).end_reason == "room_empty"
    assert await reaches(app, bridge, None)
