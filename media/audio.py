"""Defines the sample rates and frame sizes of a call, and basic operations on samples."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
"""Mono audio, with values from -1 to 1."""
FrameSource = Callable[[], Samples | None]  # Returns the next 20 ms to send, or None for silence.

FRAME_MS = 20
FRAME_S = FRAME_MS / 1000
RTP_RATE = 48_000  # Opus timestamps count at this rate, whatever the codec is fed.
RTP_FRAME = RTP_RATE * FRAME_MS // 1000
# Opus encodes from and decodes to these directly, so no frame is resampled on the event loop.
SEND_RATE = 24_000  # This covers the full bandwidth of a Piper voice.
SEND_FRAME = SEND_RATE * FRAME_MS // 1000
HEAR_RATE = 16_000  # The VAD and Whisper take this rate.
HEAR_FRAME = HEAR_RATE * FRAME_MS // 1000
AUDIBLE_DB = -45.0  # Every measurement counts a frame below this level as silence.
SPEECH_RANGE_DB = 30.0  # Frames within this range of an utterance's loudest count as speech.


def level_db(pcm: Samples) -> float:
    """Return the RMS level in dBFS."""
    return float(10 * np.log10(np.dot(pcm, pcm) / max(len(pcm), 1) + 1e-12))


def rtp_level(frame: Samples | None) -> int:
    """Return the RFC 6464 level, by which an SFU finds the speaker: 0 is loudest, 127 silent."""
    return 127 if frame is None else max(0, round(-level_db(frame)))


def fade_in(samples: int) -> Samples:
    return (np.sin(np.linspace(0, np.pi / 2, samples)) ** 2).astype(np.float32)


def to_pcm16(pcm: Samples) -> bytes:
    return (np.minimum(np.maximum(pcm, -1), 1) * 32767).astype("<i2").tobytes()
