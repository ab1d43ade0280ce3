"""Provides the callers' speech, either synthesised in several voices or read from recordings."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soxr

from voxline.media.audio import FRAME_S, SEND_FRAME, SEND_RATE, Samples
from voxline.media.files import read_audio
from voxline.probe.measure import Clip
from voxline.tts import Phrase
from voxline.tts.engines.piper import PiperVoice

VOICES = ["en_GB-cori-high", "en_US-john-medium", "en_US-norman-medium", "en_US-ljspeech-medium"]
PAUSE_S = 0.7
_HUM, _HUM_PHONEMES = "Mm-hm.", "əmhˈəm."  # eSpeak would spell it out.

_load = functools.cache(PiperVoice)


def _halves(text: str, voice_name: str) -> tuple[Samples, Samples]:
    """Speaks `text` whole and cuts it at " | ", so the first half keeps its natural intonation."""
    voice = _load(voice_name)
    before, _, after = text.partition(" | ")
    windows = list(voice.synthesize(Phrase([*before.split(), *after.split()])))
    pcm = soxr.resample(np.concatenate([w.pcm for w in windows]), voice.rate, SEND_RATE)
    times = windows[1].word_times
    cut = round(times[len(before.split())][0] * SEND_RATE) if after else len(pcm)
    pcm[cut - 120 : cut] *= np.linspace(1, 0, 120)
    return pcm[:cut], pcm[cut:]


def _hum(voice_name: str) -> Samples:
    voice = _load(voice_name)
    (rendering := voice._model.start()).encode(voice.inputs(_HUM_PHONEMES)[0])
    return soxr.resample(np.concatenate([*rendering.windows()]), voice.rate, SEND_RATE)


def whole(text: str, voice_name: str = "en_US-john-medium") -> Clip:
    """Speaks `text` with no cut and no fade."""
    voice = _load(voice_name)
    pcm = np.concatenate([window.pcm for window in voice.synthesize(Phrase(text.split()))])
    return Clip.of(soxr.resample(pcm, voice.rate, SEND_RATE))


def sentence(text: str, voice: str) -> Clip:
    return Clip.of(_halves(text, voice)[0])


def remark(text: str, voice: str) -> Clip:
    """Speaks a word or two. It is cut from a longer text, since some voices babble on so little."""
    for _ in range(10):
        pcm = _hum(voice) if text == _HUM else _halves(f"{text} | That is what I said.", voice)[0]
        clip = Clip.of(pcm)
        if (clip.last - clip.first) * FRAME_S < 0.6 + 0.05 * len(text):
            break
    return clip


def hesitation(text: str, voice: str) -> Clip:
    """Speaks `text` with PAUSE_S of silence in place of its " | "."""
    first, second = map(Clip.of, _halves(text, voice))
    pause = [np.zeros(SEND_FRAME, np.float32)] * round(PAUSE_S / FRAME_S)
    frames = [*first.frames[: first.last + 1], *pause, *second.frames[second.first :]]
    return Clip.of(np.concatenate(frames))


def recordings(folder: Path | None, pattern: str) -> dict[str, Clip]:
    paths = sorted(folder.glob(pattern)) if folder else []
    return {path.stem: Clip.of(read_audio(path, SEND_RATE, 600)) for path in paths}


def in_turn(texts: list[str], times: int = 1) -> Iterator[tuple[str, str]]:
    """Yields each text `times` times, each time with another voice."""
    for repeat in range(times):
        for index, text in enumerate(texts):
            yield text, VOICES[(index + repeat) % len(VOICES)]
