"""Encodes speech incrementally into an audio file or a stream that can be sent in parts."""

import struct
from pathlib import Path
from typing import Literal, cast

import av
import numpy as np
from av.audio.stream import AudioStream

from .audio import Samples, to_pcm16

Format = Literal["mp3", "opus", "aac", "flac", "wav", "pcm"]
# The content type, then FFmpeg's container, its options, the codec and the bit rate. By default an
# Ogg page would hold back 1 s of audio.
_FORMATS: dict[Format, tuple[str, str, dict[str, str], str, int]] = {
    "mp3": ("audio/mpeg", "mp3", {"id3v2_version": "0"}, "libmp3lame", 64_000),
    "opus": ("audio/ogg", "ogg", {"page_duration": "40000"}, "libopus", 40_000),
    "aac": ("audio/aac", "adts", {}, "aac", 64_000),
    "flac": ("audio/flac", "flac", {"metadata_header_padding": "0"}, "flac", 0),
    "wav": ("audio/wav", "wav", {"rf64": "auto"}, "pcm_s16le", 0),
    "pcm": ("audio/pcm", "s16le", {}, "pcm_s16le", 0),
}
CONTENT_TYPES: dict[Format, str] = {form: row[0] for form, row in _FORMATS.items()}
_UNKNOWN_LENGTH = 0xFFFF_FFFF


class _Sink:
    """Collects FFmpeg's output. It cannot seek, so FFmpeg never goes back to patch a header."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._parts.append(data)
        return len(data)

    def drain(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


class AudioEncoder:
    """Encodes mono audio into `file`, or without one returns the next bytes from each call."""

    def __init__(self, form: Format, rate: int, file: Path | None = None) -> None:
        self._sink, self._rate, self._samples, self._stream = _Sink(), rate, 0, None
        self._file = file.open("wb") if file else None
        if form == "wav" and not file:
            shape = 16, 1, 1, rate, 2 * rate, 2, 16
            fields = b"RIFF", _UNKNOWN_LENGTH, b"WAVEfmt ", *shape, b"data", _UNKNOWN_LENGTH
            self._sink.write(struct.pack("<4sI8sIHHIIHH4sI", *fields))
        elif form != "pcm" or file:
            _, container, options, codec, bit_rate = _FORMATS[form]
            options = {**options, "flush_packets": "1"}
            output = av.open(self._file or self._sink, "w", container, container_options=options)
            self._stream = cast(AudioStream, output.add_stream(codec, rate, layout="mono"))
            self._stream.codec_context.bit_rate, self._output = bit_rate, output

    @property
    def is_slow(self) -> bool:
        """Whether encoding a second of audio takes milliseconds, and so belongs on a thread."""
        return self._stream is not None

    def encode(self, pcm: Samples) -> bytes:
        data = to_pcm16(pcm)
        if not self._stream:
            return self._sink.drain() + data
        if data:
            frame = av.AudioFrame.from_ndarray(np.frombuffer(data, "<i2")[None], "s16", "mono")
            frame.sample_rate, frame.pts = self._rate, self._samples
            self._samples += len(pcm)
            self._output.mux(self._stream.encode(frame))
        return self._sink.drain()

    def finish(self) -> bytes:
        if self._stream:
            self._output.mux(self._stream.encode(None))
            self._output.close()
        if self._file:
            self._file.close()
        return self._sink.drain()
