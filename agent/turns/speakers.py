"""Puts the speech of a room's participants in a row, so that each turn has one speaker.

One speaker at a time is heard live. What the others say meanwhile is kept, and is heard next,
faster than it was spoken.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping

from ...media.audio import FRAME_MS, HEAR_FRAME, Samples
from ...media.echo import EchoGuard
from ...media.inbound import SILENT_FRAME
from ...media.vad import Batcher
from . import thresholds as limit

MAX_KEPT_FRAMES = 60_000 // FRAME_MS  # For each speaker. Beyond this, the oldest are lost.
PRE_ROLL_FRAMES = limit.PRE_ROLL // HEAR_FRAME
WORD_FRAMES, BLIP_GAP_FRAMES = limit.WORD_VOICE // HEAR_FRAME, limit.RESUME_SILENCE // HEAR_FRAME
LONGEST_PAUSE_FRAMES = 2000 // FRAME_MS  # A longer one is shortened to this.
FASTEST = 20  # A speaker who takes a free floor catches up with their pre-roll at once.

_Kept = deque[tuple[int, Samples]]  # Each frame, after the tick on which it came.


class _Speaker:
    """One participant, whose microphone has an echo of its own."""

    def __init__(self, model: Batcher) -> None:
        self._vad, self.echo = model.detector(), EchoGuard()
        self.waiting: _Kept = deque(maxlen=MAX_KEPT_FRAMES)
        self.voiced = self._quiet = 0

    def without_echo(self, frame: Samples) -> tuple[Samples, bool]:
        """Return the frame and whether it is voiced. Echo shows only in a frame's own moment."""
        self._vad.begin(frame)
        is_voiced = self._vad.finish() >= limit.VOICED
        if self.echo.explains(frame, is_voiced):
            return frame if self.echo.hears_caller else SILENT_FRAME, False
        return frame, is_voiced

    def keep(self, tick: int, frame: Samples, is_voiced: bool) -> None:
        self.voiced, self._quiet = self.voiced + is_voiced, 0 if is_voiced else self._quiet + 1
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


class SpeakerQueue:
    def __init__(self, model: Batcher) -> None:
        self._model, self._tick = model, 0
        self._speakers: dict[str, _Speaker] = {}
        self.current: str | None = None
        self._frames: _Kept = deque(maxlen=MAX_KEPT_FRAMES)
        self.behind_ms = 0
        """How long ago the frame last taken was spoken."""

    @property
    def is_in_use(self) -> bool:
        return bool(self._speakers)

    @property
    def echo(self) -> EchoGuard | None:
        """What is known of the echo in the current speaker's microphone."""
        speaker = self._speakers.get(self.current or "")
        return speaker and speaker.echo

    @property
    def has_waiting_speech(self) -> bool:
        return bool(self._frames) or any(one.voiced for one in self._speakers.values())

    def played(self, frame: Samples | None) -> None:
        for speaker in self._speakers.values():
            speaker.echo.played(frame)

    def add(self, frames: Mapping[str, Samples], may_switch: bool) -> None:
        """Take 20 ms from each who is in the room. The floor may pass on if `may_switch`."""
        self._tick += 1
        for name in frames.keys() - self._speakers.keys():
            self._speakers[name] = _Speaker(self._model)
        live = SILENT_FRAME, False
        for name, speaker in list(self._speakers.items()):
            heard = speaker.without_echo(frames.get(name, SILENT_FRAME))
            if name == self.current:
                live = heard
            else:
                speaker.keep(self._tick, *heard)
            if name not in frames and not speaker.voiced:
                del self._speakers[name]
        voiced = [name for name, speaker in self._speakers.items() if speaker.voiced]
        if may_switch and voiced and not self._frames:
            if self.current in self._speakers:
                self._speakers[self.current].keep(self._tick, *live)
            self.current = min(voiced, key=lambda name: self._speakers[name].waiting[0][0])
            self._frames = self._speakers[self.current].take_waiting()
        else:
            self._frames.append((self._tick, live[0]))

    def take(self, may_hurry: Callable[[], bool]) -> Iterator[Samples]:
        """Yield the current speaker's next frame, and more while they are behind."""
        for count in range(min(FASTEST, len(self._frames))):
            if count and not may_hurry():
                return
            tick, frame = self._frames.popleft()
            self.behind_ms = (self._tick - tick) * FRAME_MS
            yield frame
