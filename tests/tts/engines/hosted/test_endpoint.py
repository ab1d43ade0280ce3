"""What ElevenLabs and Azure Speech have in common: the stream, the key and the failures."""

import asyncio
import json
import logging
import time
import traceback
import wave

import numpy as np
import pytest
from aiohttp import web

from support.process import voxline
from voxline.runtime.models.files import ModelError
from voxline.tts import Phrase, VoiceError
from voxline.tts.engines.hosted import endpoint
from voxline.tts.options import SpeechOptions
from voxline.tts.voice_set import Voices


@pytest.fixture(params=["elevenlabs:abc123", "azure:en-US-JennyNeural"])
def voice(request, monkeypatch):
    monkeypatch.setattr(endpoint.HostedEndpoint, "retry_delays_s", (0, 0))
    return request.param


def refusal(status, detail):
    return {"status": status, "text": json.dumps({"detail": detail})}


async def test_samples_are_exact_however_the_stream_is_cut(service, voice):
    async def in_odd_pieces(request):
        await (response := web.StreamResponse()).prepare(request)
        for start in range(0, len(service.pcm), 1001):
            await response.write(service.pcm[start : start + 1001])
            await asyncio.sleep(0.001)
        return response

    service.answers = [in_odd_pieces]
    pcm = await service.speak(service.load(voice))
    assert np.array_equal(pcm * 32768, np.frombuffer(service.pcm, "<i2"))


async def test_phrases_share_a_connection_which_outlives_the_stall_timeout(
    service, voice, monkeypatch
):
    await service.speak(runner := service.load(voice))
    loop, skipped_s = asyncio.get_running_loop(), endpoint.STALL_TIMEOUT_S + 1
    loop.call_later(skipped_s, (has_passed := asyncio.Event()).set)
    monkeypatch.setattr(loop, "time", lambda: time.monotonic() + skipped_s)
    await has_passed.wait()
    await service.speak(runner)
    first, second = service.requests
    assert first.port == second.port


async def test_a_call_hears_audio_early_and_an_interruption_closes_the_request(
    service, voice, models, open_conversation
):
    service.answers, service.pcm = [service.never_finish], service.pcm * 10
    models.voices = Voices([service.load(voice)])
    models.speech_options = SpeechOptions(models.voices.default)
    conversation = open_conversation()
    conversation.controls.say("This is a long sentence which the service never finishes.")
    while not conversation.pitches():
        await conversation.run(20)
    assert not service.was_left.is_set()
    await conversation.ask(1000)
    assert conversation.outcomes()[0][0] == "turn_detected"
    await asyncio.wait_for(service.was_left.wait(), endpoint.STALL_TIMEOUT_S / 2)


async def test_say_speaks_mandarin(service, voice, tmp_path):
    voice = f"{voice.replace('en-US-Jenny', 'zh-CN-Xiaoxiao')}#url={service.url}"
    arguments = "say", "我有3个苹果。", "--voice", voice, "-o", tmp_path / "out.wav"
    done = await asyncio.to_thread(voxline, *arguments)
    assert done.returncode == 0, done.stderr
    with wave.open(str(tmp_path / "out.wav")) as file:
        assert file.getnframes() >= 12_000
    body = service.requests[-1].body
    assert "我有三个苹果。" in (body if body[0] == "<" else json.loads(body)["text"])


@pytest.mark.parametrize(
    ("answer", "cause", "attempts"),
    [
        ({"status": 401}, r"refused the key \(HTTP 401\). Check (ELEVENLABS_API|SPEECH)_KEY", 1),
        (refusal(401, {"status": "invalid_api_key", "message": "sk_0123"}), "“invalid_api_key", 1),
        (refusal(401, {"status": "quota_exceeded", "message": "0 left"}), "quota is used up", 1),
        (refusal(402, {"code": "paid_plan_required", "message": "Upgrade"}), "plan.*“Upgrade", 1),
        ({"status": 403, "text": "sk_0123"}, "denied access", 1),
        (refusal(404, {"status": "voice_not_found", "message": "No abc"}), "voice.*“No abc", 1),
        (refusal(422, [{"loc": ["body"], "msg": "Field required"}]), "422: “Field required”", 1),
        (refusal(400, "Odd key sk_0123456789abcdef"), r"400: “Odd key \*\*\*”", 1),
        ({"status": 400, "text": "[" * 100_000}, r"400: “\[{300}”", 1),
        (refusal(429, "insufficient_quota"), "too many requests", 1),
        ({"status": 429, "headers": {"Retry-After": "60"}}, "too many requests", 1),
        ({"status": 502, "text": "<html>Bad gateway</html>"}, r"HTTP 502\.$", 3),
        ({"text": "<html>Sign in</html>", "content_type": "text/html"}, r"not audio\.$", 1),
        ({"status": 307, "headers": {"Location": "/elsewhere"}}, "redirect", 1),
        ({"body": b"odd"}, "middle of a sample", 1),
    ],
)
async def test_each_failure_names_its_cause_and_never_the_key(
    service, voice, answer, cause, attempts, caplog
):
    caplog.set_level(logging.DEBUG)
    service.answers = [answer] * 5
    with pytest.raises(VoiceError, match=cause) as failure:
        await service.speak(service.load(voice))
    assert len(service.requests) == attempts
    assert "sk_0123" not in "".join(traceback.format_exception(failure.value)) + caplog.text


async def test_a_passing_fault_is_retried(service, voice):
    service.answers = [{"status": 503}]
    assert len(await service.speak(service.load(voice))) == 12_000


async def test_a_cut_stream_fails_and_is_not_spoken_again(service, voice):
    async def cut(request):
        response = await service.begin(request)
        await has_audio.wait()
        request.transport.close()
        return response

    service.answers, has_audio = [cut], asyncio.Event()
    with pytest.raises(VoiceError, match="broke off"):
        async for _ in service.load(voice).render(Phrase(["Hello."]), float):
            has_audio.set()
    assert len(service.requests) == 1


@pytest.mark.parametrize("limit", ["STALL_TIMEOUT_S", "REQUEST_TIMEOUT_S"])
async def test_a_stalled_stream_fails(service, voice, limit, monkeypatch):
    monkeypatch.setattr(endpoint, limit, 0.1)
    service.answers = [service.never_finish]
    with pytest.raises(VoiceError, match="took too long"):
        await service.speak(service.load(voice))


@pytest.mark.parametrize("key", ["", " ", "sk_0123\nsk_4567", "“sk_0123”"])
async def test_a_missing_or_mangled_key_is_an_error_at_start(service, voice, key, monkeypatch):
    monkeypatch.setenv("ELEVENLABS_API_KEY", key)
    monkeypatch.setenv("SPEECH_KEY", key)
    with pytest.raises(ModelError, match=r"^Set \w+_KEY to your key for [\w ]+\.$"):
        service.load(voice)


async def test_a_url_needs_its_scheme(service, voice):
    service.url = service.url.removeprefix("http://")
    with pytest.raises(ModelError, match="https://"):
        service.load(voice)
