"""Puts the speech of a room's participants in a row, so that each turn has one speaker.

One speaker at a time is heard live. What the others say meanwhile is kept, and is heard next,
faster than it was spoken.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...media.audio import FRAME_MS, HEAR_FRAME, Samples
from ...media.inbound import SILENT_FRAME
from ..turns import thresholds as limit
from .microphone import Microphone
from .stages.stage import HeardFrame, Stage

MAX_KEPT_FRAMES = 60_000 // FRAME_MS  # For each speaker. Beyond this, the oldest are lost.
PRE_ROLL_FRAMES = limit.PRE_ROLL // HEAR_FRAME
WORD_FRAMES, BLIP_GAP_FRAMES = limit.WORD_VOICE // HEAR_FRAME, limit.RESUME_SILENCE // HEAR_FRAME
LONGEST_PAUSE_FRAMES = 2000 // FRAME_MS  # A longer one is shortened to this.
FASTEST = 20  # A speaker who takes a free floor catches up with their pre-roll at once.

_Kept = deque[tuple[int, HeardFrame]]  # Each frame, after the tick on which it came.


class _Participant:
    def __init__(self, stages: Sequence[Stage]) -> None:
        self.microphone = Microphone(stages)
        self.waiting: _Kept = deque(maxlen=MAX_KEPT_FRAMES)
        self.voiced = self._quiet = 0

    def keep(self, tick: int, frame: HeardFrame) -> None:
        self.voiced += frame.is_voiced
        self._quiet = 0 if frame.is_voiced else self._quiet + 1
        if self.voiced < WORD_FRAMES and self._quiet > BLIP_GAP_FRAMES:
            self.voiced = 0
        self.waiting.append((tick, frame))
        while not self.voiced and len(self.waiting) > PRE_ROLL_FRAMES:
            self.waiting.popleft()
        if self.voiced and self._quiet > LONGEST_PAUSE_FRAMES:
            del self.waiting[-PRE_ROLL_FRAMES - 1]

    def take_waiting(self) -> _Kept:
        waiting, self.waiting, self.voiced = self.waiting, deque(maxlen=MAX_KEPT_FRAMES), 0
        return waiting


class Participants:
    """Each microphone has its own stages, which run as its frames come, since an echo shows only
    in a frame's own moment."""

    def __init__(self, new_stages: Callable[[], Sequence[Stage]]) -> None:
        self._new_stages, self._tick = new_stages, 0
        self._present: dict[str, _Participant] = {}
        self.current: str | None = None
        self._frames: _Kept = deque(maxlen=MAX_KEPT_FRAMES)
        self.behind_ms = 0
        """How long ago the frame last taken was spoken."""

    @property
    def has_waiting_speech(self) -> bool:
        return bool(self._frames) or any(one.voiced for one in self._present.values())

    def add(
        self, frames: Mapping[str, Samples], played: Sequence[Samples | None], may_switch: bool
    ) -> None:
        """Take 20 ms from each who is in the room. The floor may pass on if `may_switch`."""
        self._tick += 1
        for name in frames.keys() - self._present.keys():
            self._present[name] = _Participant(self._new_stages())
        heard = {name: HeardFrame(frames.get(name, SILENT_FRAME), played) for name in self._present}
        for name, frame in heard.items():
            self._present[name].microphone.begin(frame)
        live = HeardFrame(SILENT_FRAME)
        for name, frame in heard.items():
            (participant := self._present[name]).microphone.finish(frame)
            if name == self.current:
                live = frame
            else:
                participant.keep(self._tick, frame)
            if name not in frames and not participant.voiced:
                del self._present[name]
        voiced = [name for name, participant in self._present.items() if participant.voiced]
        if may_switch and voiced and not self._frames:
            if self.current in self._present:
                self._present[self.current].keep(self._tick, live)
            self.current = min(voiced, key=lambda name: self._present[name].waiting[0][0])
            self._frames = self._present[self.current].take_waiting()
        else:
            self._frames.append((self._tick, live))

    def take(self) -> Iterator[HeardFrame]:
        """Yield the current participant's next frame, and more while they are behind."""
        for _ in range(min(FASTEST, len(self._frames))):
            tick, frame = self._frames.popleft()
            self.behind_ms = (self._tick - tick) * FRAME_MS
            yield frame
