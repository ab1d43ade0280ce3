"""Finds where a copy of what was played lies in what the microphone heard."""

from typing import NamedTuple

import numpy as np

from ....media.audio import HEAR_RATE, Samples

BAND_HZ = 200, 4000  # Small loudspeakers and telephone lines pass this much.
# Each spectrum is flattened by this power of its envelope. With less, any two vowels of one pitch
# match. With more, the noise between the harmonics counts as much as they do.
WHITENING, ENVELOPE_BINS = 0.35, 32


class Match(NamedTuple):
    start: int
    """The sample of what was played that fits the first one heard."""
    likeness: float
    """Their correlation, from 0 to 1."""


def best_match(heard: Samples, played: Samples, path: Samples | None = None) -> Match:
    """Slide `heard` along the longer `played`. Knowing the echo's `path` sharpens the match."""
    size, places = len(played), len(played) - len(heard) + 1
    source = np.fft.rfft(played) * (1 if path is None else np.fft.rfft(path, size))
    source, copy = _whitened(source), _whitened(np.fft.rfft(heard, size))
    products = np.fft.irfft(source * copy.conj(), size)[:places]
    so_far = np.cumsum(np.append(0, np.fft.irfft(source, size) ** 2))
    energies = so_far[len(heard) :] - so_far[:places]
    energies += energies.max() / 1000  # Near silence must not match by its rounding errors.
    scale = np.sqrt(energies * 2 / size * np.vdot(copy, copy).real) + 1e-12
    # A path's sign is known once its shape is.
    likeness = (abs(products) if path is None else products) / scale
    return Match(start := int(likeness.argmax()), float(likeness[start]))


def _whitened(spectrum: np.ndarray) -> np.ndarray:
    low, high = (2 * len(spectrum) * hz // HEAR_RATE for hz in BAND_HZ)
    blocks = spectrum[low : high - (high - low) % ENVELOPE_BINS].reshape(-1, ENVELOPE_BINS)
    envelope = (abs(blocks) ** 2).mean(axis=1, keepdims=True) + 1e-9
    flat = np.zeros_like(spectrum)
    flat[low : low + blocks.size] = (blocks / envelope**WHITENING).ravel()
    return flat
