"""Learns an echo's path, and subtracts the echo without touching the caller's voice.

This is a partitioned-block Kalman filter in the frequency domain (Kuech, Mabande and Enzner, 2014).
It learns slowly wherever much is left unexplained, so it needs no detector of double talk. The
peaks of the audio have a path of their own, since a small loudspeaker flattens them.
"""

import numpy as np

from ....media.audio import HEAR_FRAME, Samples

PARTITIONS = 10  # Of one frame each. What a room adds later than this is 25 dB down.
DECAY = 0.7  # Before it is learned, each partition is expected to hold this share of the last.
STEADINESS = 0.995  # The share of the path that is taken to stay the same from frame to frame.
SMOOTHING = 0.8  # Of the power that is left unexplained.
KNEE = 0.15  # What lies beyond this is a peak: about a tenth of the samples of speech.
_NOTHING = np.zeros(HEAR_FRAME, np.float32)


class LinearFilter:
    def __init__(self, weights: np.ndarray | None = None) -> None:
        shape = 2, PARTITIONS, HEAR_FRAME + 1
        self._played = np.zeros(shape, np.complex64)
        self.weights = np.zeros_like(self._played) if weights is None else weights.copy()
        expected = DECAY ** np.maximum(np.arange(PARTITIONS) - 1, 0)
        self._doubt = (np.ones(shape) * expected[:, None]).astype(np.float32)
        self._unexplained = np.zeros(HEAR_FRAME + 1, np.float32)
        self._last = _NOTHING

    @property
    def path(self) -> Samples:
        """The impulse response, as it is known so far."""
        return np.fft.irfft(self.weights[0])[:, :HEAR_FRAME].astype(np.float32).ravel()

    def subtract(self, heard: Samples, played: Samples) -> Samples:
        """Return `heard` without the echo of `played` and of the frames before it."""
        block, self._last = np.concatenate([self._last, played]), played
        body = block.clip(-KNEE, KNEE)
        self._played[:, 1:] = self._played[:, :-1]
        self._played[:, 0] = np.fft.rfft([body, block - body])
        echo = np.fft.irfft((self.weights * self._played).sum(axis=(0, 1)))[HEAR_FRAME:]
        self._learn(np.fft.rfft(np.concatenate([_NOTHING, rest := heard - echo])))
        return np.asarray(rest, np.float32)

    def _learn(self, error: np.ndarray) -> None:
        self._unexplained += (1 - SMOOTHING) * (abs(error) ** 2 - self._unexplained)
        power = abs(self._played) ** 2
        expected = (self._doubt * power).sum(axis=(0, 1)) + 2 * self._unexplained
        step = self._doubt / (expected + 1e-6)
        change = np.fft.irfft(step * self._played.conj() * error)[..., :HEAR_FRAME]
        self.weights += 2 * np.fft.rfft(change, 2 * HEAR_FRAME)
        self._doubt *= STEADINESS * (1 - step * power / 2)
        # The floor lets it learn an echo that comes back after it has seen none for long.
        self._doubt += (1 - STEADINESS) * (abs(self.weights) ** 2 + 1e-3)
