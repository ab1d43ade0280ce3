"""Post-processes a phrase's audio: speed, loudness, sample rate and clean edges."""

import math
from fractions import Fraction

import av
import numpy as np
import soxr
from av.filter import Graph

from ..media.audio import Samples, fade_in

LOUDNESS = 0.1  # This is the target RMS of speech, excluding pauses: -20 dBFS.
MAX_GAIN = 20.0
# A phrase lies between its first and last samples above this (-40 dBFS), and a margin.
ONSET_LEVEL = 0.01
FADE_S = 0.005

_EMPTY: Samples = np.zeros(0, np.float32)


def speech_level(pcm: Samples, rate: int) -> float:
    """Return the RMS of the frames within 20 dB of the loudest."""
    size = rate // 50
    power = (pcm[: len(pcm) // size * size].reshape(-1, size) ** 2).mean(axis=1)
    return float(np.sqrt(power[power >= power.max() / 100].mean())) if len(power) else 0.0


def gain_for(level: float | None) -> float:
    return min(LOUDNESS / level, MAX_GAIN) if level else 1.0


class PostProcessor:
    """Converts speed, rate and gain, then trims and fades both ends so that no join clicks."""

    def __init__(self, from_rate: int, rate: int, stretch: float, tail_s: float) -> None:
        """`tail_s` is how much silence is kept after the last sound."""
        self.gain = 1.0
        self.trimmed_s = 0.0
        """How much silence was trimmed from the start, measured after time-stretching."""
        self._rate, self._fade, self._tail = rate, round(FADE_S * rate), round(tail_s * rate)
        self._stretcher = _TimeStretcher(from_rate, stretch) if stretch != 1 else None
        self._resampler = soxr.ResampleStream(from_rate, rate, 1) if from_rate != rate else None
        self._held, self._started = _EMPTY, False
        self._quiet = 0  # Samples since the last sound, those held included.

    @property
    def quiet_s(self) -> float:
        """The length of the silence at the end of the output so far."""
        return max(0, self._quiet - len(self._held)) / self._rate

    def add(self, pcm: Samples, last: bool = False) -> Samples:
        """Process a block. Silence is held until sound follows, and the last 5 ms for the fade."""
        if self._stretcher:
            pcm = self._stretcher.add(pcm, last)
        if self._resampler:
            pcm = self._resampler.resample_chunk(pcm, last=last)
        if self.gain != 1:
            pcm = soft_clip(pcm * np.float32(self.gain))
        loud = np.flatnonzero(np.abs(pcm) > ONSET_LEVEL)
        self._quiet = len(pcm) - 1 - int(loud[-1]) if len(loud) else self._quiet + len(pcm)
        first_loud = len(self._held) + (int(loud[0]) if len(loud) else len(pcm))
        pcm = np.concatenate([self._held, pcm])
        if not self._started:
            start = max(0, first_loud - self._fade)
            pcm, self.trimmed_s = pcm[start:], self.trimmed_s + start / self._rate
            if not len(loud):
                self._held = pcm
                return _EMPTY
            self._started = True
            pcm[: self._fade] *= fade_in(self._fade)[: len(pcm)]
        end = max(len(pcm) - max(0, self._quiet - self._tail), min(self._fade, len(pcm)))
        if last:
            pcm[max(0, end - self._fade) : end] *= fade_in(min(end, self._fade))[::-1]
        else:
            end = max(0, end - self._fade)
        pcm, self._held = pcm[:end], pcm[end:]
        return pcm


def soft_clip(pcm: Samples) -> Samples:
    """Compress peaks above 0.8 smoothly instead of clipping them."""
    over = np.maximum(np.abs(pcm) - np.float32(0.8), 0)
    return (pcm - np.sign(pcm) * (over - np.tanh(over * 5) / 5)).astype(np.float32)


class _TimeStretcher:
    """Changes the speed and keeps the pitch.

    Piper's and Kokoro's own controls round each sound to whole frames, so their 4 is only about 2.
    """

    def __init__(self, rate: int, speed: float) -> None:
        self._rate, self._samples, self._graph = rate, 0, Graph()
        self._graph.threads = 1
        source = self._graph.add_abuffer(
            format="flt", layout="mono", sample_rate=rate, time_base=Fraction(1, rate)
        )
        # One atempo filter is good only from half to twice the speed, so beyond that use two.
        steps = [math.sqrt(speed)] * 2 if not 0.5 <= speed <= 2 else [speed]
        tempos = [self._graph.add("atempo", str(step)) for step in steps]
        self._graph.link_nodes(source, *tempos, self._graph.add("abuffersink")).configure()

    def add(self, pcm: Samples, last: bool) -> Samples:
        if len(pcm):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(pcm)[None], "flt", "mono")
            frame.sample_rate, frame.pts = self._rate, self._samples
            self._samples += len(pcm)
            self._graph.push(frame)
        if last:
            self._graph.push(None)
        parts = [_EMPTY]
        while True:
            try:
                parts.append(self._graph.pull().to_ndarray().ravel())  # pyright: ignore
            except (BlockingIOError, EOFError):
                return np.concatenate(parts)
