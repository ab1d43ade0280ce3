"""Whole calls and sidebands over WebSocket, on fake models."""

import asyncio

import aiohttp
import numpy as np
import pytest

from support.calls import event, say
from support.fakes import pitch_of, sound, tone
from support.socket_caller import on_socket
from support.waiting import WAIT_S, until
from voxline.agent import Agent
from voxline.media.audio import HEAR_RATE, SEND_FRAME
from voxline.media.pcm import WireDecoder, WireEncoder
from voxline.server.realtime import routes, session, socket

VOICE = tone(0.4, pitch=200)


@pytest.fixture
async def client(app):
    async with on_socket(app.url) as client:
        yield client


@pytest.mark.parametrize("form", ["audio/pcm", "audio/pcmu", "audio/pcma"])
async def test_a_question_in_odd_pieces_is_answered_in_the_sessions_format(client, form):
    await client.update(audio={side: {"format": {"type": form}} for side in ("input", "output")})
    data = b"".join(map(WireEncoder(form).encode, VOICE.reshape(-1, SEND_FRAME)))
    for start in range(0, len(data), 777):
        await client.append(data[start : start + 777])
    await event(client, "response.done")
    answer = np.concatenate(WireDecoder(form).decode(client.received()))
    assert pitch_of(answer, HEAR_RATE) == pytest.approx(600, abs=10)
    kinds = [one["type"] for one in client.events]
    assert "response.output_audio.delta" not in kinds[kinds.index("response.output_audio.done") :]


async def test_audio_is_never_more_than_its_lead_ahead(client):
    await client.ask("speech.say", "response.done", text="low " * 8)
    began = (await event(client, "response.created"))["at"]
    deltas = client.events_of("response.output_audio.delta")
    assert len(deltas) >= 80
    assert all(n * 0.02 <= d["at"] - began + 0.5 for n, d in enumerate(deltas))


async def test_a_blip_is_no_speech_and_the_clients_truncation_is_the_truth(client, models):
    words = [f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    await client.send("speech.say", text=" ".join(words))
    await event(client, "speech.word", 2)
    await client.append(VOICE[: 3 * SEND_FRAME])
    await event(client, "speech.resumed")
    assert not client.events_of("input_audio_buffer.speech_started")
    fifth = await event(client, "speech.word", 5)
    await event(client, "speech.word", 7)
    await client.update(audio={"input": {"turn_detection": {"create_response": False}}})
    await client.append(VOICE)
    await event(client, "input_audio_buffer.speech_started")
    [item] = (await event(client, "response.done"))["response"]["output"]
    assert not client.events_of("conversation.item.truncated")
    cut = {"item_id": item["id"], "content_index": 0, "audio_end_ms": fifth["start_ms"] - 10}
    await client.ask("conversation.item.truncate", "conversation.item.truncated", **cut)
    await client.respond()
    assert [m["content"] for m in models.llm.prompts[-1][2:]] == [" ".join(words[:4]), "Why?"]


async def test_speech_that_cannot_be_interrupted_is_not_said_to_be(client):
    await client.ask("speech.say", "speech.word", text="low " * 15, interruptible=False)
    await client.append(VOICE)
    await event(client, "response.done", 2)
    kinds = [one["type"] for one in client.events]
    assert "input_audio_buffer.speech_started" not in kinds[: kinds.index("response.done")]


async def test_a_commit_that_is_too_long_says_what_was_lost(client, monkeypatch):
    monkeypatch.setattr(session, "MAX_UTTERANCE_S", 1)
    await client.update(audio={"input": {"turn_detection": None}})
    await client.append(tone(2, pitch=200))
    assert await client.refused("input_audio_buffer.commit") == "unsupported_parameter"


async def test_truncating_what_is_being_said_stops_it(client):
    await client.send("speech.say", text="low " * 100)
    item_id = (await event(client, "response.output_audio.delta"))["item_id"]
    assert await client.refused("conversation.item.delete", item_id=item_id) == "item_in_progress"
    await client.ask("conversation.item.truncate", "response.done", item_id=item_id, audio_end_ms=0)
    got = await client.ask(
        "conversation.item.retrieve", "conversation.item.retrieved", item_id=item_id
    )
    assert got["item"]["content"][0]["transcript"] == ""


@pytest.mark.parametrize("detection", [None, {"type": "server_vad"}])
async def test_a_recording_is_cleared_or_committed_and_answered_once(client, models, detection):
    await client.update(audio={"input": {"turn_detection": detection}})
    await client.append(tone(3, pitch=200))
    await client.ask("input_audio_buffer.clear", "input_audio_buffer.cleared")
    await client.append(tone(12, pitch=200))
    await client.send("input_audio_buffer.commit")
    await client.respond()
    assert models.stt.seconds == [pytest.approx(12.2, abs=0.3)]
    assert len(client.events_of("response.created")) == 1


async def test_a_greeting_and_a_hang_up_reach_the_client(start_app):
    async def leave(call):
        call.hang_up()

    app = await start_app(Agent(greeting="Good bye.", on_call=leave))
    async with on_socket(app.url) as client:
        await asyncio.wait_for(client.reading, WAIT_S)
        assert client.events[-1]["type"] == "call.ended" and client.received()
        assert client.socket.close_code == 1000


async def test_no_call_is_left_by_a_failed_handshake_a_departure_or_a_client_that_never_reads(
    app, monkeypatch
):
    async def all_ended():
        await until(lambda: not app.registry.calls)

    assert (await app.http.get("/v1/realtime")).status == 400
    async with on_socket(app.url) as client:
        await client.ask("speech.say", "speech.word", text="low " * 100)
    await all_ended()
    monkeypatch.setattr(socket, "FLUSH_TIMEOUT_S", 0.1)
    deaf = await app.http.ws_connect("/v1/realtime")
    with pytest.raises(ConnectionError):
        for _ in range(10_000):
            await deaf.send_json(
                {"type": "session.update", "session": {"instructions": "x" * 30_000}}
            )
    await all_ended()


async def test_a_sideband_follows_and_steers_a_call_and_ends_with_it(app, caller, monkeypatch):
    [call_id] = app.registry.calls
    monkeypatch.setattr(routes, "MAX_SIDEBANDS", 1)
    async with on_socket(app.url, f"?call_id={call_id}") as side:
        await caller.speak(sound(0.4))
        await event(side, "conversation.item.input_audio_transcription.completed")
        await side.update(instructions="From the side.")
        assert (await event(caller, "session.updated"))["session"][
            "instructions"
        ] == "From the side."
        assert await side.refused("input_audio_buffer.append", audio="") == "unsupported_event"
        with pytest.raises(aiohttp.WSServerHandshakeError, match="409"):
            await app.http.ws_connect(f"/v1/realtime?call_id={call_id}")
    await say(caller, "Still here.")
    assert not caller.events_of("error") and not side.received()
    # The server frees the slot once it has seen the close.
    await until(lambda: not app.http.app[routes.SESSIONS][call_id].sidebands)
    async with on_socket(app.url, f"?call_id={call_id}") as side:
        await app.http.post(f"/v1/realtime/calls/{call_id}/hangup")
        await asyncio.wait_for(side.reading, WAIT_S)
        assert side.events[-1]["type"] == "call.ended"
