"""Puts the speech of a room's participants in a row, so that each turn has one speaker.

One speaker at a time is heard live. What the others say meanwhile is kept, and is heard next,
faster than it was spoken.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping

from ...media.audio import FRAME_MS, HEAR_FRAME, Samples
from ...media.inbound import SILENT_FRAME
from ...media.vad import Batcher
from . import thresholds as limit

MAX_KEPT_FRAMES = 60_000 // FRAME_MS  # For each speaker. Beyond this, the oldest are lost.
PRE_ROLL_FRAMES = limit.PRE_ROLL // HEAR_FRAME
WORD_FRAMES, BLIP_GAP_FRAMES = limit.WORD_VOICE // HEAR_FRAME, limit.RESUME_SILENCE // HEAR_FRAME
LONGEST_PAUSE_FRAMES = 2000 // FRAME_MS  # A longer one is shortened to this.
FASTEST = 20  # A speaker who takes a free floor catches up with their pre-roll at once.

_Kept = deque[tuple[int, Samples]]  # Each frame, after the tick on which it came.


class _Waiting:
    """A speaker who does not have the floor."""

    def __init__(self, model: Batcher) -> None:
        self.frames: _Kept = deque(maxlen=MAX_KEPT_FRAMES)
        self._vad, self._quiet = model.detector(), 0
        self.voiced = 0

    def add(self, tick: int, frame: Samples) -> None:
        self._vad.begin(frame)
        is_voiced = self._vad.finish() >= limit.VOICED
        self.voiced, self._quiet = self.voiced + is_voiced, 0 if is_voiced else self._quiet + 1
        if self.voiced < WORD_FRAMES and self._quiet > BLIP_GAP_FRAMES:
            self.voiced = 0
        self.frames.append((tick, frame))
        while not self.voiced and len(self.frames) > PRE_ROLL_FRAMES:
            self.frames.popleft()
        if self.voiced and self._quiet > LONGEST_PAUSE_FRAMES:
            del self.frames[-PRE_ROLL_FRAMES - 1]


class SpeakerQueue:
    def __init__(self, model: Batcher) -> None:
        self._model, self._tick = model, 0
        self.current: str | None = None
        self._frames: _Kept = deque(maxlen=MAX_KEPT_FRAMES)
        self._waiting: dict[str, _Waiting] = {}
        self.behind_ms = 0
        """How long ago the frame last taken was spoken."""

    @property
    def has_waiting_speech(self) -> bool:
        return bool(self._frames) or any(one.voiced for one in self._waiting.values())

    def add(self, frames: Mapping[str, Samples], may_switch: bool) -> None:
        """Take 20 ms from each who is in the room. The floor may pass on if `may_switch`."""
        self._tick += 1
        for name in frames.keys() - self._waiting.keys() - {self.current}:
            self._waiting[name] = _Waiting(self._model)
        for name, waiting in list(self._waiting.items()):
            waiting.add(self._tick, frames.get(name, SILENT_FRAME))
            if name not in frames and not waiting.voiced:
                del self._waiting[name]
        voiced = [name for name, waiting in self._waiting.items() if waiting.voiced]
        if may_switch and voiced and not self._frames:
            self._switch(min(voiced, key=lambda name: self._waiting[name].frames[0][0]), frames)
        else:
            self._frames.append((self._tick, frames.get(self.current or "", SILENT_FRAME)))

    def take(self, may_hurry: Callable[[], bool]) -> Iterator[Samples]:
        """Yield the current speaker's next frame, and more while they are behind."""
        for count in range(min(FASTEST, len(self._frames))):
            if count and not may_hurry():
                return
            tick, frame = self._frames.popleft()
            self.behind_ms = (self._tick - tick) * FRAME_MS
            yield frame

    def _switch(self, speaker: str, frames: Mapping[str, Samples]) -> None:
        if self.current is not None and self.current in frames:
            before = self._waiting[self.current] = _Waiting(self._model)
            before.add(self._tick, frames[self.current])
        self.current, self._frames = speaker, self._waiting.pop(speaker).frames
