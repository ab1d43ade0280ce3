"""Simulates the echo of a loudspeaker in a room."""

from collections import deque

import numpy as np

from voxline.media.audio import FRAME_MS, SEND_FRAME, SEND_RATE, Samples
from voxline.tts.engines.piper import LOUDNESS

ECHO_DB = -15
REVERB_S = 0.4  # This is the RT60. The reverberation is as strong as the direct sound.
CLIP_LEVEL = 1.5 * LOUDNESS  # About a tenth of all samples are clipped.


class Room:
    """Turns frames at SEND_RATE into their delayed, clipped and reverberant echo."""

    def __init__(self, delay_ms: int) -> None:
        seconds = np.arange(round(REVERB_S * SEND_RATE)) / SEND_RATE
        response = np.random.default_rng(delay_ms).normal(size=len(seconds))
        response *= 10 ** (-3 * seconds / REVERB_S)
        response[0] = np.linalg.norm(response)
        self._size = 1 << (len(response) + SEND_FRAME).bit_length()
        self._response = np.fft.rfft(response, self._size)
        self._ringing = np.zeros(self._size)
        self._delay_line = deque([np.zeros(SEND_FRAME)] * (delay_ms // FRAME_MS))
        self._energy_in = self._energy_out = 1e-9

    def echo(self, frame: Samples) -> Samples:
        clipped = np.clip(frame, -CLIP_LEVEL, CLIP_LEVEL)
        self._ringing += np.fft.irfft(np.fft.rfft(clipped, self._size) * self._response)
        echo = self._ringing[:SEND_FRAME].copy()
        self._ringing = np.pad(self._ringing[SEND_FRAME:], (0, SEND_FRAME))
        # The gain follows the whole call's energy, so that the echo is at ECHO_DB in any room.
        self._energy_in += float(frame @ frame)
        self._energy_out += float(echo @ echo)
        gain = 10 ** (ECHO_DB / 20) * np.sqrt(self._energy_in / self._energy_out)
        self._delay_line.append(echo * gain)
        return self._delay_line.popleft().astype(np.float32)
