"""Makes up calls on a loudspeaker, in which the echo and the caller are known apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from channel import through_opus
from scipy import signal

from voxline.media.audio import HEAR_FRAME, HEAR_RATE, Samples, level_db

FRAMES = 450
LENGTH = FRAMES * HEAR_FRAME
OPUS_DELAY = 104  # In samples.


@dataclass(frozen=True)
class Call:
    played: Samples
    heard: Samples
    own: Samples
    """What was heard besides the echo."""
    speaks: np.ndarray
    """Whether the caller speaks, for each frame."""
    jump: int
    """The frame at which the delay jumps, which may be after the end."""


@dataclass(frozen=True)
class Loudspeakers:
    agents: Sequence[Samples]
    callers: Sequence[Samples]
    noises: Sequence[Samples]
    paths: Sequence[Samples]
    """These real paths are used for a quarter of the calls, and made-up ones for the rest."""

    def call(self, chance: np.random.Generator) -> Call:
        voice, speaks = self._caller(chance)
        played = self._agent(chance, speaks)
        own = voice + self._noise(chance)
        uses_opus = chance.random() < 0.75
        echo = self._echo(chance, _opus(played) if uses_opus else played)
        jump = int(chance.integers(100, 4 * FRAMES))
        shift = int(chance.choice([-1, 1]) * np.exp(chance.uniform(2, 7)))
        echo[jump * HEAR_FRAME :] = np.roll(echo, shift)[jump * HEAR_FRAME :]
        heard = np.clip(own + echo, -1, 1).astype(np.float32)
        return Call(played, _opus(heard) if uses_opus else heard, own, speaks, jump)

    def _caller(self, chance: np.random.Generator) -> tuple[Samples, np.ndarray]:
        voice, speaks = np.zeros(LENGTH, np.float32), np.zeros(FRAMES, bool)
        at, level = int(chance.integers(0, 250)), chance.uniform(-38, -14)
        while at < FRAMES:
            pcm = _sped(_one(self.callers, chance), chance)
            count = min(len(pcm) // HEAR_FRAME, FRAMES - at, int(chance.integers(25, 120)))
            start = chance.integers(len(pcm) - count * HEAR_FRAME + 1) * chance.integers(2)
            pcm = pcm * _gain(level + chance.uniform(-4, 4) - level_db(pcm))
            part = pcm[start : start + count * HEAR_FRAME]
            voice[at * HEAR_FRAME : (at + count) * HEAR_FRAME] = part
            levels = np.array([level_db(frame) for frame in part.reshape(-1, HEAR_FRAME)])
            speaks[at : at + count] = levels > level - 14
            at += count + int(chance.integers(20, 130))
        return _coloured(voice, chance, 3), speaks

    def _agent(self, chance: np.random.Generator, caller_speaks: np.ndarray) -> Samples:
        takes = [_sped(_one(self.agents, chance), chance) for _ in range(12)]
        takes = [np.pad(take / take.std(), (0, chance.integers(6000))) for take in takes]
        played = np.resize(np.concatenate(takes), LENGTH) * _gain(chance.uniform(-27, -16))
        played[: chance.integers(8000)] = 0
        for onset in np.flatnonzero(np.diff(caller_speaks.astype(int)) > 0):
            if chance.random() < 0.15:  # The agent gives way.
                start = (onset + chance.integers(10)) * HEAR_FRAME
                played[start : start + chance.integers(4000, 24000)] = 0
        return np.clip(played, -1, 1).astype(np.float32)

    def _noise(self, chance: np.random.Generator) -> Samples:
        hiss = _coloured(chance.standard_normal(LENGTH), chance, 10)
        noise = hiss * _gain(chance.uniform(-95, -50) - level_db(hiss))
        if chance.random() < 0.3:
            room = _one(self.noises, chance)
            room = np.resize(np.roll(room, chance.integers(len(room))), LENGTH)
            noise += room * _gain(chance.uniform(-60, -35) - level_db(room))
        return noise

    def _echo(self, chance: np.random.Generator, played: Samples) -> Samples:
        if chance.random() < 0.1:  # The canceller may have taken the caller for an echo.
            return np.zeros(LENGTH, np.float32)
        path = _one(self.paths, chance) if chance.random() < 0.25 else _made_up_path(chance)
        echo = signal.fftconvolve(_distorted(played, chance), _coloured(path, chance, 3))
        if chance.random() < 0.3:  # The two sound cards' clocks differ.
            echo = soxr.resample(echo, HEAR_RATE, HEAR_RATE * (1 + chance.normal(0, 8e-5)))
        echo = np.pad(echo, (chance.integers(1200, 9000), 0))[:LENGTH]
        gain = chance.uniform(-12, 6) if chance.random() < 0.8 else chance.uniform(-35, -12)
        echo *= _gain(gain + level_db(played) - level_db(echo))
        if chance.random() < 0.3:  # A gain control is at work, or the device is moved.
            echo *= _gain(
                np.interp(range(LENGTH), np.linspace(0, LENGTH, 12), chance.normal(0, 2, 12))
            )
        return echo.astype(np.float32)


def _distorted(pcm: Samples, chance: np.random.Generator) -> Samples:
    if chance.random() < 0.4:
        pcm = signal.lfilter(*signal.butter(2, chance.uniform(100, 500), "high", fs=HEAR_RATE), pcm)
    limit = pcm.std() * np.exp(chance.uniform(0, 1.4))
    match chance.integers(6):
        case 0 | 1:
            return np.clip(pcm, -limit, limit)
        case 2:
            return np.tanh(pcm / limit + (bias := chance.uniform(-0.4, 0.4))) - np.tanh(bias)
        case 3:  # A limiter turns the loud syllables down.
            envelope = signal.lfilter([0.005], [1, -0.995], abs(pcm))
            return pcm / (1 + 2 * envelope / limit)
    return pcm


def _made_up_path(chance: np.random.Generator) -> Samples:
    """Return a direct sound, a few reflections and a room's decay."""
    seconds = np.arange(HEAR_RATE // 2) / HEAR_RATE
    path = chance.standard_normal(len(seconds)) * _gain(-60 * seconds / chance.uniform(0.1, 0.8))
    path *= _gain(chance.uniform(-25, 0)) / np.linalg.norm(path)
    path[0] = chance.choice([-1, 1])
    for _ in range(chance.integers(4)):
        path[int(np.exp(chance.uniform(1, 7.8)))] += chance.normal(0, 0.35)
    edges = chance.uniform(80, 600), chance.uniform(3400, 7800)
    return _coloured(
        signal.lfilter(*signal.butter(2, edges, "band", fs=HEAR_RATE), path), chance, 8
    )


def _coloured(pcm: Samples, chance: np.random.Generator, most_db: float) -> Samples:
    """Add a few resonances and dips."""
    for hz in np.exp(chance.uniform(np.log(150), np.log(6000), 3)):
        peak = signal.lfilter(*signal.iirpeak(hz, chance.uniform(1, 4), fs=HEAR_RATE), pcm)
        pcm = pcm + peak * (_gain(chance.uniform(-most_db, most_db)) - 1)
    return pcm.astype(np.float32)


def _opus(pcm: Samples) -> Samples:
    return np.pad(through_opus(pcm), (0, OPUS_DELAY))[OPUS_DELAY : OPUS_DELAY + len(pcm)]


def _sped(pcm: Samples, chance: np.random.Generator) -> Samples:
    return soxr.resample(pcm, HEAR_RATE * chance.uniform(0.8, 1.25), HEAR_RATE, "LQ")


def _one(takes: Sequence[Samples], chance: np.random.Generator) -> Samples:
    return takes[chance.integers(len(takes))]


def _gain(db: float | np.ndarray) -> float | np.ndarray:
    return 10 ** (db / 20)
