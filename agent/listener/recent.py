"""Keeps the caller's audio for as long as a turn may need it, and times its sounds."""

import time
from collections import deque
from itertools import islice

from ...media.audio import FRAME_S, HEAR_FRAME, SPEECH_RANGE_DB, Samples, level_db


class RecentAudio:
    """Places in it are counted in samples, as the turn machine counts them."""

    def __init__(self) -> None:
        self._frames = deque[Samples]()
        self._heard_at = 0.0
        self.now = 0

    def add(self, frame: Samples, needed_from: int) -> None:
        self._frames.append(frame)
        self.now, self._heard_at = self.now + HEAR_FRAME, time.monotonic()
        while len(self._frames) * HEAR_FRAME > self.now - needed_from:
            self._frames.popleft()

    def since(self, start: int) -> list[Samples]:
        return list(islice(reversed(self._frames), (self.now - start) // HEAR_FRAME))[::-1]

    def speech_ended_at(self, voice_end: int) -> float:
        """Return the monotonic time of the speech's end, refining the VAD's by loudness."""
        levels = self._last_levels(200)
        by_vad = (self.now - voice_end) // HEAR_FRAME
        floor = max(levels, default=0) - SPEECH_RANGE_DB
        near = range(max(0, by_vad - 8), min(len(levels), by_vad + 8))
        loud = [ago for ago in near if levels[ago] > floor]
        # If all is loud, that is the room's noise.
        return self._heard_at - (loud[0] if loud and loud[0] != near[0] else by_vad) * FRAME_S

    def sound_began_at(self) -> float:
        """Return the monotonic time at which the current sound began, or 0 if noise hides it."""
        levels = self._last_levels(20)
        for range_db in (SPEECH_RANGE_DB, SPEECH_RANGE_DB / 3):
            floor = max(levels, default=0) - range_db
            if loud := next((ago for ago, level in enumerate(levels) if level < floor), 0):
                return self._heard_at - (loud - 1) * FRAME_S
        return 0

    def _last_levels(self, count: int) -> list[float]:
        """Return the levels of the last frames, the newest first."""
        return [level_db(frame) for frame in islice(reversed(self._frames), count)]
