"""Plays audio through the echo path of a real device, back into its own microphone."""

from collections import deque
from pathlib import Path

import numpy as np

from voxline.media.audio import FRAME_MS, HEAR_RATE, SEND_FRAME, SEND_RATE, Samples
from voxline.media.files import read_audio
from voxline.tts.engines.piper import LOUDNESS

CLIP_LEVEL = 1.5 * LOUDNESS  # About a tenth of all samples are clipped.
STORED_AT = 0.25  # The files hold each impulse response at this share of its size.


def devices(rooms: Path) -> list[Path]:
    return sorted(rooms.glob("echo/device*.wav"))


class Room:
    """Turns frames at SEND_RATE into their echo."""

    def __init__(self, device: Path, delay_ms: int, clips: bool = False) -> None:
        response = read_audio(device, SEND_RATE, 5) / STORED_AT * HEAR_RATE / SEND_RATE
        self._size = 1 << (len(response) + SEND_FRAME).bit_length()
        self._response = np.fft.rfft(response, self._size)
        self._ringing = np.zeros(self._size, np.float32)
        self._limit = CLIP_LEVEL if clips else np.inf
        self._delay_line = deque[Samples]()
        self.delay_ms = delay_ms
        """The network's and the buffers' share of the delay. It may be changed at any time."""

    def echo(self, frame: Samples | None) -> Samples:
        """Take the next frame that is played, or None for silence."""
        if frame is not None:
            played = np.clip(frame, -self._limit, self._limit)
            self._ringing += np.fft.irfft(np.fft.rfft(played, self._size) * self._response)
        self._delay_line.append(self._ringing[:SEND_FRAME].copy())
        self._ringing = np.pad(self._ringing[SEND_FRAME:], (0, SEND_FRAME))
        while len(self._delay_line) > self.delay_ms // FRAME_MS + 1:
            self._delay_line.popleft()
        if len(self._delay_line) > self.delay_ms // FRAME_MS:
            return self._delay_line.popleft()
        return np.zeros(SEND_FRAME, np.float32)
