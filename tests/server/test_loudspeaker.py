"""A real device's recording of its own echo, in a call."""

import asyncio
import time

import numpy as np
import pytest

from support.calls import event
from support.fakes import speak_with
from support.socket_caller import on_socket
from support.speech import recordings
from support.waiting import until
from voxline.media.audio import FRAME_S, SEND_RATE
from voxline.media.files import read_audio
from voxline.media.vad import SileroModel
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.measure import Clip
from voxline.tts import Audio, Voice

pytestmark = pytest.mark.models


def recording(end):
    [path] = recordings(f"../rooms/echo/farend_singletalk_{end}.wav")
    return read_audio(path, SEND_RATE, 60)[SEND_RATE:]  # The first second is silent.


class RecordedVoice(Voice):
    name, language, rate = "recorded", "en_US", SEND_RATE

    def synthesize(self, phrase):
        yield Audio(recording("lpb"))


async def test_the_agents_voice_as_a_real_microphone_heard_it_is_no_turn(models, start_app):
    models.vad = SileroModel()
    speak_with(models, RecordedVoice())
    microphone = Clip.of(np.pad(recording("mic"), (SEND_RATE // 10, 0)))
    async with ClipCaller((await start_app()).url) as caller:
        began = await caller.start_reply("Recording.")
        await caller.speak(microphone)
        await until(lambda: caller.reply_statuses(began))
    assert caller.reply_statuses(began) == ["completed"]
    assert not caller.arrived("input_audio_buffer.speech_started")


async def test_nor_is_it_on_a_websocket_whose_audio_is_sent_ahead(models, start_app):
    models.vad = SileroModel()
    speak_with(models, RecordedVoice())
    microphone = Clip.of(np.pad(recording("mic"), (SEND_RATE // 10, 0)))
    async with on_socket((await start_app()).url) as caller:
        await caller.ask("speech.say", "response.output_audio.delta", text="Recording.")
        began = time.monotonic()
        for count, frame in enumerate(microphone.frames):
            await asyncio.sleep(began + count * FRAME_S - time.monotonic())
            await caller.append(frame)
        done = await event(caller, "response.done")
    assert done["response"]["status"] == "completed"
    assert not caller.events_of("input_audio_buffer.speech_started")
