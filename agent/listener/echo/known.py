"""Follows an echo that has been found, and takes it out of each frame."""

import numpy as np
from pywebrtc_audio import EchoCanceller as Aec3

from ....media.audio import AUDIBLE_DB, HEAR_FRAME, Samples, level_db
from .linear import LinearFilter
from .suppressor import Suppressor

MEMORY_FRAMES = 50
LEARNED_DB = 2.0  # A filter that takes out this much, for a while, has learned the path.
# Subtracting an echo that is no longer there adds sound, which no caller's voice can make it do.
LOST_DB, LOST_FRAMES = 2.5, 3
# The offset and the drift each take up this share of a frame's error in timing.
OFFSET_GAIN, DRIFT_GAIN = 0.3, 0.005
MAX_DRIFT = HEAR_FRAME / 1000
# The caller's voice begins at this probability of the suppressor's, and goes on down to that one.
BEGINS, GOES_ON = 0.5, 0.1


class Echo:
    """One echo's delay, and the filters that have learned its path."""

    def __init__(self, offset: int, suppressor: Suppressor, before: "Echo | None") -> None:
        """`before` is the same echo before its delay jumped, which leaves its path as it was."""
        self.offset: float = offset
        """A sample that was heard goes with the played one whose count is this much higher."""
        self.drift: float = before.drift if before else 0.0
        """The offset grows by this many samples in each frame, since no two clocks agree."""
        self.likeness = self.probability = 0.0
        self.mean_removed_db: float = before.mean_removed_db if before else 0.0
        self.lost_frames = 0
        self._caller_speaks, self._louder_frames = False, 0.0
        self.filter = LinearFilter(before.good_weights if before else None)
        self.good_weights = self.filter.weights.copy()  # As they were when they last worked.
        self._aec3, self._suppressor = Aec3(), suppressor

    @property
    def is_learned(self) -> bool:
        return self.mean_removed_db > LEARNED_DB

    @property
    def is_lost(self) -> bool:
        return self._louder_frames >= LOST_FRAMES

    def cancel(self, heard: Samples, played: Samples) -> tuple[Samples, bool]:
        """Return the frame without its echo, and whether the caller speaks in it."""
        rest = self.filter.subtract(heard, played)
        removed_db = level_db(heard) - (rest_db := level_db(rest))
        is_louder = self.is_learned and removed_db < -LOST_DB and rest_db > AUDIBLE_DB
        if removed_db > 2 * LOST_DB:
            self._louder_frames = self.lost_frames = 0
            self.good_weights[:] = self.filter.weights
        elif self.is_lost:
            self.filter.weights[:] = self.good_weights
        else:
            self._louder_frames = max(self._louder_frames + (1 if is_louder else -0.1), 0)
        if self.is_learned and not self.is_lost:
            self._keep_in_step(heard - rest, rest)
        self.mean_removed_db += (max(removed_db, 0) - self.mean_removed_db) / MEMORY_FRAMES
        self.likeness -= self.likeness / MEMORY_FRAMES  # An old match gives way to a new one.
        signals = rest, heard, heard - rest, played, self._aec3.process(heard, played)
        pcm, self.probability = self._suppressor.clean(signals)
        self._caller_speaks = self.probability >= (GOES_ON if self._caller_speaks else BEGINS)
        return pcm, self._caller_speaks and not is_louder

    def _keep_in_step(self, expected: Samples, rest: Samples) -> None:
        """Run a delay-locked loop. An echo that is early leaves its own slope in the rest."""
        slope = np.gradient(expected)
        early = float(rest @ slope / (slope @ slope + rest @ rest + 1e-4))
        self.offset += OFFSET_GAIN * early
        self.drift = min(max(self.drift + DRIFT_GAIN * early, -MAX_DRIFT), MAX_DRIFT)
