import asyncio
import io

import av
import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from support.fakes import pitch_of, tone
from voxline.media.files import wav_writer
from voxline.tts import Phrase
from voxline.tts.engines.remote import RemoteVoice
from voxline.tts.running import runner
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.voice import VoiceError


async def spoken_by(handler, style=None):
    app = web.Application()
    app.router.add_post("/v1/audio/speech", handler)
    async with TestServer(app) as server:
        remote = VoiceRunner(RemoteVoice(str(server.make_url("/v1")), "vivian", "cosy"))
        try:
            made = remote.render(Phrase(["Hello."], style=style), float)
            return np.concatenate([audio.pcm async for audio in made])
        finally:
            await remote.close()


@pytest.mark.parametrize(
    ("codec", "rate", "layout"),
    [("pcm_s16le", 44_100, "mono"), ("pcm_f32le", 48_000, "stereo"), ("pcm_s16le", 24_000, "mono")],
)
async def test_wav_is_read_at_its_own_rate_however_it_is_cut(codec, rate, layout):
    with av.open(wav := io.BytesIO(), "w", "wav") as container:
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(tone(0.5, rate)[None], "flt", "mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])

    async def handler(request):
        bodies.append(await request.json())
        await (response := web.StreamResponse(headers={"Content-Type": "audio/wav"})).prepare(
            request
        )
        wav.seek(0)
        while block := wav.read(1001):
            await response.write(block)
            await asyncio.sleep(0)
        return response

    bodies = []
    pcm = await spoken_by(handler, "Calm")
    assert len(pcm) == 12_000 and pitch_of(pcm, 24_000) == 600
    streamed = {"response_format": "wav", "stream_format": "audio"}
    assert bodies == [
        {"input": "Hello.", "voice": "vivian", "model": "cosy", "instructions": "Calm", **streamed}
    ]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 400, "text": "No such voice"}, "HTTP 400: “No such voice"),
        ({"status": 401}, "VOXLINE_TTS_API_KEY"),
        ({"body": b"ID3", "content_type": "audio/mpeg"}, "not audio/wav"),
        ({"body": b"RIFF1234WAVEdata1234", "content_type": "audio/wav"}, "no 16- or 32-bit WAV"),
        (None, "gave no audio"),
    ],
)
async def test_each_failure_names_its_cause(answer, cause, monkeypatch):
    async def handler(request):
        if not answer:
            await asyncio.Future()
        return web.Response(**answer or {})

    monkeypatch.setattr(runner, "TIMEOUT_S", 30 if answer else 0.1)
    with pytest.raises(VoiceError, match=cause):
        await spoken_by(handler)


async def test_a_rate_limit_is_waited_out():
    with wav_writer(wav := io.BytesIO(), 24_000) as write:
        write(tone(0.5, 24_000))
    answers = [*[{"status": 429}] * 5, {"body": wav.getvalue(), "content_type": "audio/wav"}]

    async def handler(request):
        return web.Response(**answers.pop(0))

    assert len(await spoken_by(handler)) == 12_000
