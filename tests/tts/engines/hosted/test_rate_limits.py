"""A service that answers 429 delays a phrase, and does not lose it."""

import asyncio
import re

import pytest

from support.fakes import ToneVoice
from support.process import voxline
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.speech import SpeechStream
from voxline.tts.voice_set import Voices

BUSY, TEXT = {"status": 429}, "First. Second. Third."


@pytest.fixture(params=["elevenlabs:abc123", "azure:en-US-JennyNeural"])
def voice(request):
    return request.param


async def speak(runner, **how):
    """Returns the words that were spoken, and the problems' codes."""
    speech = SpeechStream(SpeechOptions(runner), 24_000, (problems := []).append)
    speech.write(TEXT)
    speech.finish()
    words = [word.text async for piece in speech.pieces(**how) for word in piece.words]
    return " ".join(words), [problem.code for problem in problems]


async def test_a_phrase_waits_for_a_free_slot(service, voice):
    service.answers = [{"body": service.pcm}, *[BUSY] * 8]
    assert await speak(service.load(voice)) == (TEXT, [])
    asked = [re.search("First|Second|Third", request.body)[0] for request in service.requests]
    assert asked == ["First", *["Second"] * 9, "Third"]


async def test_the_warm_up_waits_too(service, voice):
    service.answers = [BUSY] * 4
    await Voices([runner := service.load(voice)]).warm_up()
    assert len(runner.warm_up_pcm) == 12_000


@pytest.mark.parametrize("is_call", [True, False])
async def test_a_long_retry_after_is_too_long_only_for_a_call(service, voice, is_call, monkeypatch):
    sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda s: sleep(0) if s == 60 else sleep(s))
    service.answers = [BUSY | {"headers": {"Retry-After": "60"}}]
    words, codes = await speak(service.load(voice), after_calls=not is_call)
    assert (words, set(codes)) == (("", {"tts_failed"}) if is_call else (TEXT, set()))


async def test_speech_ends_where_the_wait_did_and_skips_nothing(service, voice, monkeypatch):
    monkeypatch.setattr("voxline.tts.running.busy.SILENCE_S", 0)
    service.answers = [{"body": service.pcm}, BUSY]
    assert await speak(service.load(voice)) == ("First.", ["tts_failed"] * 2)


async def test_a_fallback_voice_speaks_for_a_service_that_stays_busy(service, voice):
    service.answers = [BUSY] * 100
    voices = Voices([service.load(voice)], VoiceRunner(ToneVoice()))
    assert await speak(voices.default) == (TEXT, ["tts_fallback"])
    await voices.close()


async def test_say_writes_the_whole_text(service, voice, tmp_path):
    service.answers = [*[{"body": service.pcm}] * 3, *[BUSY] * 4]
    arguments = "say", TEXT, "--voice", f"{voice}#url={service.url}", "-o", tmp_path / "out.wav"
    done = await asyncio.to_thread(voxline, *arguments)
    assert done.returncode == 0 and "Third" in service.requests[-1].body, done.stderr
