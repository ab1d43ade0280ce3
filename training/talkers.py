"""Gathers the tuning half's speech by speaker, and the noises that it is mixed with."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import acoustics
import numpy as np
import soxr
from acoustics import Chance
from numpy.lib.stride_tricks import sliding_window_view
from people_trials import is_held_out, speaker_of

from voxline.media.audio import HEAR_RATE, Samples
from voxline.media.files import read_audio
from voxline.probe.clips import read_clips

FOLDERS = ("accents", "bank", "coffee", "german", "meetings", "words")  # Never `callers/`.
TELEPHONE_RATE = 8000
_ENVELOPE_TERMS = 30  # So many terms of the cepstrum hold the resonances, and not the pitch.

Talker = list[Samples]
"""All that one person has said, without the silence around it."""


def read_talkers(people: Path, folders: Sequence[str] = FOLDERS) -> list[Talker]:
    talkers = defaultdict[tuple[str, str], Talker](list)
    for clip in (clip for folder in folders for clip in read_clips(people / folder)):
        if not is_held_out((labels := clip.labels).file):
            pcm, per_ms = read_audio(clip.path, HEAR_RATE, 120), HEAR_RATE // 1000
            start, end = labels.start_ms or 0, labels.end_ms or len(pcm) / per_ms
            speech = pcm[max(0, round(start - 40)) * per_ms : round(end + 60) * per_ms]
            talkers[speaker_of(labels.file), labels.model_dump().get("role", "")].append(speech)
    return list(talkers.values())


def at_speed(pcm: Samples, speed: float) -> Samples:
    """Change the pace, the pitch and the resonances together, which makes another person."""
    return soxr.resample(pcm, HEAR_RATE * speed, HEAR_RATE, "LQ")


def at_pitch(pcm: Samples, factor: float) -> Samples:
    """Change the pitch and keep the resonances, which is the same person in another mood."""
    size = 512
    padded = np.pad(at_speed(pcm, factor), size)
    taper = np.sqrt(np.hanning(size + 1)[:-1], dtype=np.float32)
    spectra = np.fft.rfft(sliding_window_view(padded, size)[:: size // 2] * taper)
    cepstra = np.fft.irfft(np.log(np.abs(spectra) + 1e-7))[:, 1:_ENVELOPE_TERMS]
    angles, terms = np.linspace(0, np.pi, size // 2 + 1), np.arange(1, _ENVELOPE_TERMS)[:, None]
    change = np.cos(terms * np.minimum(angles * factor, np.pi)) - np.cos(terms * angles)
    frames = np.fft.irfft(spectra * np.exp(np.minimum(2 * cepstra @ change, 2))) * taper
    return (frames[1:, : size // 2] + frames[:-1, size // 2 :]).ravel().astype(np.float32)


def by_telephone(pcm: Samples) -> Samples:
    return soxr.resample(soxr.resample(pcm, HEAR_RATE, TELEPHONE_RATE), TELEPHONE_RATE, HEAR_RATE)


def talk(talkers: Sequence[Talker], length: int, chance: Chance) -> Samples:
    """Return one to three people talking by turns, at 0 dB."""
    voices = [talkers[at] for at in chance.integers(len(talkers), size=chance.integers(1, 4))]
    speed, longest_pause = chance.uniform(0.85, 1.18), chance.choice([5, 5, 15, 30])
    parts: list[Samples] = []
    while sum(map(len, parts)) < length:
        voice = voices[chance.integers(len(voices))]
        pcm = acoustics.at_level(at_speed(voice[chance.integers(len(voice))], speed), 0)
        parts.append(acoustics.without_pauses(np.pad(pcm, (0, HEAR_RATE)), longest_pause))
    return np.concatenate(parts)[:length]


class Noises:
    """Varies the recorded noises, and adds crowds and hums, so that no one noise is learned."""

    def __init__(self, folder: Path, talkers: Sequence[Talker], chance: Chance) -> None:
        self._noises = [read_audio(path, HEAR_RATE, 600) for path in sorted(folder.iterdir())] * 5
        length = 15 * HEAR_RATE
        for size in chance.integers(5, 16, 16):
            crowd = np.sum([talk(talkers, length, chance) for _ in range(size)], axis=0)
            self._noises.append(acoustics.reverberant(crowd, chance))
        for _ in range(4):
            self._noises.append(acoustics.coloured(chance.normal(size=length), 10, chance))

    def take(self, length: int, chance: Chance) -> Samples:
        """Return some noise at 0 dB."""
        noise = self._noises[chance.integers(len(self._noises))]
        noise = np.resize(np.roll(noise, chance.integers(len(noise))), round(1.3 * length))
        noise = acoustics.coloured(at_speed(noise, chance.uniform(0.8, 1.25))[:length], 3, chance)
        return noise / noise.std()
