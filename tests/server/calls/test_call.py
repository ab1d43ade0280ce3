"""Calls over real WebRTC, on fake models."""

import asyncio
import gc
import json
import threading

import psutil
import pytest

from support.calls import ask, check_standard, event, say, typed
from support.fakes import pitch_of, settle, sound
from support.waiting import WAIT_S, until
from voxline.agent import Agent
from voxline.agent.turns.thresholds import MS
from voxline.llm.protocol import LlmError
from voxline.media.audio import HEAR_RATE
from voxline.media.webrtc import peer as peer_module
from voxline.media.webrtc.peer import Peer
from voxline.probe.caller import Caller, CallError
from voxline.server.calls.call import ServerCall
from voxline.server.transports import webrtc


async def all_ended(app):
    await asyncio.wait_for(
        asyncio.gather(*(c.wait_closed() for c in app.registry.calls.values())), WAIT_S
    )
    await settle()
    assert not app.registry.calls


async def test_a_conversation_needs_no_client_event_and_tells_its_story_in_order(caller):
    assert pitch_of(await ask(caller, sound(0.4)), HEAR_RATE) == pytest.approx(600, abs=10)
    await event(caller, "output_audio_buffer.stopped")
    story = [
        "session.created",
        "input_audio_buffer.speech_started",
        "input_audio_buffer.speech_stopped",
        "conversation.item.input_audio_transcription.completed",
        "response.created",
        "output_audio_buffer.started",
        "turn.metrics",
        "response.output_audio_transcript.done",
        "response.done",
        "output_audio_buffer.stopped",
    ]
    assert [e["type"] for e in caller.events if e["type"] in story] == story
    assert [word["text"] for word in caller.events_of("speech.word")] == ["An", "answer."]
    metrics = await event(caller, "turn.metrics")
    stages = "endpoint", "stt", "llm", "tts", "playout"
    assert sum(metrics[f"{stage}_ms"] for stage in stages) == metrics["total_ms"]
    check_standard(caller.events)


async def test_an_interruption_pauses_then_clears_and_a_blip_only_pauses(caller):
    await say(caller, "low " * 100)
    await caller.speak(sound(0.06))
    await event(caller, "speech.resumed")
    assert not caller.events_of("output_audio_buffer.cleared")
    await caller.speak(sound(0.4))
    response = (await event(caller, "response.done"))["response"]
    assert response["status_details"] == {"type": "cancelled", "reason": "turn_detected"}
    played = [word["text"] for word in caller.events_of("speech.word")]
    assert response["output"][0]["content"][0]["transcript"].split() == played
    assert len(caller.events_of("speech.paused")) == 2
    assert len(caller.events_of("output_audio_buffer.cleared")) == 1
    check_standard(caller.events)


@pytest.mark.parametrize("kind", ["response.cancel", "output_audio_buffer.clear"])
async def test_the_client_can_cancel(caller, kind):
    await say(caller, "low " * 100)
    caller.send({"type": kind})
    done = await event(caller, "response.done")
    assert done["response"]["status_details"]["reason"] == "client_cancelled"
    assert await caller.wait_quiet(0.2, 5)


async def test_typed_messages_instructions_and_voice(caller, models):
    session = {"instructions": "Be brief.", "audio": {"output": {"voice": "other"}}}
    caller.send({"type": "session.update", "session": session})
    caller.send(typed("Hello <b>there</b> 你好"))
    caller.send({"type": "response.create"})
    await event(caller, "response.done")
    assert [m["content"] for m in models.llm.prompts[0]] == ["Be brief.", "Hello <b>there</b> 你好"]
    assert models.voices.get("other").voice.chunks == ["An answer."]
    updated = await event(caller, "session.updated")
    assert updated["session"]["audio"]["output"]["voice"] == "other"
    check_standard(caller.events)


BAD_EVENTS = [
    ("not json", "invalid_json"),
    (b"\xff\x00", "invalid_json"),
    ("[" * 5000, "invalid_json"),
    ('{"type": "speech.say", "text": "\\ud800"}', "invalid_json"),
    ([], "invalid_event"),
    ({}, "invalid_event"),
    ({"type": "nonsense"}, "unknown_event"),
    ({"type": "speech.say"}, "invalid_event"),
    ({"type": "speech.say", "text": 5}, "invalid_event"),
    ({"type": "speech.say", "text": " "}, "empty_text"),
    ({"type": "speech.say", "text": "a" * 10_001}, "text_too_long"),
    ({"type": "speech.say", "text": "a" * 70_000}, "event_too_large"),
    ({"type": "input_audio_buffer.commit"}, "input_audio_buffer_commit_empty"),
    ({"type": "response.cancel"}, "response_cancel_not_active"),
    ({"type": "conversation.item.create", "item": {"type": "function_call"}}, "invalid_event"),
    ({"type": "session.update", "session": {"prompt": {"id": "p"}}}, "unsupported_parameter"),
    (
        {"type": "session.update", "session": {"audio": {"output": {"voice": "/etc/x.onnx"}}}},
        "unknown_voice",
    ),
]


async def test_each_bad_event_gets_its_error_and_the_call_goes_on(caller):
    for message, _ in BAD_EVENTS:
        caller.channel.send(message if isinstance(message, str | bytes) else json.dumps(message))
    caller.send({"type": "nonsense", "event_id": "mine"})
    await say(caller, "Still here.")
    assert (await event(caller, "error", len(BAD_EVENTS) + 1))["error"]["event_id"] == "mine"
    codes = [error["error"]["code"] for error in caller.events_of("error")]
    assert codes[:-1] == [code for _, code in BAD_EVENTS]
    check_standard(caller.events)


@pytest.mark.logs_error("Transcription raised")
async def test_failed_turns_are_reported_and_the_call_goes_on(caller, models):
    models.stt.text = RuntimeError()
    await caller.speak(sound(0.3))
    await event(caller, "conversation.item.input_audio_transcription.failed")
    assert (await event(caller, "response.done"))["response"]["metadata"]["apology"]
    models.stt.text, models.llm.script = "Hello", [LlmError("The LLM is down.")]
    await caller.speak(sound(0.3))
    assert (await event(caller, "response.done", 2))["response"]["status"] == "failed"
    assert caller.events_of("error")[-1]["error"]["message"] == "The LLM is down."
    await say(caller, "Still here.")
    check_standard(caller.events)


async def test_push_to_talk_as_realtime_clients_do_it(app, caller, models):
    session = {"audio": {"input": {"turn_detection": None}}}
    caller.send({"type": "session.update", "session": session})
    updated = (await event(caller, "session.updated"))["session"]
    assert updated["audio"]["input"]["turn_detection"] is None
    await caller.speak(sound(0.5))
    caller.send({"type": "input_audio_buffer.clear"})
    await caller.speak(sound(0.3))
    machine = app.registry.calls[caller.call_id].conversation.machine
    pause_end = machine.now + 600 * MS
    await until(lambda: machine.now >= pause_end)
    assert not caller.events_of("input_audio_buffer.speech_started")
    caller.send({"type": "input_audio_buffer.commit"})
    caller.send({"type": "response.create"})
    await event(caller, "response.done")
    assert [prompt[-1]["content"] for prompt in models.llm.prompts] == ["Why?"]
    check_standard(caller.events)


@pytest.mark.parametrize("for_the_session", [True, False])
async def test_uninterruptible_speech_plays_out_and_the_caller_is_answered_after(
    caller, for_the_session
):
    if for_the_session:
        detection = {"type": "server_vad", "interrupt_response": False}
        caller.send(
            {
                "type": "session.update",
                "session": {"audio": {"input": {"turn_detection": detection}}},
            }
        )
    caller.send({"type": "speech.say", "text": "low " * 10, "interruptible": for_the_session})
    await event(caller, "output_audio_buffer.started")
    await caller.speak(sound(0.4))
    await event(caller, "response.done", 2)
    assert {done["response"]["status"] for done in caller.events_of("response.done")} == {
        "completed"
    }
    assert not caller.events_of("speech.paused")


async def test_a_turn_ends_though_the_packets_stop(caller):
    speaking = asyncio.create_task(caller.speak(sound(20)))
    await event(caller, "input_audio_buffer.speech_started")
    caller._peer.connection.getSenders()[0]._enabled = False
    await event(caller, "response.done")
    assert not speaking.done()
    speaking.cancel()


async def test_a_greeting_is_heard_and_its_events_wait_for_the_channel(start_app):
    async with Caller((await start_app(Agent(greeting="Hello there."))).url) as caller:
        done = await event(caller, "response.output_audio_transcript.done")
        assert done["transcript"] == "Hello there." and await caller.first_audible(0, WAIT_S)
        assert caller.events[0]["type"] == "session.created"


async def test_calls_do_not_hear_each_other(app):
    async with Caller(app.url) as a, Caller(app.url) as b:
        await asyncio.gather(say(a, "low " * 100), say(b, "high " * 8))
        await a.speak(sound(0.3))
        assert (await event(a, "response.done"))["response"]["status"] == "cancelled"
        assert (await event(b, "response.done"))["response"]["status"] == "completed"
        assert pitch_of(b.audio(), HEAR_RATE) == pytest.approx(1500, abs=10)


async def test_a_hang_up_by_request_reaches_the_caller(app, caller):
    [call_id] = app.registry.calls
    await app.http.post(f"/v1/realtime/calls/{call_id}/hangup")
    with pytest.raises(CallError, match="ended the call"):
        await caller.until(bool, WAIT_S)


@pytest.mark.logs_error("ZeroDivisionError")
async def test_a_fault_in_the_media_path_ends_that_call_and_is_logged(app, caller, caplog):
    [call] = app.registry.calls.values()
    call.conversation.next_frame = lambda: 1 / 0
    await all_ended(app)
    assert "ZeroDivisionError" in caplog.text


async def test_calls_that_end_in_any_way_leave_nothing_behind(app, models, monkeypatch, caplog):
    def held():
        sockets = psutil.Process().net_connections("udp")
        return len(asyncio.all_tasks()), threading.active_count(), len(sockets)

    caplog.set_level("INFO", "voxline")
    before = held()
    models.llm.script = ["Some words to say. ", None]
    async with Caller(app.url) as caller:
        assert await caller.first_audible(caller.send({"type": "response.create"}), WAIT_S)
    await all_ended(app)

    monkeypatch.setattr(peer_module, "SILENT_TIMEOUT_S", 1.0)
    monkeypatch.setattr(webrtc, "RECONNECT_GRACE_S", 0.1)
    async with Caller(app.url) as caller:
        transport = caller._peer.connection.getSenders()[0].transport.transport
        transport._send = lambda data: asyncio.sleep(0)
        await all_ended(app)

    monkeypatch.setattr(peer_module, "CONNECT_TIMEOUT_S", 0.3)
    peer = Peer(["127.0.0.1"], lambda: None, print)
    await app.http.post("/v1/realtime/calls", data=await peer.offer())
    await peer.close()
    await all_ended(app)

    for reason in ("the peer hung up", "the peer vanished", "it never connected"):
        assert reason in caplog.text
    await app.http.session.close()
    await until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
    gc.collect()
    assert models.llm.open == 0
    assert not [thing for thing in gc.get_objects() if type(thing) is ServerCall]


async def test_speed_profile_and_style_change_in_mid_call(caller, models):
    voice, output = models.voices.default.voice, {"speed": 2, "profile": "quality", "style": "Calm"}
    voice.takes_style = True
    await say(caller, "One two.")
    caller.send({"type": "session.update", "session": {"audio": {"output": output}}})
    updated = await event(caller, "session.updated")
    assert updated["session"]["audio"]["output"].items() >= {"voice": "tones", **output}.items()
    caller.send({"type": "speech.say", "text": "One two."})
    await event(caller, "response.done", 2)
    ends = [word["end_ms"] for word in caller.events_of("speech.word")]
    assert ends == pytest.approx([200, 400, 100, 200], abs=15) and voice.styles == [None, "Calm"]
    check_standard(caller.events)
