"""Makes a take sound as if another person had said it, in another room and on another line."""

from pathlib import Path

import numpy as np
import soxr

from voxline.media.audio import HEAR_RATE, SEND_FRAME, SEND_RATE, Samples
from voxline.media.files import read_audio
from voxline.media.opus import Decoder, Encoder

SPEEDS, NOISE_BELOW_DB, GAINS_DB = (0.85, 1.15), (15, 50), (-15, 0)
TELEPHONE_RATE, TELEPHONE_SHARE, NOISY_SHARE = 8000, 0.5, 0.7


class Channel:
    def __init__(self, noises: Path) -> None:
        self._noises = [read_audio(path, HEAR_RATE, 600) for path in sorted(noises.iterdir())]

    def varied(self, pcm: Samples, chance: np.random.Generator) -> tuple[Samples, float]:
        """Return the audio with another speed, noise, bandwidth and level, and that speed."""
        speed = chance.uniform(*SPEEDS)
        pcm = soxr.resample(pcm, HEAR_RATE * speed, HEAR_RATE)
        if chance.random() < NOISY_SHARE:
            noise = self._noises[chance.integers(len(self._noises))]
            noise = np.resize(np.roll(noise, chance.integers(len(noise))), len(pcm))
            pcm = pcm + noise * pcm.std() / noise.std() * _gain(-chance.uniform(*NOISE_BELOW_DB))
        if chance.random() < TELEPHONE_SHARE:
            narrow = soxr.resample(pcm, HEAR_RATE, TELEPHONE_RATE)
            pcm = soxr.resample(narrow, TELEPHONE_RATE, HEAR_RATE)
        return (pcm * _gain(chance.uniform(*GAINS_DB))).astype(np.float32), speed


def through_opus(pcm: Samples) -> Samples:
    pcm, encoder, decoder = soxr.resample(pcm, HEAR_RATE, SEND_RATE), Encoder(), Decoder()
    frames = np.pad(pcm, (0, -len(pcm) % SEND_FRAME)).reshape(-1, SEND_FRAME)
    return np.concatenate([decoder.decode(encoder.encode(frame)) for frame in frames])


def _gain(db: float) -> float:
    return 10 ** (db / 20)
