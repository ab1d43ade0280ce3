"""Encodes and decodes mono Opus. Each stream needs its own encoder or decoder."""

import ctypes

import numpy as np
import opuslib_next as opus
from opuslib_next.api.decoder import libopus_decode_float

from .audio import HEAR_FRAME, HEAR_RATE, RTP_RATE, SEND_FRAME, SEND_RATE, Samples

BITRATE = 40_000
COMPLEXITY = 5
MIN_BITRATE = 24_000  # Below this, libopus leaves FEC out when it is needed most.
# One 20 ms CELT frame with its silence flag set (RFC 6716, sections 3.1 and 4.3).
SILENCE = b"\xf8\xff\xfe"
# The encoder runs 6.5 ms behind its input, and its filters ring on a little longer.
_DRAIN_FRAMES = 2
_MAX_PACKET_SAMPLES = HEAR_RATE * 120 // 1000


class Encoder:
    """Encodes 20 ms frames at SEND_RATE."""

    def __init__(self) -> None:
        self._opus = opus.Encoder(SEND_RATE, 1, opus.APPLICATION_VOIP)
        self._opus.bitrate = BITRATE
        self._opus.complexity = COMPLEXITY
        self._to_drain, self._loss, self.expects_loss = 0, 0.0, False

    def adapt(self, loss: float, is_repeated: bool = False) -> None:
        """Adapt to the packet loss in a receiver report. Any loss turns on forward error
        correction, and loss heavy enough to be congestion lowers the bit rate. Any loss lowers it
        if each packet then `is_repeated`, so that the copies add little to a congested line."""
        self._loss = max(loss, (self._loss + loss) / 2)  # It rises at once and falls slowly.
        percent = min(round(100 * self._loss), 30)
        self.expects_loss = percent > 0
        self._opus.inband_fec, self._opus.packet_loss_perc = int(self.expects_loss), percent
        share = 0 if is_repeated and self.expects_loss else min(1, 1.3 - 2 * self._loss)
        self._opus.bitrate = max(MIN_BITRATE, round(BITRATE * share))

    def encode(self, frame: Samples | None) -> bytes:
        """Encode one frame. None means silence, which costs no encoding once it has begun."""
        if frame is not None:
            if not self._to_drain:
                self._opus.reset_state()  # The remote decoder has had SILENCE packets since then.
            self._to_drain = _DRAIN_FRAMES
        elif self._to_drain:
            self._to_drain -= 1
            frame = np.zeros(SEND_FRAME, np.float32)
        else:
            return SILENCE
        # libopus reads SEND_FRAME floats from this pointer without checking the buffer's size.
        assert frame.shape == (SEND_FRAME,) and frame.dtype == np.float32
        return self._opus.encode_float(frame.tobytes(), SEND_FRAME)


class Decoder:
    """Decodes packets to mono at HEAR_RATE. libopus does the downmixing and resampling."""

    rtp_rate = RTP_RATE

    def __init__(self) -> None:
        self._opus = opus.Decoder(HEAR_RATE, 1)
        self._buffer = (ctypes.c_float * _MAX_PACKET_SAMPLES)()
        self._samples = np.frombuffer(memoryview(self._buffer), np.float32)
        self._silent_packets = 0

    def decode(self, packet: bytes) -> Samples | None:
        """Decode one packet. Return None if it is empty or not Opus."""
        self._silent_packets = self._silent_packets + 1 if packet == SILENCE else 0
        if self._silent_packets > _DRAIN_FRAMES:  # A muted microphone needs no decoding.
            return np.zeros(HEAR_FRAME, np.float32)
        return self._decode(packet, _MAX_PACKET_SAMPLES) if packet else None

    def conceal(self, samples: int, next_packet: bytes = b"") -> Samples:
        """Replace lost audio with the FEC copy in `next_packet`, or else with Opus's guess."""
        # libopus's neural concealment does not change Whisper's error rate under burst loss.
        pcm = self._decode(next_packet, samples, fec=bool(next_packet))
        return np.zeros(samples, np.float32) if pcm is None else pcm

    def _decode(self, packet: bytes, samples: int, fec: bool = False) -> Samples | None:
        """Call libopus directly: opuslib's method goes through a list and takes 50% longer."""
        state, room = self._opus.decoder_state, min(samples, len(self._buffer))
        count = libopus_decode_float(state, packet, len(packet), self._buffer, room, int(fec))
        return self._samples[:count].copy() if count >= 0 else None  # Below 0 is an error code.
