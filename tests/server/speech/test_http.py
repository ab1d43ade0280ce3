import asyncio
import base64
import io
import json

import aiohttp
import av
import numpy as np
import openai
import pytest

from support.calls import socket_fills, synthesis_stops
from support.fakes import WORD_S, pitch_of
from support.process import serving
from support.speech import assert_says
from support.waiting import until
from voxline.server.calls import admission
from voxline.server.speech.params import MAX_INPUT_CHARS
from voxline.tts import Voice
from voxline.tts.options import SpeechOptions
from voxline.tts.running import runner
from voxline.tts.running.runner import VoiceRunner

SPOKEN = "Good **morning**. The children are walking to school in the rain."
FORMATS = {"mp3": "mp3", "opus": "ogg", "aac": "aac", "flac": "flac", "wav": "wav", "pcm": "s16le"}


def decoded(data, form):
    options = {"format": "s16le", "options": {"sample_rate": "24000"}} if form == "pcm" else {}
    with av.open(io.BytesIO(data), **options) as container:
        assert container.format.name == FORMATS[form] and len(container.streams) == 1
        resampler = av.AudioResampler("flt", "mono", 24_000)
        frames = [out for frame in container.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray().ravel() for frame in frames])


async def through_the_sdk(url, text, form):
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none") as client:
        asked = {"model": "tts-1", "voice": "alloy", "input": text, "response_format": form}
        async with client.audio.speech.with_streaming_response.create(**asked) as response:
            return [part async for part in response.iter_bytes()]


async def post(app, **fields):
    return await app.http.post("/v1/audio/speech", json={"input": "Hello.", **fields})


@pytest.mark.models
@pytest.mark.parametrize("form", FORMATS)
async def test_the_openai_sdk_streams_real_speech_in_every_format(server, form):
    parts = await through_the_sdk(server.url, SPOKEN, form)
    assert len(parts) > 1
    assert_says(decoded(b"".join(parts), form), SPOKEN, 24_000)


@pytest.mark.models
async def test_a_second_voxline_is_a_voice(server):
    with serving("--agent=none", f"--voice={server.url}/v1#voice=en_US-john-medium") as second:
        parts = await through_the_sdk(second.url, SPOKEN, "pcm")
    assert_says(decoded(b"".join(parts), "pcm"), SPOKEN, 24_000)


@pytest.mark.parametrize("form", FORMATS)
async def test_several_sentences_make_one_container(app, form):
    pcm = decoded(b"".join(await through_the_sdk(app.url, "low low. high high.", form)), form)
    assert len(pcm) / 24_000 == pytest.approx(4 * WORD_S + 0.3, abs=0.1)
    assert [round(pitch_of(half, 24_000), -2) for half in np.array_split(pcm, 2)] == [300, 1500]


@pytest.mark.logs_error("The voice tones raised")
async def test_server_sent_events_carry_the_same_audio_and_tell_of_a_lost_chunk(app):
    text = "One. boom. Two."
    whole = await (await post(app, input="One. Two.", response_format="pcm")).read()
    response = await post(app, input=text, response_format="pcm", stream_format="sse")
    assert response.content_type == "text/event-stream"
    events = [
        json.loads(e.removeprefix("data: ")) for e in (await response.text()).split("\n\n")[:-1]
    ]
    assert b"".join(base64.b64decode(event.get("audio", "")) for event in events) == whole
    others = [event["type"] for event in events if event["type"] != "speech.audio.delta"]
    assert others == ["error", "speech.audio.done"]


async def test_a_request_chooses_its_voice_speed_and_style(app, models):
    voice = models.voices.get("other").voice
    voice.takes_style = True
    response = await post(
        app, voice={"id": "other"}, speed=2, instructions="Calm", response_format="pcm"
    )
    assert len(await response.read()) / 48_000 == pytest.approx(WORD_S / 2, abs=0.03)
    assert voice.styles == ["Calm"]


@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [
        ({"voice": "nobody"}, 400, "unknown_voice"),
        ({"voice": "/etc/passwd"}, 400, "unknown_voice"),
        ({"voice": "en_GB-cori-high"}, 400, "unknown_voice"),
        ({"input": " "}, 400, "empty_text"),
        ({"input": None}, 400, "invalid_request"),
        ({"input": "a" * (MAX_INPUT_CHARS + 1)}, 400, "text_too_long"),
        ({"input": "🙂 ---"}, 400, "nothing_to_say"),
        ({"input": "Hello. 你好。"}, 400, "unsupported_script"),
        ({"input": "\ud800"}, 400, "invalid_json"),
        ({"speed": 9}, 400, "invalid_request"),
        ({"speed": float("nan")}, 400, "invalid_request"),
        ({"profile": "best"}, 400, "invalid_request"),
        ({"response_format": "ogg"}, 400, "invalid_request"),
        ({"ref_audio": "file:///x.wav"}, 400, "unsupported_parameter"),
        ({"input": "boom"}, 502, "tts_failed"),
    ],
    ids=lambda value: ascii(value)[:30],
)
@pytest.mark.logs_error("The voice tones raised")
async def test_a_bad_request_gets_an_error_and_no_audio(app, fields, status, code):
    response = await post(app, **fields)
    assert (response.status, (await response.json())["error"]["code"]) == (status, code)


async def test_a_script_in_a_hidden_block_is_no_fault(app):
    assert (await post(app, input="<think>想一想</think>Hello.")).status == 200


async def test_a_slow_client_holds_synthesis_back_and_one_that_leaves_ends_it(app, models):
    response = await post(app, input="low " * 5000, response_format="pcm")
    await socket_fills(app)
    made = await synthesis_stops(models)
    assert made < 2000  # What the sockets' own buffers take.
    response.close()
    await until(lambda: not len(app.registry.streams))
    assert await synthesis_stops(models) < made + 500


@pytest.mark.logs_error("The voice tones raised")
@pytest.mark.parametrize("failures", [1, 3])
async def test_audio_that_lacks_words_does_not_look_whole(app, failures):
    with pytest.raises(aiohttp.ClientError):
        await (await post(app, input=f"One. {'boom. ' * failures}Two.")).read()


async def test_what_is_left_out_on_purpose_is_named(app):
    text = "One. <!-- Hm. -->\n```\nmake\n```\nTwo."
    response = await post(app, input=text)
    assert response.headers["Voxline-Left-Out"] == "comment, code" and await response.read()
    events = await (await post(app, input=text, stream_format="sse")).text()
    assert events.count('"text_left_out"') == 2 and "speech.audio.done" in events
    assert "Voxline-Left-Out" not in (await post(app)).headers


async def test_a_client_that_leaves_before_any_audio_cancels_its_chunk(app, models):
    class Waiting(Voice):
        name, rate = "waiting", 24_000

        async def synthesize(self, phrase):
            try:
                began.set()
                yield await asyncio.Future()
            finally:
                ended.set()

    began, ended = asyncio.Event(), asyncio.Event()
    models.speech_options = SpeechOptions(VoiceRunner(Waiting()))
    asking = asyncio.create_task(post(app))
    await began.wait()
    asking.cancel()
    await asyncio.wait_for(ended.wait(), runner.TIMEOUT_S / 2)


async def test_streams_are_limited(app, monkeypatch):
    monkeypatch.setattr(admission, "MAX_STREAMS", 1)
    async with app.http.ws_connect("/v1/audio/speech/stream"):
        response = await post(app)
    assert response.status == 503 and response.headers["Retry-After"]
