"""Computes the figures from the times at which packets left and arrived. It does no I/O."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..media.audio import (
    AUDIBLE_DB,
    FRAME_S,
    RTP_RATE,
    SEND_FRAME,
    SPEECH_RANGE_DB,
    Samples,
    level_db,
)

FIGURES = ("connect", "first_audio", "barge_in", "voice_to_voice", "longest_pause")
STOPPED_S = 0.4  # This is longer than a gap between words, and shorter than a one-word turn.
LATE_S = 0.04
_MARGIN_FRAMES = 10
_DRIFT_PACKETS = 500  # Two clocks drift apart, so "on time" is judged anew every 10 s.


@dataclass(frozen=True)
class ReceivedPacket:
    """Holds one decoded packet from the server, with its arrival time."""

    at: float
    timestamp: int
    pcm: Samples
    audible: bool


@dataclass(frozen=True)
class Clip:
    """Holds an utterance for the caller to play. Frames `first` to `last` contain the speech."""

    frames: list[Samples]
    first: int
    last: int

    @classmethod
    def of(cls, pcm: Samples) -> "Clip":
        """Trim audio at SEND_RATE to its speech. Raises ValueError if it is silent."""
        pcm = np.pad(pcm, (0, -len(pcm) % SEND_FRAME))
        frames = list(pcm.reshape(-1, SEND_FRAME))
        levels = np.array([level_db(frame) for frame in frames])
        if not frames or not levels.max() > AUDIBLE_DB - 15:
            raise ValueError("it is silent")
        speech = np.flatnonzero(levels > levels.max() - SPEECH_RANGE_DB)
        # A long leading silence would let the server finish before it is interrupted.
        first, last = int(speech[0]), int(speech[-1])
        start = max(0, first - _MARGIN_FRAMES)
        return cls(frames[start : last + 1 + _MARGIN_FRAMES], first - start, last - start)


@dataclass(frozen=True)
class TurnTiming:
    """Holds one round for the timeline plot. Times are in seconds from its start."""

    agent: list[tuple[float, Samples]]
    caller: list[tuple[float, Samples]]
    """These hold each side's frames, with the time at which each arrived or left."""
    spans: dict[str, tuple[float, float]]
    """This holds each figure's start and end."""


def audible_times(heard: Sequence[ReceivedPacket], after: float) -> list[float]:
    recent = itertools.takewhile(lambda packet: packet.at >= after, reversed(heard))
    return [packet.at for packet in recent if packet.audible][::-1]


def stopped_at(audible: Sequence[float], start: float, now: float) -> float | None:
    """Return the time of the last audible packet before the first long silence after `start`.

    Return `start` if the agent was already silent, and None if it has not yet stopped.
    """
    for before, after in itertools.pairwise([start, *audible, now]):
        if after - before >= STOPPED_S:
            return before
    return None


def longest_pause(audible: Sequence[float]) -> float:
    gaps = (after - before - FRAME_S for before, after in itertools.pairwise(audible))
    return max(0.0, max(gaps, default=0.0))


class FrameCounter:
    """Counts a stream's frames as they come, and those that are missing or late."""

    def __init__(self) -> None:
        self._timestamp: int | None = None
        self._due = self._arrived_at = self._packet_s = 0.0
        self._earliest = math.inf
        self._has_paused = False
        self.restart()

    def restart(self) -> None:
        """Reset the counts."""
        self._delays: list[float] = []
        self._received = self._late = self._missing = 0

    def add(self, at: float, timestamp: int, packet_s: float, resumes: bool = False) -> None:
        """Count a packet. `resumes` means that the sender paused on purpose before it (DTX)."""
        step = 0.0
        if self._timestamp is not None:
            step = ((timestamp - self._timestamp + 2**31) % 2**32 - 2**31) / RTP_RATE
            skipped = round(step / self._packet_s) - 1  # This is negative for a reordered packet.
            if resumes and skipped > 0:
                self._has_paused = True
            else:
                self._missing += skipped
        self._timestamp, self._due = timestamp, self._due + step
        self._arrived_at, self._packet_s = at, packet_s
        self._received += 1
        self._delays.append(at - self._due)
        if len(self._delays) == _DRIFT_PACKETS:
            self._earliest = min(self._delays)
            self._late += self._later_than(self._earliest)
            self._delays.clear()

    def count(self, now: float = 0) -> tuple[int, int]:
        """Return (late or missing frames, all frames). Frames overdue at `now` are missing."""
        missing = max(0, self._missing)
        if self._timestamp is not None and not self._has_paused:
            missing += max(0, int((now - self._arrived_at - LATE_S) / self._packet_s))
        late = self._late + self._later_than(min([self._earliest, *self._delays]))
        return late + missing, self._received + missing

    def _later_than(self, earliest: float) -> int:
        return sum(delay - earliest > LATE_S for delay in self._delays)


def label(figure: str) -> str:
    return figure.removesuffix("_ms").replace("barge_", "barge-").replace("_", " ")


def summarize(seconds: Sequence[float | None]) -> dict[str, Any]:
    """Return percentiles in milliseconds. None stands for an attempt that got no result."""
    measured = [value * 1000 for value in seconds if value is not None]
    percentiles = {
        f"p{p}": round(float(np.percentile(measured, p)), 1) if measured else None
        for p in (50, 95, 99)
    }
    return {**percentiles, "count": len(measured), "missed": len(seconds) - len(measured)}


def share(count: int, of: int) -> dict[str, Any]:
    """Return a percentage with its two counts. It is None if there was nothing to count."""
    return {"percent": round(100 * count / of, 2) if of else None, "count": count, "of": of}
