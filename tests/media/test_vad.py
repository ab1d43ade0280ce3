import numpy as np
import onnxruntime
import pytest
from faster_whisper.utils import get_assets_path
from numpy.lib.stride_tricks import sliding_window_view

from support.speech import recordings, spoken
from voxline.agent.turns.thresholds import NO_TRANSCRIPT_VOICE, VOICED
from voxline.media.audio import HEAR_FRAME, HEAR_RATE, SEND_RATE
from voxline.media.files import read_audio
from voxline.media.opus import Decoder, Encoder
from voxline.media.vad import SileroModel, Vad, VadState
from voxline.probe.measure import Clip


@pytest.fixture(scope="module")
def model():
    return SileroModel()


def frames_of(pcm):
    return np.pad(pcm, (HEAR_RATE, HEAR_RATE - len(pcm) % HEAR_FRAME)).reshape(-1, HEAR_FRAME)


def through_opus(pcm):
    """As a server hears it."""
    encoder, decoder = Encoder(), Decoder()
    frames = [None, *Clip.of(pcm).frames, None, None]
    return np.concatenate([decoder.decode(encoder.encode(frame)) for frame in frames])


def scores(model, pcm):
    vad = Vad(model)
    return np.array([(vad.begin(frame), vad.finish())[1] for frame in frames_of(pcm)])


def test_silence_never_reaches_silero(model, monkeypatch):
    monkeypatch.setattr(model, "score", pytest.fail)
    assert not scores(model, np.zeros(HEAR_RATE, np.float32)).any()


def test_loud_noise_is_not_speech(model):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * HEAR_RATE).astype("f")
    assert scores(model, noise).max() < VOICED


@pytest.mark.models
def test_calls_are_scored_together_as_silero_scores_each_alone(model, monkeypatch):
    speech = spoken("Hello, is anybody there?", HEAR_RATE)
    calls = [frames_of(pcm)[48:] for pcm in (speech, speech[::-1], speech / 4)]
    original = onnxruntime.InferenceSession(f"{get_assets_path()}/silero_vad_v6.onnx")
    state = dict.fromkeys("hc", np.zeros((1, 1, 128), np.float32))
    windows = [sliding_window_view(frames.ravel(), 576)[64::HEAR_FRAME].copy() for frames in calls]
    alone = [original.run(None, {"input": mine, **state})[0] for mine in windows]
    streams, together, sizes, score = [VadState() for _ in calls], [], set(), model.score
    monkeypatch.setattr(model, "score", lambda some, pcm: (sizes.add(len(some)), score(some, pcm)))
    for step in zip(*windows, strict=True):
        for stream, window in zip(streams, step, strict=True):
            model.enqueue(stream, window)
        model.flush(streams[0])
        together.append([stream.probability for stream in streams])
    assert sizes == {3} and alone[0].max() > 0.9
    assert np.transpose(together) == pytest.approx(np.array(alone), abs=1e-4)


def test_kitchen_noise_never_pauses(model):
    [path] = recordings("dishes.wav")
    assert scores(model, read_audio(path, HEAR_RATE, 120)).max() < VOICED


def test_one_spoken_digit_is_enough_to_interrupt(model):
    for path in recordings("digits/*.wav"):
        voiced = (scores(model, through_opus(read_audio(path, SEND_RATE, 5))) >= VOICED).sum()
        assert voiced * HEAR_FRAME >= NO_TRANSCRIPT_VOICE, path.name
