import acoustics
import numpy as np
import pytest

from support.speech import recordings
from support.voices import at, frames_of, held_out, silence
from voxline.agent.listener.stages.stage import HeardFrame
from voxline.agent.listener.stages.voice import VoiceStage
from voxline.agent.listener.whispering import Whispering
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio
from voxline.media.vad import SileroModel


@pytest.fixture(scope="module")
def silero():
    return SileroModel()


@pytest.fixture(scope="module")
def whispers():
    chance = np.random.default_rng(0)
    return [at(acoustics.whispered(pcm, chance), below_db=20) for pcm in held_out("coffee")[:12]]


def voiced(silero, pcm, played=()):
    stage, frames = VoiceStage(silero), [HeardFrame(one, played) for one in frames_of(pcm)]
    for frame in frames:
        stage.begin(frame)
        stage.process(frame)
    return np.array([frame.is_voiced for frame in frames])


def share_heard(silero, whispers, played=()):
    padded = [np.concatenate((silence(0.5), pcm)) for pcm in whispers]
    return np.mean([voiced(silero, pcm, played)[25:].mean() for pcm in padded])


def test_whispers_get_a_second_hearing_unless_they_may_be_echo(silero, whispers):
    heard = share_heard(silero, whispers)
    assert heard > 0.75 and heard > share_heard(silero, whispers, [silence(0.02)]) + 0.1


@pytest.mark.parametrize("gain", [1, 0.1])
def test_kitchen_noise_is_no_whisper(silero, gain):
    [path] = recordings("dishes.wav")
    assert not voiced(silero, read_audio(path, HEAR_RATE, 120) * np.float32(gain)).any()


def test_steady_noise_and_a_pitched_sound_never_reach_silero(silero, monkeypatch):
    monkeypatch.setattr(silero, "score", pytest.fail)
    hiss = np.random.default_rng(0).normal(0, 1e-4, HEAR_RATE).astype("f")
    buzz = (np.arange(HEAR_RATE) % 100 / 200 - 0.25).astype("f")
    whispering = Whispering(silero)
    assert not any(whispering.score(frame) for frame in frames_of(hiss, buzz, hiss))
