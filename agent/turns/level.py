"""Tells the caller from other voices in the room, such as a television, by their loudness.

A voice far below the caller's is background once it has gone on for a while over a reply, or in
the caller's turn. If it begins while the agent waits in a quiet room, the caller has turned away
from the microphone, and is heard.
"""

from collections import deque
from collections.abc import Iterable
from statistics import median

from ...media.audio import Samples, level_db

FAR_DB = 13.0  # A voice this far below the caller's may be someone else's.
GATE_DB = 10.0  # Over a background, a frame must be this near the caller's level to be theirs.
# The rest count frames. The caller's level is that of their last 3 s of voice.
CALLER_FRAMES, MIN_CALLER_FRAMES = 150, 12
BACKGROUND_FRAMES = 35  # This is less than the voice that cancels a reply whatever it says.
# After this long without a voice, the room is quiet again. The longer the background went on, the
# longer it is expected back.
MIN_MEMORY_FRAMES, MAX_MEMORY_FRAMES = 150, 750
NEAR_FRAMES = 3  # A sound with fewer frames near the caller's level is faint.
SOFT_FRAMES = 10  # The soft beginning or end of a word lasts this long.
LEARN_EVERY = 3  # A caller who has turned away is learned this many times more slowly.


class CallerLevel:
    """Follows the voices of one call. It does no I/O."""

    def __init__(self) -> None:
        self.has_background = False
        self._caller = deque[float](maxlen=CALLER_FRAMES)
        self._recent = deque[float](maxlen=BACKGROUND_FRAMES)
        self._level = -float("inf")
        self._voiced = self._ignored = self._near = self._since_voice = self._soft_left = 0
        self._may_have_turned_away = False

    @property
    def is_faint(self) -> bool:
        """Whether the current sound is too far below the caller's level to be taken for theirs."""
        return self._near < NEAR_FRAMES and not self._may_have_turned_away

    def await_sound(self, is_callers_turn: bool) -> None:
        """Note that the next voice will begin a new sound, and whether the agent waits for it."""
        is_trusted = is_callers_turn and not self.has_background
        if is_trusted or self._may_have_turned_away:  # Such a sound is no evidence of a background.
            self._recent.clear()
        self._near, self._may_have_turned_away = 0, is_trusted

    def hear_silence(self) -> None:
        self._since_voice, self._soft_left = self._since_voice + 1, max(0, self._soft_left - 1)
        if self._since_voice == min(MIN_MEMORY_FRAMES + self._ignored // 2, MAX_MEMORY_FRAMES):
            self.has_background, self._ignored = False, 0
            self._recent.clear()

    def hear_voice(self, frame: Samples) -> bool:
        """Take a voiced frame, and return whether it may be the caller's."""
        self._recent.append(level := level_db(frame))
        self._voiced, self._since_voice = self._voiced + 1, 0
        if self.has_background:
            return self._passes_gate(level)
        self._near += level > self._level - FAR_DB
        below_db = self._level - _loudness(self._recent)
        if below_db < FAR_DB / 2 and len(self._recent) >= MIN_CALLER_FRAMES:
            self._may_have_turned_away = False
        if below_db < FAR_DB or (self._may_have_turned_away and not self._voiced % LEARN_EVERY):
            self._learn(level)
        elif not self._may_have_turned_away and len(self._recent) == BACKGROUND_FRAMES:
            self.has_background = True
            return False
        return True

    def is_near(self, frame: Samples) -> bool:
        return level_db(frame) > self._level - GATE_DB

    def without_background(self, frames: list[Samples], follow_caller: bool) -> list[Samples]:
        """Keep the frames around the caller's voice, which came just before if `follow_caller`."""
        if not self.has_background:
            return frames
        near = [at for at, frame in enumerate(frames) if self.is_near(frame)]
        near += [-1] if follow_caller else []
        kept = {at + step for at in near for step in range(-SOFT_FRAMES, SOFT_FRAMES + 1)}
        return [frame for at, frame in enumerate(frames) if at in kept]

    def _passes_gate(self, level: float) -> bool:
        if level > self._level - GATE_DB:
            # A lone peak of the background opens the gate only briefly.
            self._soft_left = min(self._soft_left + 3, SOFT_FRAMES)
            self._near += 1
        elif self._soft_left:
            self._soft_left -= 1
        else:
            self._ignored += 1
            return False
        if self._near >= MIN_CALLER_FRAMES:
            self._learn(level)
        return True

    def _learn(self, level: float) -> None:
        self._caller.append(level)
        levels = list(self._caller)
        old, new = levels[:-BACKGROUND_FRAMES], levels[-BACKGROUND_FRAMES:]
        if len(old) >= BACKGROUND_FRAMES and median(new) > _loudness(old) + GATE_DB:
            # What was taken for the caller was the background, and this is the caller.
            self._caller = deque(new, maxlen=CALLER_FRAMES)
            self.has_background, self._soft_left = True, SOFT_FRAMES
        if len(self._caller) >= MIN_CALLER_FRAMES:
            self._level = _loudness(self._caller)


def _loudness(levels: Iterable[float]) -> float:
    """Return the level of the vowels, which a few louder frames don't change."""
    ordered = sorted(levels)
    return ordered[len(ordered) * 85 // 100]
