"""Whichever endpoint refuses, fails or hangs, a caller on WebRTC hears something."""

import time

import pytest
from aiohttp import web

from support.calls import check_standard, event
from support.endpoints import refusal, serving_endpoints
from support.fakes import ToneVoice, pitch_of, sound
from support.waiting import WAIT_S
from voxline.agent import Agent
from voxline.llm.engines import remote as remote_llm
from voxline.llm.engines.remote import RemoteLlm
from voxline.media.audio import HEAR_RATE
from voxline.probe.caller import Caller
from voxline.probe.light_caller import LightCaller
from voxline.stt.engines import remote as remote_stt
from voxline.stt.engines.remote import RemoteStt
from voxline.tts.engines.remote import RemoteVoice
from voxline.tts.options import SpeechOptions
from voxline.tts.running import runner
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.voice_set import Voices

FAULTS = {
    "refuses": lambda: refusal(401),
    "fails": lambda: web.Response(status=502, text="<html>Bad Gateway</html>"),
    "hangs": lambda: "hang",
}
TIMEOUTS = {
    "llm": (remote_llm, "STALL_TIMEOUT_S"),
    "stt": (remote_stt, "TIMEOUT_S"),
    "tts": (runner, "TIMEOUT_S"),
}
REMOTE_PITCH, LOCAL_PITCH = 1500, 600


@pytest.fixture
async def endpoints(models):
    async with serving_endpoints() as endpoints:
        models.llm = RemoteLlm(endpoints.url, "tiny", None)
        models.stt = RemoteStt(endpoints.url, "tiny", None, "en")
        models.voices = Voices([VoiceRunner(RemoteVoice(endpoints.url)), VoiceRunner(ToneVoice())])
        models.speech_options = SpeechOptions(models.voices.default)
        await models.llm.prepare([{"role": "system", "content": ""}])
        yield endpoints


async def speak_and_listen(caller):
    """Returns the pitch of what was heard, and the last response."""
    _, end = await caller.speak(sound(0.4))
    assert await caller.first_audible(end, WAIT_S), caller.errors()
    assert await caller.wait_quiet(0.3, WAIT_S)
    pitch = round(pitch_of(caller.audio(end, time.monotonic()), HEAR_RATE), -2)
    return pitch, caller.events_of("response.done")[-1]["response"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("role", TIMEOUTS)
async def test_the_caller_hears_an_apology_and_the_next_turn_is_answered(
    start_app, endpoints, monkeypatch, role, fault
):
    async with Caller((await start_app(Agent(apology="So sorry."))).url) as caller:
        await event(caller, "session.created")
        with monkeypatch.context() as patch:
            if fault == "hangs":
                patch.setattr(*TIMEOUTS[role], 0.5)
            endpoints.faults[role] = [FAULTS[fault]() for _ in range(20)]
            pitch, apology = await speak_and_listen(caller)
        assert pitch == (LOCAL_PITCH if role == "tts" else REMOTE_PITCH)
        assert apology["metadata"] == {"apology": f"{role}_failed"}
        assert apology["output"][0]["content"][0]["transcript"] == "So sorry."

        endpoints.faults[role].clear()
        pitch, answer = await speak_and_listen(caller)
        assert (pitch, answer["status"], answer["metadata"]) == (REMOTE_PITCH, "completed", None)
    assert caller.errors() and not any("127.0" in one or "<" in one for one in caller.errors())
    assert "sorry" not in str(endpoints.requests["llm"])
    check_standard(caller.events)


async def test_the_probe_does_not_take_an_apology_for_an_answer(start_app, endpoints):
    endpoints.faults["llm"] = [refusal(401) for _ in range(20)]
    url = (await start_app()).url
    async with Caller(url) as caller, LightCaller(url) as light:
        start, _ = await caller.speak(sound(0.4))
        assert await caller.answer_began(start, WAIT_S) is None
        assert await caller.first_audible(start, 0)
        assert await light.voice_to_voice(sound(0.4)) is None and light.audible_packets
