"""Follows an echo that has been found, and takes it out of each frame."""

import numpy as np
from pywebrtc_audio import EchoCanceller as Aec3

from ....media.audio import AUDIBLE_DB, HEAR_FRAME, Samples, level_db
from .linear import LinearFilter
from .suppressor import Suppressor

MEMORY_FRAMES = 50
LEARNED_DB = 2.0  # A filter that takes out this much, for a while, has learned the path.
IDLE_DB = 0.1  # One that takes out less may have begun on a chance match.
# In a room that rings, a new filter leaves so much for this long that it would pass for the caller.
SETTLING_FRAMES = 42
WORKS_DB = 5.0  # A filter that takes this much out of a frame has the right delay.
# Subtracting an echo that is no longer there adds this much sound, which a caller's voice can't
# make it do. It is measured on energies that fade by this share in each frame.
LOST_DB, FADING = 1.5, 0.6
# The offset and the drift each take up this share of a frame's error in timing.
OFFSET_GAIN, DRIFT_GAIN = 0.3, 0.005
MAX_DRIFT = HEAR_FRAME / 1000
# The caller's voice begins at this probability of the suppressor's, and goes on down to that one.
BEGINS, GOES_ON = 0.5, 0.1
# It is plain between these, if it begins no further than this below all that has lately been heard.
PLAIN_BEGINS, PLAIN_GOES_ON, PLAIN_DB = 0.95, 0.6, 10


class Echo:
    """One echo's delay, and the filters that have learned its path."""

    def __init__(self, offset: int, suppressor: Suppressor, before: "Echo | None") -> None:
        """`before` is the same echo before its delay jumped, which leaves its path as it was."""
        self.offset: float = offset
        """A sample that was heard goes with the played one whose count is this much higher."""
        self.drift: float = before.drift if before else 0.0
        """The offset grows by this many samples in each frame, since no two clocks agree."""
        self.likeness = 0.0
        self.mean_removed_db: float = before.mean_removed_db if before else 0.0
        self._frames = 0
        self.lost_frames = 0
        """How long the echo has been missing from where it was."""
        self.is_caller_plain = self._caller_speaks = False
        self._energies, self._mean_energy = np.zeros(2), 0.0
        self.filter = LinearFilter(before.good_weights if before else None)
        self.good_weights = self.filter.weights.copy()  # As they were when they last worked.
        self._aec3, self._suppressor = Aec3(), suppressor

    @property
    def is_learned(self) -> bool:
        return self.mean_removed_db > LEARNED_DB

    @property
    def is_settling(self) -> bool:
        """Whether the filter has begun to learn a path, and can't yet tell the caller from it."""
        return self._frames < SETTLING_FRAMES and IDLE_DB < self.mean_removed_db < LEARNED_DB

    def gives_way_to(self, likeness: float) -> bool:
        """Tell whether a match at another delay is more to be trusted than this one."""
        is_better = likeness > self.likeness or self.mean_removed_db < IDLE_DB
        return is_better and not self.is_learned

    def cancel(self, heard: Samples, played: Samples) -> tuple[Samples, bool]:
        """Return the frame without its echo, and whether the caller speaks in it."""
        rest = self.filter.subtract(heard, played)
        self._frames += 1
        self._watch(heard, rest)
        signals = rest, heard, heard - rest, played, self._aec3.process(heard, played)
        pcm, chance = self._suppressor.clean(signals)
        self._caller_speaks = chance >= (GOES_ON if self._caller_speaks else BEGINS)
        is_loud = pcm @ pcm > self._mean_energy / 10 ** (PLAIN_DB / 10)
        begins = chance >= PLAIN_BEGINS and is_loud
        self.is_caller_plain = chance >= PLAIN_GOES_ON if self.is_caller_plain else bool(begins)
        return pcm, self._caller_speaks and not self.lost_frames

    def recentre(self) -> int:
        """Return by how many frames the path's peak is late, and move the good weights up by that.

        A small jump can be learned as a later path, where the filter learns slowly and ends early.
        """
        if (late := int(abs(self.filter.path).argmax()) // HEAR_FRAME - 1) <= 0:
            return 0
        self.good_weights[:] = 0
        self.good_weights[:, :-late] = self.filter.weights[:, late:]
        return late

    def _watch(self, heard: Samples, rest: Samples) -> None:
        """Judge the filter by what it has taken out of this frame, and of the last few."""
        removed_db = level_db(heard) - level_db(rest)
        self._energies = FADING * self._energies + (heard @ heard, rest @ rest)
        is_louder = self._energies[1] > self._energies[0] * 10 ** (LOST_DB / 10)
        if removed_db > WORKS_DB:
            self.lost_frames, self.good_weights[:] = 0, self.filter.weights
        elif self.lost_frames or (is_louder and self.is_learned and level_db(rest) > AUDIBLE_DB):
            self.lost_frames, self.filter.weights[:] = self.lost_frames + 1, self.good_weights
        if self.is_learned and not self.lost_frames:
            self._keep_in_step(heard - rest, rest)
        if not self.lost_frames:
            self.mean_removed_db += (max(removed_db, 0) - self.mean_removed_db) / MEMORY_FRAMES
        self._mean_energy += (heard @ heard - self._mean_energy) / MEMORY_FRAMES
        self.likeness -= self.likeness / MEMORY_FRAMES  # An old match gives way to a new one.

    def _keep_in_step(self, expected: Samples, rest: Samples) -> None:
        """Run a delay-locked loop. An echo that is early leaves its own slope in the rest."""
        slope = np.gradient(expected)
        early = float(rest @ slope / (slope @ slope + rest @ rest + 1e-4))
        self.offset += OFFSET_GAIN * early
        self.drift = min(max(self.drift + DRIFT_GAIN * early, -MAX_DRIFT), MAX_DRIFT)
