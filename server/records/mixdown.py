"""Turns the frames of a call's two sides into stereo audio on one clock."""

from collections import deque
from collections.abc import Iterator

import numpy as np
import soxr

from ...media.audio import (
    AUDIBLE_DB,
    FRAME_MS,
    FRAME_S,
    HEAR_FRAME,
    HEAR_RATE,
    SEND_FRAME,
    SEND_RATE,
    Samples,
    level_db,
    to_pcm16,
)

MAX_WAITING_FRAMES = 120_000 // FRAME_MS  # For a disk that stalls, or audio that comes early.
BLOCK_FRAMES = 10_000 // FRAME_MS  # A long gap becomes silence this much at a time.
# A channel stays within this many frames of the clock. Silence is added or left out to keep it so.
SLACK_FRAMES, LONGEST_LAG_FRAMES = 3, 25


class _Channel:
    """Lays one side's frames out on the call's clock, whatever bursts and gaps they came in."""

    def __init__(self, frame_size: int) -> None:
        self.has_lost_audio = False
        self._arrived = deque[tuple[float, Samples | None]](maxlen=MAX_WAITING_FRAMES)
        self._silence = np.zeros(frame_size, np.float32)
        self._placed: list[Samples] = []
        self._start = 0  # The number of the first frame in `_placed`.

    @property
    def end(self) -> int:
        return self._start + len(self._placed)

    def add(self, at_s: float, frame: Samples | None) -> None:
        if len(self._arrived) == MAX_WAITING_FRAMES:
            self.has_lost_audio = True
        self._arrived.append((at_s, frame))

    def place(self) -> None:
        for _ in range(len(self._arrived)):
            at_s, frame = self._arrived.popleft()
            ahead = self.end - int(at_s / FRAME_S)
            is_off = abs(ahead) > SLACK_FRAMES
            is_quiet = is_off and (frame is None or level_db(frame) < AUDIBLE_DB)
            if ahead > 0 and is_quiet:
                continue
            if ahead > MAX_WAITING_FRAMES:
                self.has_lost_audio = True
                continue
            # Late speech is kept in one piece, since the frames behind it come in a burst.
            if is_quiet or ahead < -LONGEST_LAG_FRAMES or not self.end:
                self._placed += [self._silence] * -ahead
            self._placed.append(self._silence if frame is None else frame)

    def take(self, until: int) -> Samples:
        count, self._start = until - self._start, until
        taken, self._placed = self._placed[:count], self._placed[count:]
        return np.concatenate(taken + [self._silence] * (count - len(taken)))


class Mixdown:
    """Mixes the caller on the left and the agent on the right. Times count from the call's start.

    One thread adds frames to `caller` and `agent`, and another may `take` the result.
    """

    def __init__(self) -> None:
        self.caller, self.agent = _Channel(HEAR_FRAME), _Channel(SEND_FRAME)
        self._resampler = soxr.ResampleStream(SEND_RATE, HEAR_RATE, 1, quality="MQ")
        self._left: Samples = np.zeros(0, np.float32)  # This waits for the resampler's delay.
        self._taken_frames = 0

    @property
    def has_lost_audio(self) -> bool:
        return self.caller.has_lost_audio or self.agent.has_lost_audio

    def take(self, now_s: float, is_last: bool) -> Iterator[bytes]:
        """Yield the 16-bit audio that no late frame can change any more, or at last all of it."""
        self.caller.place()
        self.agent.place()
        end = max(self.caller.end, self.agent.end)
        if not is_last:
            end = min(end, int(now_s / FRAME_S)) - LONGEST_LAG_FRAMES
        while self._taken_frames < end:
            until = self._taken_frames = min(end, self._taken_frames + BLOCK_FRAMES)
            yield self._mix(until, is_last and until == end)

    def _mix(self, until: int, is_last: bool) -> bytes:
        left = np.concatenate([self._left, self.caller.take(until)])
        right = self._resampler.resample_chunk(self.agent.take(until), last=is_last)[: len(left)]
        self._left = left[len(right) :]
        return to_pcm16(np.column_stack([left[: len(right)], right]))
