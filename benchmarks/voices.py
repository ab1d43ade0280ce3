"""Synthesises a caller's speech, for the cases of which there is no recording."""

import functools

import numpy as np
import soxr

from voxline.media.audio import FRAME_S, SEND_FRAME, SEND_RATE, Samples
from voxline.probe.measure import Clip
from voxline.tts import Phrase
from voxline.tts.engines.piper import PiperVoice

VOICES = ["en_GB-cori-high", "en_US-john-medium", "en_US-norman-medium", "en_US-ljspeech-medium"]
PAUSE_S = 0.7
_FADE = 120

_load = functools.cache(PiperVoice)


def whole(text: str) -> Clip:
    return Clip.of(_spoken(text.split(), VOICES[1])[0])


def hesitation(text: str, voice_name: str) -> Samples:
    """Speaks `text` with PAUSE_S of silence in place of its " | ".

    The sentence is spoken whole and then cut, so that its first half does not sound finished.
    """
    before, after = (half.split() for half in text.split(" | "))
    pcm, starts_s = _spoken([*before, *after], voice_name)
    cut = round(starts_s[len(before)] * SEND_RATE)
    pcm[cut - _FADE : cut] *= np.linspace(1, 0, _FADE)
    first, second = Clip.of(pcm[:cut]), Clip.of(pcm[cut:])
    pause = [np.zeros(SEND_FRAME, np.float32)] * round(PAUSE_S / FRAME_S)
    return np.concatenate([*first.frames[: first.last + 1], *pause, *second.frames[second.first :]])


def _spoken(words: list[str], voice_name: str) -> tuple[Samples, list[float]]:
    """Returns the audio at SEND_RATE, and the second at which each word starts."""
    voice = _load(voice_name)
    windows = list(voice.synthesize(Phrase(words)))
    pcm = soxr.resample(np.concatenate([one.pcm for one in windows]), voice.rate, SEND_RATE)
    return pcm, [start for one in windows for start, _ in one.word_times or ()]
