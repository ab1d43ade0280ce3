"""Cancels the echo in one microphone, once it has found that there is one.

    played > delay > linear filter > suppressor > the caller alone
                   > AEC3 ----------^

AEC3's own output loses most of a word that is said over a loud echo, so the suppressor only weighs
it, and works on the linear filter's. AEC3 is given the audio already aligned, since it finds no
delay of 500 ms or more.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ....media.audio import AUDIBLE_DB, FRAME_MS, HEAR_FRAME, Samples, level_db
from .delay import best_match
from .known import Echo
from .linear import PARTITIONS
from .suppressor import Suppressor
from .tape import Tape

# This covers 600 ms of network and buffers, the device itself, and audio that comes in late.
MAX_DELAY_FRAMES = 1000 // FRAME_MS
MATCH_FRAMES = 22  # This much of the microphone's audio is matched with what was played.
LEAD = HEAR_FRAME  # The filter begins this far before the echo's peak.
# Another voice seldom matches what was played this well, as it is and through a learned path.
ALIKE, ALIKE_BY_PATH = 0.3, 0.45
# A room that rings matches less well, but at the same delay for this many frames on end.
FAINTLY_ALIKE, STEADY_FRAMES = 0.23, 10
ENOUGH_FRAMES = 7  # With fewer loud frames than this, any two sounds may match.
SLIP, JUMP = 2, 32  # A delay that is out by more samples than these has slipped, or has jumped.
# An echo that is lost is looked for this often, and for this long.
SEARCH_EVERY, MAX_LOST_FRAMES = 2, 40
# While the agent speaks, the delay is checked this often, before its path is learned and after.
EARLY_CHECK_FRAMES, CHECK_FRAMES = 10, 50
GONE_FRAMES = 250  # After this much of the agent's speech with no match, the echo has gone.
# An echo comes no sooner than the first of these audible frames, and is found before the second.
SOONEST_ECHO_FRAMES, FIRST_FRAMES = 3, 900 // FRAME_MS


class EchoCanceller:
    """Until `look` finds an echo, this only keeps the frames that it is given."""

    def __init__(self, new_suppressor: Callable[[], Suppressor] = Suppressor) -> None:
        self._new_suppressor = new_suppressor
        self._played = Tape(2 * MAX_DELAY_FRAMES + MATCH_FRAMES)
        self._heard = Tape(MATCH_FRAMES)
        self._echo: Echo | None = None
        self._sounded_at = -np.inf  # Where the last audible frame that was played ends.
        self._audible_frames = self._unchecked = self._unmatched = 0
        self._faint_match = 0, np.inf  # Its offset, and where it was first seen.
        self.only_echo_frames = 0
        """If a new delay was found in this frame, this many of the last frames were only echo."""
        self.caller_speaks: bool | None = None
        """Whether the caller is in the last frame. None if no echo could be in it."""

    @property
    def is_unsure(self) -> bool:
        """Whether so little has been played that an echo could be there, and not yet found."""
        is_early = SOONEST_ECHO_FRAMES <= self._audible_frames < FIRST_FRAMES
        return is_early and self.is_in_reach and not self._echo

    @property
    def has_echo(self) -> bool:
        return self._echo is not None

    @property
    def is_settling(self) -> bool:
        return bool(self._echo and self._echo.is_settling)

    @property
    def is_caller_plain(self) -> bool:
        """Whether the last frame is sure to hold the caller, over an echo."""
        return bool(self.caller_speaks and self._echo and self._echo.is_caller_plain)

    @property
    def is_in_reach(self) -> bool:
        """Whether anything was played so lately that its echo could still come."""
        return self._played.end - self._sounded_at < MAX_DELAY_FRAMES * HEAR_FRAME

    def process(self, heard: Samples, played: Sequence[Samples | None]) -> Samples:
        """Take the microphone's next frame, and what was played since its last. Return it clean."""
        for frame in played:
            self._played.add(frame)
            if frame is not None and level_db(frame) > AUDIBLE_DB:
                self._sounded_at = self._played.end
                self._audible_frames += 1
                self._unchecked += 1
        self._heard.add(heard)
        self.caller_speaks, self.only_echo_frames = None, 0
        if not (echo := self._echo):
            return heard
        echo.offset += echo.drift
        start = self._heard.end - HEAR_FRAME + echo.offset
        if start < self._sounded_at + (PARTITIONS + 5) * HEAR_FRAME:
            source = self._played.read_between(start, HEAR_FRAME)
            heard, self.caller_speaks = echo.cancel(heard, source)
        if echo.lost_frames and self.caller_speaks is not None:
            self._search(echo)
        elif self._unchecked >= (CHECK_FRAMES if echo.is_learned else EARLY_CHECK_FRAMES):
            self._check()
        return heard

    def look(self) -> float:
        """Look for the echo's delay, and follow it if it shows. Return how well it matches."""
        if (echo := self._echo) and echo.is_learned:
            offset, likeness = self._match(echo.filter.path)
            if likeness >= ALIKE_BY_PATH:
                offset -= echo.recentre() * HEAR_FRAME
                if abs(offset - echo.offset) > JUMP:
                    self._begin(offset, echo).likeness = likeness
                elif abs(offset - echo.offset) > SLIP:
                    echo.offset = offset
                return likeness
        offset, likeness = self._match()
        if self._is_steady(offset, likeness):
            likeness = max(likeness, ALIKE)
        is_better = not echo or echo.gives_way_to(likeness)
        if likeness >= ALIKE and is_better and self._has_heard_enough():
            if not echo or abs(offset - echo.offset) > LEAD // 2:
                echo = self._begin(offset)
            echo.likeness = likeness
        return likeness

    def _has_heard_enough(self) -> bool:
        count = MATCH_FRAMES * HEAR_FRAME
        frames = self._heard.read(self._heard.end - count, count).reshape(MATCH_FRAMES, -1)
        energies = (frames**2).sum(axis=1)
        return int((energies > energies.max() / 30 + 1e-4).sum()) >= ENOUGH_FRAMES

    def _is_steady(self, offset: int, likeness: float) -> bool:
        before, since = self._faint_match
        if likeness < FAINTLY_ALIKE:
            since = np.inf
        elif abs(offset - before) > JUMP or since == np.inf:
            since = self._heard.end
        self._faint_match = offset, since
        return self._heard.end - since >= STEADY_FRAMES * HEAR_FRAME

    def _match(self, path: Samples | None = None) -> tuple[int, float]:
        """Return the offset at which the last frames match what was played, and how well."""
        count = MATCH_FRAMES * HEAR_FRAME
        reach = count + MAX_DELAY_FRAMES * HEAR_FRAME
        heard_from, played_from = self._heard.end - count, self._played.end - reach
        if path is not None:  # It starts ahead of its peak, so what it gives comes that much later.
            path = np.roll(np.pad(path, (0, reach))[:reach], -LEAD)
        audio = self._heard.read(heard_from, count), self._played.read(played_from, reach)
        start, likeness = best_match(*audio, path)
        return played_from + start + LEAD - heard_from, likeness

    def _begin(self, offset: int, before: Echo | None = None) -> Echo:
        """Take the last frames through new filters, now that their delay is known."""
        self._echo = echo = Echo(offset, self._new_suppressor(), before)
        self.only_echo_frames = 0
        for at in range(self._heard.end - MATCH_FRAMES * HEAR_FRAME, self._heard.end, HEAR_FRAME):
            frames = (
                self._heard.read(at, HEAR_FRAME),
                self._played.read(at + offset, HEAR_FRAME),
            )
            _, self.caller_speaks = echo.cancel(*frames)
            self.only_echo_frames = 0 if self.caller_speaks else self.only_echo_frames + 1
        self._unchecked = self._unmatched = 0
        return echo

    def _search(self, echo: Echo) -> None:
        """Look for an echo that has jumped, and give it up if it does not show."""
        if echo.lost_frames % SEARCH_EVERY == 0:
            self.look()
        if self._echo is echo and echo.lost_frames >= MAX_LOST_FRAMES:
            self._echo = None

    def _check(self) -> None:
        self._unchecked, self._unmatched = 0, self._unmatched + self._unchecked
        if self.look() >= ALIKE:
            self._unmatched = 0
        elif self._unmatched >= GONE_FRAMES:
            self._echo = None
