"""The speed of a real voice."""

from contextlib import closing

import numpy as np
import pytest

from support.speech import assert_says, steady_voice, transcribe
from voxline.runtime.scheduler import Scheduler
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.speech import SpeechStream

pytestmark = pytest.mark.models
TEXT = "The children walked to school together. Then it started to rain, and they ran home."
RATE = 24_000


async def speak(speed):
    with closing(Scheduler("tts")) as scheduler:
        runner = VoiceRunner(steady_voice("en_US-ljspeech-medium"), None, scheduler)
        speech = SpeechStream(SpeechOptions(runner, speed=speed), RATE, pytest.fail)
        speech.write(TEXT)
        speech.finish()
        pieces = [piece async for piece in speech.pieces()]
    return np.concatenate([p.pcm for p in pieces]), [w for piece in pieces for w in piece.words]


@pytest.mark.parametrize("speed", [0.25, 0.8, 2, 4])
async def test_the_audio_and_its_word_times_take_the_speed_that_was_asked_for(speed):
    (usual, usual_words), (pcm, words) = await speak(1), await speak(speed)
    assert len(usual) / len(pcm) == pytest.approx(speed, rel=0.04)
    expected = [word.start_s / speed for word in usual_words]
    assert [word.start_s for word in words] == pytest.approx(expected, abs=0.05, rel=0.02)


async def test_fast_speech_is_understood_and_a_word_begins_at_its_time():
    pcm, words = await speak(2)
    assert_says(pcm, TEXT, RATE)
    assert transcribe(pcm[round(words[11].start_s * RATE) :], RATE) == "and they ran home"
