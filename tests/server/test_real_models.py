"""Whole conversations on the default models."""

import asyncio
import math
import time

import numpy as np
import psutil
import pytest
from aiohttp import request
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.contrib.media import MediaPlayer, MediaRecorder

from support.calls import ask, check_standard, event, receives, say, typed
from support.fakes import speak_with
from support.process import serving
from support.speech import assert_says, clip, spoken, steady_voice, transcribe
from support.waiting import WAIT_S, until
from voxline.agent import Agent
from voxline.agent.models.settings import ModelSettings
from voxline.agent.models.shared import load_models
from voxline.llm.engines import local as local_llm
from voxline.media.audio import HEAR_RATE, SEND_RATE
from voxline.media.files import read_audio, wav_writer
from voxline.media.webrtc import internals
from voxline.probe.caller import Caller
from voxline.probe.measure import Clip, audible_times
from voxline.tts.engines import piper_model

pytestmark = pytest.mark.models


@pytest.fixture
async def models():
    """Real models in this process, where their work can be counted."""
    models = load_models(ModelSettings(voice="en_US-ljspeech-medium", turn_model="none"), Agent())
    speak_with(models, steady_voice("en_US-ljspeech-medium"))
    yield models
    await models.close()


async def test_a_question_gets_a_spoken_answer_and_a_follow_up_does_too(server):
    questions = clip("What is the capital of France?"), clip("And what about Japan?")
    async with Caller(server.url) as caller:
        answers = [await ask(caller, question) for question in questions]
    heard = caller.events_of("conversation.item.input_audio_transcription.completed")
    assert heard[0]["transcript"] == "What is the capital of France?"
    written = [e["transcript"] for e in caller.events_of("response.output_audio_transcript.done")]
    for answer, text, capital in zip(answers, written, ("Paris", "Tokyo"), strict=True):
        assert capital in text
        assert_says(answer, text)
    check_standard(caller.events)


async def test_plain_aiortc_with_no_data_channel_holds_a_conversation(server, tmp_path):
    with wav_writer(tmp_path / "question.wav", SEND_RATE) as write:
        write(spoken("What is the capital of Italy?"))
    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    sender = peer.addTrack(MediaPlayer(tmp_path / "question.wav").audio)
    internals.bind_only(sender.transport, ["127.0.0.1"])
    recorder, frames = MediaRecorder(tmp_path / "answer.wav"), []

    @peer.on("track")
    def record(track):
        async def keep_frame():
            frames.append(frame := await receive())
            return frame

        receive, track.recv = track.recv, keep_frame
        recorder.addTrack(track)

    replies = server.log.read_text().count("outcome=completed")
    await peer.setLocalDescription()
    offer = {"sdp": peer.localDescription.sdp, "type": "offer"}
    async with request("POST", f"{server.url}/offer", json=offer) as response:
        await peer.setRemoteDescription(RTCSessionDescription(**await response.json()))
    await recorder.start()
    await until(lambda: server.log.read_text().count("outcome=completed") != replies)
    count = len(frames)
    await until(lambda: len(frames) > count + 15)  # Its jitter buffer holds the last of it.
    await recorder.stop()
    await peer.close()
    assert "rome" in transcribe(read_audio(tmp_path / "answer.wav", HEAR_RATE, 60))


@pytest.mark.parametrize("by_voice", [True, False])
async def test_after_a_cancellation_no_old_audio_arrives_and_inference_stops(
    start_app, models, monkeypatch, by_voice
):
    runs = []
    for owner, name in [(local_llm._KvCache, "advance"), (piper_model._Stage, "window")]:
        step = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, f=step, n=name: runs.append(n) or f(*a))
    monkeypatch.setattr(local_llm, "ENOUGH_TOKENS", local_llm.MAX_TOKENS)
    interruption = clip("Hold on a moment please.")

    async def no_new_answer(*_):
        yield "***"

    app = await start_app(Agent(apology="", locked=False))
    async with Caller(app.url) as caller:
        instructions = "You tell very long stories."
        caller.send(typed("Tell me a long story about a dragon."))
        caller.send({"type": "session.update", "session": {"instructions": instructions}})
        await caller.first_audible(caller.send({"type": "response.create"}), WAIT_S)
        monkeypatch.setattr(models.llm, "answer", no_new_answer)
        if by_voice:
            speaking = asyncio.create_task(caller.speak(interruption))
        else:
            caller.send({"type": "response.cancel"})
        await event(caller, "output_audio_buffer.cleared")
        await receives(caller, packets=10)  # The fade.
        for scheduler in models.schedulers:
            await scheduler.run(int, math.inf)  # This follows the one step that was under way.
        cancelled, count = time.monotonic(), len(runs)
        await receives(caller, packets=125)
        assert set(runs) == {"advance", "window"} and len(runs) == count
        assert not audible_times(caller.heard, cancelled)
        if by_voice:
            await speaking
        await say(caller, "This is something new.")
        assert await caller.wait_quiet(0.3, WAIT_S)
    assert transcribe(caller.audio(cancelled)) == "this is something new"


async def test_a_backchannel_lets_the_reply_go_on_and_a_lone_stop_does_not(server):
    okay, stop = clip("Okay."), clip("Stop.")
    async with Caller(server.url) as caller:
        await say(caller, "The river runs past the mill and under the old stone bridge. " * 5)
        await event(caller, "speech.word", 5)  # Until then, a soft word could be taken for echo.
        await caller.speak(okay)
        await event(caller, "speech.resumed")
        assert not caller.events_of("input_audio_buffer.speech_started")
        await event(caller, "speech.word", len(caller.events_of("speech.word")) + 4)
        await caller.speak(stop)
        assert (await event(caller, "response.done"))["response"]["status"] == "cancelled"
        heard = await event(caller, "conversation.item.input_audio_transcription.completed")
    assert "stop" in heard["transcript"].lower()


async def test_a_hesitation_does_not_end_the_turn(server):
    start, rest = clip("I would like to know, um,"), clip("the capital of France.")
    pause = [np.zeros_like(start.frames[0])] * 35
    whole = np.concatenate([*start.frames[: start.last + 1], *pause, *rest.frames[rest.first :]])
    async with Caller(server.url) as caller:
        await caller.speak(Clip.of(whole))
        heard = await event(caller, "conversation.item.input_audio_transcription.completed")
    assert "like to know" in heard["transcript"] and "France" in heard["transcript"]


async def test_without_an_agent_neither_whisper_nor_an_llm_is_loaded():
    interruption = clip("Excuse me.")
    with serving(env={"VOXLINE_AGENT": "none"}) as server:
        async with Caller(server.url) as caller:
            await say(caller, "This sentence goes on and on, and will never be heard to its end.")
            await caller.speak(interruption)
            assert (await event(caller, "response.done"))["response"]["status"] == "cancelled"
        if hasattr(psutil.Process, "memory_maps"):
            mapped = " ".join(m.path for m in psutil.Process(server.process.pid).memory_maps())
            assert "onnxruntime" in mapped and "ctranslate2" not in mapped
    assert server.process.returncode == 0


async def test_an_llm_that_is_down_is_named_and_the_call_goes_on(unused_tcp_port):
    url = f"http://127.0.0.1:{unused_tcp_port}"
    with serving("--llm-url", url, "--llm-model", "any") as server:
        async with Caller(server.url) as caller:
            await caller.speak(clip("Is anybody there?"))
            told = (await event(caller, "error"))["error"]["message"]
            await say(caller, "Still here.")
        assert f"{url} can't be reached" in server.log.read_text()
    assert "can't be reached" in told and url not in told
