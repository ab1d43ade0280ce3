"""Tells the caller from other voices in the room, such as a television, by their loudness.

A voice far below the caller's is background once it has gone on for a while over a reply, or in
the caller's turn. If it begins while the agent waits in a quiet room, the caller has turned away
from the microphone, and is heard. Not hearing the caller is the worse mistake.
"""

import math
from collections import deque
from collections.abc import Collection
from statistics import median

from ....media.audio import Samples, level_db
from .stage import HeardFrame, Stage

FAR_DB = 13.0  # A voice this far below the caller's may be someone else's.
GATE_DB = 10.0  # Over a background, a frame must be this near the caller's level to be theirs.
LOUDER_DB = 7.0  # A peak this far above it is a laugh or a shout, unless many more follow.

# The caller's level is the usual peak of their last 3 s of voice, known after 1.1 s.
CALLER_FRAMES, MIN_CALLER_FRAMES = 150, 55
# A louder voice takes over when it has this many of the last frames.
LOUDER_FRAMES, LAST_FRAMES = 55, 75
BACKGROUND_FRAMES = 35  # This is less than the voice that cancels a reply whatever it says.
NEAR_FRAMES = 3  # A sound with fewer frames near the caller's level is faint.
SOFT_FRAMES = 10  # The soft beginning or end of a word lasts this long.
LEARN_EVERY = 3  # A caller who has turned away is learned this many times more slowly.
# The room is quiet again after this long without a voice. A background that has gone on under the
# agent's speech is no caller waiting for an answer, and is remembered for longer.
QUIET_FRAMES, LONG_QUIET_FRAMES, LASTING_FRAMES = 100, 500, 150


class BackgroundStage(Stage):
    """Follows the caller's level, and takes the voice out of frames that are someone else's."""

    def __init__(self) -> None:
        self.is_present = False
        """Whether there is a background."""
        self._level_db = -math.inf
        self._caller = deque[float](maxlen=CALLER_FRAMES)
        self._peaks = deque[float](maxlen=LAST_FRAMES)  # These may be too loud for `_caller`.
        self._recent = deque[float](maxlen=BACKGROUND_FRAMES)  # These may be too quiet.
        self._voiced_frames = self._silent_frames = self._near_frames = self._open_frames = 0
        self._frames_under_reply = 0
        self._is_callers_turn = self._may_have_turned_away = False

    @property
    def is_faint(self) -> bool:
        """Whether the current sound is too far below the caller's level to be taken for theirs."""
        return self._near_frames < NEAR_FRAMES and not self._may_have_turned_away

    def expect_new_sound(self, is_callers_turn: bool) -> None:
        """Note that the next voice will begin a sound, and whether the agent is waiting for it."""
        is_lasting = self._frames_under_reply >= LASTING_FRAMES or not is_callers_turn
        if self._silent_frames >= (LONG_QUIET_FRAMES if is_lasting else QUIET_FRAMES):
            self.is_present, self._frames_under_reply = False, 0
        is_trusted = is_callers_turn and not self.is_present
        if is_trusted or self._may_have_turned_away or self._silent_frames >= QUIET_FRAMES:
            self._recent.clear()
        self._is_callers_turn, self._may_have_turned_away = is_callers_turn, is_trusted
        self._near_frames = 0

    def process(self, frame: HeardFrame) -> None:
        if not frame.is_voiced:
            self._silent_frames += 1
            self._open_frames = max(0, self._open_frames - 1)
        elif not self._add_voice(frame.pcm):
            frame.voice = 0.0

    def is_near(self, frame: Samples) -> bool:
        return level_db(frame) > self._level_db - GATE_DB

    def removed_from(self, frames: list[Samples], follow_caller: bool) -> list[Samples]:
        """Keep the frames around the caller's voice, which came just before if `follow_caller`."""
        if not self.is_present:
            return frames
        near = [at for at, frame in enumerate(frames) if self.is_near(frame)]
        near += [-1] if follow_caller else []
        kept = {at + step for at in near for step in range(-SOFT_FRAMES, SOFT_FRAMES + 1)}
        return [frame for at, frame in enumerate(frames) if at in kept]

    def _add_voice(self, frame: Samples) -> bool:
        """Take a voiced frame, and return whether it may be the caller's."""
        self._recent.append(level := level_db(frame))
        self._voiced_frames, self._silent_frames = self._voiced_frames + 1, 0
        if self.is_present:
            return self._add_over_background(level)
        self._near_frames += level > self._level_db - FAR_DB
        below_db = self._level_db - _loudness(self._recent)
        if below_db < FAR_DB / 2 and len(self._recent) > SOFT_FRAMES:
            self._may_have_turned_away = False
        if below_db < FAR_DB:
            self._learn()
        elif not self._may_have_turned_away:
            self.is_present = len(self._recent) == BACKGROUND_FRAMES
            return not self.is_present
        elif self._voiced_frames % LEARN_EVERY == 0:
            self._learn()
        return True

    def _add_over_background(self, level: float) -> bool:
        if level > self._level_db - GATE_DB:
            # A lone peak of the background opens the gate only briefly.
            self._open_frames = min(self._open_frames + 3, SOFT_FRAMES)
            self._near_frames += 1
        elif self._open_frames:
            self._open_frames -= 1
        else:
            self._frames_under_reply += not self._is_callers_turn
            return False
        if self._near_frames > SOFT_FRAMES:
            self._learn()
        return True

    def _learn(self) -> None:
        # A syllable's peak varies far less than its frames do.
        self._peaks.append(peak := max(list(self._recent)[-SOFT_FRAMES:]))
        limit = self._level_db + LOUDER_DB if math.isfinite(self._level_db) else math.inf
        if peak <= limit:
            self._caller.append(peak)
        elif len(louder := [one for one in self._peaks if one > limit]) >= LOUDER_FRAMES:
            if median(louder) > self._level_db + FAR_DB:
                # What was taken for the caller was the background, and this is the caller.
                self.is_present, self._open_frames = True, SOFT_FRAMES
            self._caller = deque(louder, maxlen=CALLER_FRAMES)
        if len(self._caller) >= MIN_CALLER_FRAMES:
            self._level_db = median(self._caller)


def _loudness(levels: Collection[float]) -> float:
    """Return the level of the vowels, which a few louder frames don't change."""
    return sorted(levels)[len(levels) * 85 // 100]
