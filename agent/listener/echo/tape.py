"""Keeps the last frames of a stream, and finds its samples by their count from the start."""

from collections import deque

import numpy as np

from ....media.audio import HEAR_FRAME, Samples
from ....media.inbound import SILENT_FRAME

TAPS = 8  # On each side.


class Tape:
    def __init__(self, frames: int) -> None:
        self._frames = deque[Samples](maxlen=frames)
        self.end = 0

    def add(self, frame: Samples | None) -> None:
        self._frames.append(SILENT_FRAME if frame is None else frame)
        self.end += HEAR_FRAME

    def read(self, start: int, count: int) -> Samples:
        """Return samples from `start`. What is forgotten, or is yet to come, is silence."""
        kept = len(self._frames)
        first, skip = divmod(start - self.end + kept * HEAR_FRAME, HEAR_FRAME)
        wanted = range(first, first + count // HEAR_FRAME + 2)
        frames = [self._frames[at] if 0 <= at < kept else SILENT_FRAME for at in wanted]
        return np.concatenate(frames)[skip : skip + count]

    def read_between(self, start: float, count: int) -> Samples:
        """Return samples from a `start` that may lie between two, by a windowed sinc."""
        whole, part = divmod(start, 1)
        places = np.arange(1 - TAPS, TAPS + 1) - part
        kernel = (np.sinc(places) * np.sinc(places / TAPS)).astype(np.float32)
        return np.correlate(self.read(int(whole) + 1 - TAPS, count + 2 * TAPS - 1), kernel)
