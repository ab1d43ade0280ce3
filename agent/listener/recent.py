"""Keeps the caller's audio for as long as a turn may need it, and times its sounds."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice

from ...media.audio import FRAME_S, HEAR_FRAME, SPEECH_RANGE_DB, Samples, level_db
from ...media.inbound import SILENT_FRAME
from .stages.stage import HeardFrame


class RecentAudio:
    """Places in it are counted in samples, as the turn machine counts them."""

    def __init__(self) -> None:
        self._frames = deque[HeardFrame]()
        self._heard_at = 0.0
        self.now = 0

    def add(self, frame: HeardFrame, needed_from: int) -> None:
        self._frames.append(frame)
        self.now, self._heard_at = self.now + HEAR_FRAME, time.monotonic()
        while len(self._frames) * HEAR_FRAME > self.now - needed_from:
            self._frames.popleft()

    def since(self, start: int) -> list[Samples]:
        return [frame.pcm for frame in self._last((self.now - start) // HEAR_FRAME)][::-1]

    def voice_since(self, start: int) -> int:
        frames = self._last((self.now - start) // HEAR_FRAME)
        return sum(frame.is_voiced for frame in frames) * HEAR_FRAME

    def was_over_echo(self, start: int) -> bool:
        frames = self._last((self.now - start) // HEAR_FRAME)
        return any(frame.over_echo and frame.is_voiced for frame in frames)

    def erase(self, count: int) -> None:
        """Turn the last frames into silence."""
        for ago in range(1, min(count, len(self._frames)) + 1):
            self._frames[-ago] = HeardFrame(SILENT_FRAME)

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
        return [level_db(frame.pcm) for frame in self._last(count)]

    def _last(self, count: int) -> Iterator[HeardFrame]:
        return islice(reversed(self._frames), count)
