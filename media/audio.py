"""The audio formats of a call, and how loud a frame is."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
"""Mono, from -1 to 1."""
FrameSource = Callable[[], Samples | None]  # Returns the next 20 ms to send, or None for silence.

FRAME_MS = 20
FRAME_S = FRAME_MS / 1000
RTP_RATE = 48_000  # Opus timestamps count at this rate, whatever the codec is fed.
RTP_FRAME = RTP_RATE * FRAME_MS // 1000
# Opus encodes from and decodes to these directly, so no frame is resampled on the event loop.
SEND_RATE = 24_000  # Holds all that a Piper voice makes.
SEND_FRAME = SEND_RATE * FRAME_MS // 1000
HEAR_RATE = 16_000  # What the VAD and Whisper take.
HEAR_FRAME = HEAR_RATE * FRAME_MS // 1000
AUDIBLE_DB = -45.0  # A frame below this counts as silence, in every figure.
SPEECH_RANGE_DB = 30.0  # In an utterance, speech is what lies within this of its loudest frame.


def level_db(pcm: Samples) -> float:
    """RMS in dBFS."""
    return float(10 * np.log10(np.dot(pcm, pcm) / max(len(pcm), 1) + 1e-12))


def rtp_level(frame: Samples | None) -> int:
    """By which an SFU tells who is speaking: 0 is the loudest and 127 is silence (RFC 6464)."""
    return 127 if frame is None else max(0, round(-level_db(frame)))


def fade_in(samples: int) -> Samples:
    return (np.sin(np.linspace(0, np.pi / 2, samples)) ** 2).astype(np.float32)


def to_pcm16(pcm: Samples) -> bytes:
    return (np.minimum(np.maximum(pcm, -1), 1) * 32767).astype("<i2").tobytes()
