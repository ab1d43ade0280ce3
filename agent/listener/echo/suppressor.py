"""Turns down the echo that subtraction leaves, and tells whether the caller speaks under it.

A loudspeaker's distortion and the codec's noise follow no linear path. A small recurrent network
weighs them against the caller in each band. `training/fit_echo.py` fits it.
"""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....media.audio import HEAR_FRAME, Samples, fade_in

WEIGHTS = Path(__file__).with_name("suppressor.npz")
BANDS, SIGNALS, STATE = 40, 5, 96
OVERLAP = 64  # Frames cross-fade over this many samples, which is all the delay that it adds.

_RISE, _FADE = HEAR_FRAME - OVERLAP, fade_in(OVERLAP)
_WINDOW = np.concatenate([fade_in(_RISE), np.ones(HEAR_FRAME), (1 - _FADE) ** 0.5], dtype="f4")
_SYNTHESIS = np.concatenate([_FADE, np.ones(_RISE), _WINDOW[-OVERLAP:]], dtype="f4")
# The bands are triangles. The lowest are 50 Hz apart, so that they part two voices' harmonics.
_CENTRES = np.geomspace(25, HEAR_FRAME + 25, BANDS) - 25
_SHARES = np.array([np.interp(range(HEAR_FRAME + 1), _CENTRES, one) for one in np.eye(BANDS)], "f4")


@functools.cache
def weights() -> dict[str, Samples]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


class Bands:
    """Follows the spectra of a few signals, frame by frame."""

    def __init__(self, signals: int = SIGNALS) -> None:
        self._windows = np.zeros((signals, 2 * HEAR_FRAME), np.float32)

    def add(self, frames: Sequence[Samples]) -> Samples:
        """Take each signal's next frame, and return its power in each band."""
        self._windows[:, :HEAR_FRAME] = self._windows[:, HEAR_FRAME:]
        self._windows[:, HEAR_FRAME:] = frames
        self.spectra = np.fft.rfft(self._windows * _WINDOW)
        return np.einsum("sf,bf->sb", abs(self.spectra) ** 2, _SHARES)


def features_of(powers: Samples) -> Samples:
    return np.asarray(np.log10(powers + 1e-5).ravel() / 2 + 0.5, np.float32)


class Suppressor:
    def __init__(self) -> None:
        self._bands, self._state = Bands(), np.zeros(STATE, np.float32)
        self._overlap = np.zeros(OVERLAP, np.float32)

    def clean(self, signals: Sequence[Samples]) -> tuple[Samples, float]:
        """Return the first signal without its echo, and the probability that the caller speaks."""
        outputs = self._step(features_of(self._bands.add(signals)))
        spectrum = self._bands.spectra[0] * np.einsum("b,bf->f", outputs[:BANDS], _SHARES)
        pcm = np.asarray(np.fft.irfft(spectrum)[_RISE:] * _SYNTHESIS, np.float32)
        pcm[:OVERLAP] += self._overlap
        self._overlap = pcm[HEAR_FRAME:]
        return pcm[:HEAR_FRAME], float(outputs[BANDS])

    def _step(self, features: Samples) -> Samples:
        """Run a dense layer, a GRU and another dense layer."""
        seen = np.tanh(_layer("first", features))
        new, old = _layer("input", seen), _layer("state", self._state)
        reset, keep = _sigmoid(new[: 2 * STATE] + old[: 2 * STATE]).reshape(2, STATE)
        candidate = np.tanh(new[2 * STATE :] + reset * old[2 * STATE :])
        self._state = candidate + keep * (self._state - candidate)
        return _sigmoid(_layer("last", np.concatenate([seen, self._state])))


def _layer(name: str, values: Samples) -> Samples:
    # einsum stays on this thread, where a matrix product may wake those of a BLAS.
    return np.einsum("oi,i->o", weights()[name], values) + weights()[f"{name}_bias"]


def _sigmoid(values: Samples) -> Samples:
    return np.asarray((1 + np.tanh(values / 2)) / 2, np.float32)
