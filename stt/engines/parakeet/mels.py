"""Computes the log-mel spectrum that Parakeet was trained on."""

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from numpy.lib.stride_tricks import sliding_window_view

from ....media.audio import HEAR_RATE, Samples
from .shape import MELS

HOP, WINDOW, FFT = 160, 400, 512
PRE_EMPHASIS, FLOOR, EPSILON = 0.97, 2**-24, 1e-5

_FILTERS = FeatureExtractor.get_mel_filters(HEAR_RATE, FFT, MELS).astype(np.float32)
_OF_MEL, _BINS = _FILTERS.nonzero()
_WEIGHTS, _FIRSTS = _FILTERS[_OF_MEL, _BINS], np.searchsorted(_OF_MEL, range(MELS))
_HANN = np.hanning(WINDOW).astype(np.float32)


def log_mels(pcm: Samples) -> np.ndarray:
    """Return a row for each 10 ms. Each column is standardised."""
    padded = np.pad(pcm, (WINDOW // 2 + 1, WINDOW // 2))
    emphasised = padded[1:] - PRE_EMPHASIS * padded[:-1]
    windows = sliding_window_view(emphasised, WINDOW)[::HOP][: max(1, len(pcm) // HOP)]
    power = np.abs(np.fft.rfft(windows * _HANN, FFT)) ** 2
    # Each filter covers a few bins, so this is quicker than a product, and wakes no BLAS threads.
    mels = np.log(np.add.reduceat(power[:, _BINS] * _WEIGHTS, _FIRSTS, axis=1) + FLOOR)
    return (mels - mels.mean(axis=0)) / (mels.std(axis=0) + EPSILON)
