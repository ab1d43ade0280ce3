import base64
import json
from types import SimpleNamespace

import aiohttp
import numpy as np
import pytest
from aiohttp import web

from support import waiting
from support.calls import socket_fills, synthesis_stops
from support.fakes import ToneVoice, pitch_of, skip_time, speak_with
from voxline.server.speech import socket as speech_socket
from voxline.server.speech.params import MAX_INPUT_CHARS
from voxline.tts import VoiceError
from voxline.tts.speech import SpeechStream

ROUTE = "/v1/audio/speech/stream"
PCM = {"type": "session.config", "response_format": "pcm"}
DONE, CANCEL = {"type": "input.done"}, {"type": "input.cancel"}


@pytest.fixture
async def socket(app):
    async with app.http.ws_connect(ROUTE) as socket:
        yield socket


async def send(socket, *messages):
    for one in messages:
        await socket.send_json({"type": "input.text", "text": one} if isinstance(one, str) else one)


async def until(socket, kind):
    """The events up to one of that kind, and the audio among them."""
    events, audio = [], bytearray()
    while not events or events[-1]["type"] != kind:
        data = (await socket.receive(30)).data
        if isinstance(data, bytes):
            audio += data
        else:
            events.append(json.loads(data))
    return events, bytes(audio)


def pitch(audio):
    return round(pitch_of(np.frombuffer(audio, "<i2"), 24_000), -2)


async def test_text_is_spoken_while_it_is_still_being_written(socket):
    await send(socket, PCM, "It is ", "$2", ".50. And")
    first, audio = await until(socket, "audio.done")
    assert first[0]["sentence_text"] == "It is $2.50." and first[-1]["total_bytes"] == len(audio)
    await send(socket, " more", DONE)
    rest, _ = await until(socket, "session.done")
    words = [(e["text"], e["text_end"], e["start_ms"]) for e in first + rest if "text_end" in e]
    assert words == [
        ("It", 2, 0),
        ("is", 5, 200),
        ("$2.50.", 12, 400),
        ("And", 16, 900),
        ("more", 21, 1100),
    ]
    assert rest[-1] == {
        "type": "session.done",
        "utterance_index": 0,
        "total_sentences": 2,
        "cancelled": False,
    }


async def test_word_timestamps_come_as_vllm_omni_sends_them(socket):
    await send(socket, {"type": "session.config", "word_timestamps": True}, "One. Two three.", DONE)
    events, binary = await until(socket, "session.done")
    chunks = [e for e in events if e["type"] == "audio.chunk" and e["sentence_index"] == 1]
    assert not binary and base64.b64decode(chunks[0]["audio_b64"]).startswith(b"RIFF")
    assert chunks[-1]["timestamps"] == [
        {"word": "Two", "start_ms": 0, "end_ms": 200},
        {"word": "three.", "start_ms": 200, "end_ms": 400},
    ]


async def test_texts_are_spoken_in_order_each_with_its_own_settings(socket, models):
    await send(socket, PCM, "low", DONE, {"type": "session.config", "voice": "other"}, "high", DONE)
    assert [pitch((await until(socket, "session.done"))[1]) for _ in range(2)] == [300, 1500]
    assert models.voices.get("other").voice.chunks == ["high"]


async def test_a_cancel_is_heard_behind_unread_audio_and_nothing_old_follows_it(
    app, socket, models, monkeypatch
):
    texts, write = [], SpeechStream.write
    monkeypatch.setattr(SpeechStream, "write", lambda s, text: texts.append(text) or write(s, text))
    await send(socket, PCM, "low " * 5000, DONE, "low", DONE)
    await socket_fills(app)
    await synthesis_stops(models)
    await send(socket, CANCEL, "high", DONE)
    await waiting.until(lambda: "high" in texts)  # So the cancel before it has been read too.
    ends = [await until(socket, "session.done") for _ in range(3)]
    assert [events[-1]["cancelled"] for events, _ in ends] == [True, True, False]
    assert not ends[1][1] and pitch(ends[2][1]) == 1500
    assert models.voices.default.voice.windows < 2000


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("{", "invalid_json"),
        ('{"type": "sing"}', "invalid_request"),
        ('{"type": "input.text", "text": 5}', "invalid_request"),
        ('{"type": "session.config", "voice": "../x.onnx"}', "unknown_voice"),
        ('{"type": "session.config", "sample_rate": 8000}', "invalid_request"),
    ],
    ids=lambda value: value[:30],
)
async def test_a_bad_message_gets_an_error_and_the_session_goes_on(socket, message, code):
    await socket.send_str(message)
    assert (await socket.receive_json())["code"] == code
    await send(socket, PCM, "high", DONE)
    assert pitch((await until(socket, "session.done"))[1]) == 1500


async def test_after_refused_text_nothing_more_of_that_utterance_is_spoken(socket, models):
    await send(socket, PCM, "Yes. ", "a" * MAX_INPUT_CHARS, "Delete it.", DONE, "Next.", DONE)
    events, _ = await until(socket, "session.done")
    await until(socket, "session.done")
    assert [event["code"] for event in events if event["type"] == "error"] == ["text_too_long"]
    assert models.voices.default.voice.chunks == ["Yes.", "Next."]


async def test_only_a_socket_with_nothing_to_send_is_idle(app, monkeypatch):
    async def send_slowly(socket, data):
        clock.now += 1
        await skip_time(speech_socket.IDLE_TIMEOUT_S)
        await send_bytes(socket, data)

    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    send_bytes = web.WebSocketResponse.send_bytes
    monkeypatch.setattr(web.WebSocketResponse, "send_bytes", send_slowly)
    monkeypatch.setattr(speech_socket, "time", clock)
    monkeypatch.setattr(speech_socket, "IDLE_TIMEOUT_S", 0.01)
    async with app.http.ws_connect(ROUTE) as socket:
        await send(socket, PCM, "low " * 10, DONE)
        events, audio = await until(socket, "session.done")
        assert audio and not [event for event in events if event["type"] == "error"]
        clock.now += 1
        assert (await socket.receive_json())["code"] == "idle_timeout"


async def test_closing_frees_the_stream(app, socket):
    await send(socket, "low " * 1000, {"type": "session.close"})
    async for _ in socket:
        pass
    assert socket.close_code == 1000 and not len(app.registry.streams)


async def test_only_allowed_sites_may_connect(start_app):
    app = await start_app(origins=["https://ours.example"])
    for origin in ("https://ours.example", app.url):
        await (await app.http.ws_connect(ROUTE, origin=origin)).close()
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await app.http.ws_connect(ROUTE, origin="https://other.example")


async def test_a_failed_voice_is_reported_without_its_address(app, models):
    class Unreachable(ToneVoice):
        def synthesize(self, phrase):
            raise VoiceError("The voice at http://tts.internal/v1 gave no answer.")

    speak_with(models, Unreachable())
    response = await app.http.post("/v1/audio/speech", json={"input": "low"})
    async with app.http.ws_connect(ROUTE) as socket:
        await send(socket, "low", DONE)
        events, _ = await until(socket, "error")
    for error in ((await response.json())["error"], events[-1]):
        assert "The voice gave no answer." in error["message"]
