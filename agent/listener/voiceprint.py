"""Describes how one frame of voice sounds, whatever its loudness.

A small network turns 100 ms of spectrum into a vector. One vector says little, but the sum over
half a second points the same way for one voice on one line. That sum is a voiceprint.
"""

import functools
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...media.audio import HEAR_FRAME, HEAR_RATE, Samples

FITTED = Path(__file__).parent / "fitted"
WINDOW = 2 * HEAR_FRAME  # This is long enough to show the harmonics of a low voice.
BANDS, CONTEXT_FRAMES, PRINT_SIZE = 64, 4, 32
LOWEST_SHARE = 1e-5  # A band with less of the frame's power than this holds only the line's noise.
PITCH_LAGS = slice(HEAR_RATE // 400, HEAR_RATE // 70)

Layers = Sequence[tuple[Samples, Samples]]


def _mel_filters() -> Samples:
    edges = np.geomspace(500 + 60, 500 + 7000, BANDS + 2) - 500
    hertz = np.fft.rfftfreq(WINDOW, 1 / HEAR_RATE)
    triangles = [np.interp(hertz, edges[at : at + 3], (0, 1, 0)) for at in range(BANDS)]
    return np.array(triangles, np.float32).T.copy()


TAPER, _FILTERS = np.hanning(WINDOW).astype(np.float32), _mel_filters()


def spectrum(windows: Samples) -> tuple[Samples, Samples]:
    """Return the power in each band, and how periodic the sound is. A whisper is near 0."""
    size = np.abs(np.fft.rfft(windows * TAPER)).astype(np.float32) + np.float32(1e-9)
    # Sizes in place of powers keep a whisper's sharpest resonance from passing for a pitch.
    likeness = np.fft.irfft(size).astype(np.float32)
    powers = np.asarray((size * size) @ _FILTERS, np.float32)
    return powers, likeness[..., PITCH_LAGS].max(-1) / likeness[..., 0]


def shape(bands: Samples) -> Samples:
    """Return the network's input for the bands' powers, which no change of gain affects."""
    return np.log(bands / bands.sum(-1, keepdims=True) + LOWEST_SHARE) / 3 + 2.5


@functools.cache
def fitted(name: str) -> Layers:
    """Load the weights and biases of a network that `training/fit_voices.py` has written."""
    with np.load(FITTED / f"{name}.npz") as file:
        arrays = [file[key].astype(np.float32) for key in file.files]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def through(layers: Layers, values: Samples) -> Samples:
    for weights, bias in layers[:-1]:
        values = np.maximum(values @ weights + bias, 0)
    return values @ layers[-1][0] + layers[-1][1]


class Voiceprinter:
    """Follows the voiced frames of one microphone."""

    def __init__(self) -> None:
        self._shapes = deque[Samples](maxlen=CONTEXT_FRAMES)

    def describe(self, before: Samples, frame: Samples) -> tuple[Samples, float]:
        """Return the frame's part of a voiceprint, and how periodic it is."""
        bands, periodicity = spectrum(np.concatenate((before, frame)))
        self._shapes.extend([shape(bands)] * (1 if self._shapes else CONTEXT_FRAMES))
        return through(fitted("voiceprint"), np.concatenate(self._shapes)), float(periodicity)
