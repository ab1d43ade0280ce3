"""Converts raw audio, such as a WebSocket carries: 16-bit PCM and G.711."""

import functools
from typing import Literal

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext

from .audio import HEAR_FRAME, HEAR_RATE, SEND_RATE, Samples, to_pcm16

WireFormat = Literal["audio/pcm", "audio/pcmu", "audio/pcma"]
RATES = {"audio/pcm": 24_000, "audio/pcmu": 8000, "audio/pcma": 8000}
BYTES_PER_S = {**RATES, "audio/pcm": 2 * RATES["audio/pcm"]}


class Reframer:
    """Resamples a stream, and cuts it into frames of one size. It holds back about 1 ms."""

    def __init__(self, rate: int, new_rate: int, frame_size: int | None = None) -> None:
        self._rate = rate
        # By default FFmpeg starts one thread per core for each resampler.
        self._resampler = av.AudioResampler("flt", "mono", new_rate, frame_size, threads=1)

    def write(self, pcm: Samples) -> list[Samples]:
        if not len(pcm):
            return []
        frame = av.AudioFrame.from_ndarray(pcm.reshape(1, -1), "flt", "mono")
        frame.sample_rate = self._rate
        return [out.to_ndarray()[0] for out in self._resampler.resample(frame)]


def frames_for_hearing(rate: int) -> Reframer:
    """Return a reframer that gives one frame at HEAR_RATE for each 20 ms at `rate`."""
    reframer = Reframer(rate, HEAR_RATE, HEAR_FRAME)
    # It holds a little back, so without this each frame would wait for the next.
    reframer.write(np.zeros(rate // 250, np.float32))
    return reframer


class WireDecoder:
    """Decodes a client's bytes into 20 ms frames."""

    def __init__(self, form: WireFormat) -> None:
        self.form = form
        self._frames = frames_for_hearing(RATES[form])
        self._odd_byte = b""

    def decode(self, data: bytes) -> list[Samples]:
        """Return the whole frames at HEAR_RATE that `data` completes. It may end mid-sample."""
        if self.form == "audio/pcm":
            data = self._odd_byte + data
            self._odd_byte = data[len(data) & ~1 :]
            values = np.frombuffer(data, "<i2", len(data) // 2)
        else:
            values = _decoding_table(self.form)[np.frombuffer(data, np.uint8)]
        return self._frames.write((values / 32768).astype(np.float32))


class WireEncoder:
    """Encodes frames at SEND_RATE into the client's format."""

    def __init__(self, form: WireFormat) -> None:
        self._form: WireFormat = form
        self._downsampler = None if form == "audio/pcm" else Reframer(SEND_RATE, RATES[form])

    def encode(self, frame: Samples) -> bytes:
        if not self._downsampler:
            return to_pcm16(frame)
        pcm16 = b"".join(map(to_pcm16, self._downsampler.write(frame)))
        return _encoding_table(self._form)[np.frombuffer(pcm16, "<u2")].tobytes()


@functools.cache
def _decoding_table(form: WireFormat) -> np.ndarray:
    """Return the sample value of each of G.711's 256 codes."""
    return _g711(form, "r").decode(av.Packet(bytes(range(256))))[0].to_ndarray()[0]


@functools.cache
def _encoding_table(form: WireFormat) -> np.ndarray:
    """Return the G.711 code of each 16-bit sample."""
    every = np.arange(0x10000, dtype=np.uint16).view(np.int16)
    frame = av.AudioFrame.from_ndarray(every.reshape(1, -1), "s16", "mono")
    frame.sample_rate = RATES[form]
    return np.frombuffer(b"".join(map(bytes, _g711(form, "w").encode(frame))), np.uint8)


def _g711(form: WireFormat, mode: Literal["r", "w"]) -> AudioCodecContext:
    codec = av.CodecContext.create("pcm_mulaw" if form == "audio/pcmu" else "pcm_alaw", mode)
    assert isinstance(codec, AudioCodecContext)
    codec.format, codec.layout, codec.sample_rate = "s16", "mono", RATES[form]
    return codec
