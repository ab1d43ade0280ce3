"""Reads and writes audio files."""

import wave
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
import soxr
from av.error import FFmpegError

from .audio import Samples, to_pcm16

# PyAV 18 raises on metadata that is not UTF-8. PyAV 19 accepts it, and no longer has this option.
_OPEN_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}


class AudioFileError(Exception):
    """A file could not be used as audio. The message names the file."""


def read_audio(path: Path, rate: int, max_s: float) -> Samples:
    """Read a file in any format that FFmpeg decodes, and return it as mono at `rate`."""
    planar = av.AudioResampler(format="fltp")
    blocks: list[Samples] = []
    seconds, file_rate = 0.0, rate
    try:
        # FFmpeg gets a file object, so that it never takes the name for a URL.
        with path.open("rb") as file, av.open(file, "r", **_OPEN_OPTIONS) as container:
            if not container.streams.audio:
                raise AudioFileError(f"{path} holds no audio.")
            for decoded in container.decode(audio=0):
                for frame in planar.resample(decoded):
                    blocks.append(frame.to_ndarray().mean(axis=0, dtype=np.float32))
                    seconds, file_rate = seconds + frame.samples / frame.rate, frame.rate
                if seconds > max_s:
                    raise AudioFileError(f"{path} is longer than {max_s:g} s.")
    except (FFmpegError, OSError) as error:
        raise AudioFileError(f"Could not read {path} as audio: {error.strerror}") from error
    if not blocks:
        raise AudioFileError(f"{path} holds no audio.")
    return soxr.resample(np.concatenate(blocks), file_rate, rate)


@contextmanager
def wav_writer(target: Path | BinaryIO, rate: int) -> Iterator[Callable[[Samples], None]]:
    """Yield a function that appends samples to a 16-bit mono WAV file."""
    with wave.open(str(target) if isinstance(target, Path) else target, "wb") as wav:
        wav.setnchannels(1)
        wav.setsampwidth(2)
        wav.setframerate(rate)
        yield lambda pcm: wav.writeframes(to_pcm16(pcm))
