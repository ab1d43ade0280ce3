"""Changes recorded speech as a room, a microphone or a whisper would."""

import numpy as np

from voxline.media.audio import HEAR_RATE, SPEECH_RANGE_DB, Samples, level_db

Chance = np.random.Generator


def gain(db: float) -> np.float32:
    return np.float32(10 ** (db / 20))


def levels_db(pcm: Samples, rate: int = HEAR_RATE) -> Samples:
    """Returns the level of each whole 20 ms."""
    frames = pcm[: len(pcm) - len(pcm) % (rate // 50)].reshape(-1, rate // 50)
    return 10 * np.log10((frames * frames).mean(1) + 1e-12)


def speech_db(pcm: Samples, rate: int = HEAR_RATE) -> float:
    """Returns the RMS level of the frames that hold speech, so that pauses don't lower it."""
    levels = levels_db(pcm, rate)
    return level_db(10 ** (levels[levels > levels.max() - SPEECH_RANGE_DB] / 20))


def at_level(pcm: Samples, db: float, rate: int = HEAR_RATE) -> Samples:
    return pcm * gain(db - speech_db(pcm, rate))


def without_pauses(pcm: Samples, longest_frames: int, rate: int = HEAR_RATE) -> Samples:
    levels = levels_db(pcm, rate)
    is_loud = levels > levels.max() - SPEECH_RANGE_DB
    is_kept = np.convolve(is_loud, np.ones(longest_frames + 1))[: len(levels)] > 0
    return pcm[: len(levels) * (rate // 50)].reshape(len(levels), -1)[is_kept].ravel()


def coloured(pcm: Samples, spread_db: float, chance: Chance) -> Samples:
    """Filters the audio by a smooth, random curve."""
    size = 1 << len(pcm).bit_length()
    curve = np.cumsum(chance.normal(0, spread_db / 1.5, 7))
    db = np.interp(np.linspace(0, 1, size // 2 + 1), (0, 0.03, 0.06, 0.12, 0.25, 0.5, 1), curve)
    return _filtered(pcm, 10 ** ((db - curve.mean()) / 20), size)


def reverberant(pcm: Samples, chance: Chance) -> Samples:
    """Adds the reflections of a random room, from 12 dB below the direct sound to 3 dB above."""
    length = round(chance.uniform(0.15, 0.6) * HEAR_RATE)
    response = chance.normal(size=length) * np.geomspace(1, 1e-3, length)
    response *= gain(chance.uniform(-12, 3)) / np.linalg.norm(response)
    response[0] = 1
    size = 1 << (len(pcm) + length).bit_length()
    return _filtered(pcm, np.fft.rfft(response, size), size)


def whispered(pcm: Samples, chance: Chance, rate: int = HEAR_RATE) -> Samples:
    """Removes the voicing: noise takes the shape of each 25 ms of speech, by linear prediction.

    A whisper has little below 500 Hz, so the result keeps the prediction's emphasis of the highs.
    """
    size, order = rate // 40, rate // 1000 + 2
    taper, emphasised = np.hanning(size), np.append(pcm[1:] - 0.9 * pcm[:-1], np.zeros(size))
    lags = np.abs(np.subtract.outer(range(order), range(order)))
    out = np.zeros(len(emphasised), np.float32)
    for at in range(0, len(pcm) - 1, size // 2):
        powers = np.abs(np.fft.rfft(emphasised[at : at + size] * taper, 2 * size)) ** 2
        likeness = np.fft.irfft(powers)[: order + 1]
        likeness[0] = likeness[0] * 1.0001 + 1e-12
        weights = np.linalg.solve(likeness[lags], likeness[1:])
        error = np.sqrt(max(0, likeness[0] - weights @ likeness[1:]) / size)
        envelope = error / np.fft.rfft([1, *-weights], size)
        noise = np.fft.irfft(np.fft.rfft(chance.normal(size=size)) * envelope, size)
        out[at : at + size] += noise * np.sqrt(taper)
    return out[: len(pcm)]


def _filtered(pcm: Samples, response: np.ndarray, size: int) -> Samples:
    return np.fft.irfft(np.fft.rfft(pcm, size) * response)[: len(pcm)].astype(np.float32)
