"""Remembers the voices that a microphone has heard, and compares each frame with them.

The loudest voice is the near one, and all that is well below it is the rest. The rest may be other
people, or the near voice's own soft syllables. The cues here are what tells those apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...media.audio import Samples
from .voiceprint import PRINT_SIZE

Places = NDArray[np.int64]

KEPT_FRAMES = 512  # Only voiced frames count, here and below.
PEAK_FRAMES = 8  # A frame is as loud as its syllable, which is the loudest of this many.
NEAR_DB = 7.0  # A syllable this far below the near voice's level belongs to the rest.
NEAR_FRAMES, REST_FRAMES = 250, 300
# The near voice's level is the one that this many of its frames reach, which a cough's don't.
LOUDEST_FRAMES = 15
LOUD_QUANTILE = 0.9
LEARN_EVERY = 5
# A frame that the VAD is this sure of, and that is this near that level, is the near voice's.
CLEAR_VOICE, CLEAR_DB = 0.9, 3.0
PHRASE_GAP_FRAMES = 25

# A frame is described by these stretches around it, of which all but the last keep to its phrase.
_FROM = np.array([0, -2, -7, -19, -49, 1, 1, 1, -149])
_TO = np.array([1, 1, 1, 1, 1, 5, 13, 41, 1])
_LEAVES_PHRASE = np.array([0] * 8 + [KEPT_FRAMES])
_MEASURES = 7


class Voiced(NamedTuple):
    """What has been measured of one voiced frame."""

    print: Samples
    level_db: float
    periodicity: float
    voice: float
    """The VAD's score."""
    gap: int
    """How many frames with no voice came just before it."""
    floor_db: float
    """How loud the last such frames were."""


class HeardVoices:
    def __init__(self) -> None:
        self.count = 0
        """How many frames are remembered. A frame's place counts from the oldest."""
        self.level_db = 0.0
        """The near voice's level."""
        self.has_background = False
        """Whether the rest is known to hold other voices, or noise."""
        # Running sums give the mean of any stretch by one subtraction.
        self._sums = np.zeros((2 * KEPT_FRAMES + 1, PRINT_SIZE + _MEASURES))
        self._frames = np.zeros((2 * KEPT_FRAMES, PRINT_SIZE + 4), np.float32)
        self._phrases = np.zeros(2 * KEPT_FRAMES, np.int64)  # Where each frame's phrase begins.
        self._near = np.zeros((NEAR_FRAMES, PRINT_SIZE + 4), np.float32)
        self._near_count = 0
        self._levels: list[float] = []
        self._prints, self._summary = np.zeros((PRINT_SIZE, 2)), np.zeros(7)

    @property
    def peak_db(self) -> float:
        """The level of the newest syllable."""
        return max(self._levels)

    def forget_near_voice(self) -> None:
        self._near_count = 0

    def add(self, frame: Voiced, follows_caller: bool) -> None:
        """Over a background, the near voice learns only from frames that follow the caller's."""
        if self.count == len(self._frames):
            self._drop_oldest()
        at, level = self.count, frame.level_db
        is_new_phrase = frame.gap >= PHRASE_GAP_FRAMES or not at
        self._phrases[at] = at if is_new_phrase else self._phrases[at - 1]
        self._levels = [level] if is_new_phrase else [*self._levels[1 - PEAK_FRAMES :], level]
        row, sums = self._frames[at], self._sums[at + 1]
        row[:PRINT_SIZE] = sums[:PRINT_SIZE] = frame.print
        row[PRINT_SIZE:] = frame.voice, frame.periodicity, level, self.peak_db
        pause = min(frame.gap, 2 * PHRASE_GAP_FRAMES) ** 0.5
        levels = 10 ** (level / 10), level, frame.floor_db
        sums[PRINT_SIZE:] = *levels, frame.periodicity, frame.voice, pause, 1
        sums += self._sums[at]
        self.count += 1
        is_near = follows_caller and self.peak_db > self.level_db - NEAR_DB
        if is_near or not (self.has_background and self._near_count):
            self._near[self._near_count % NEAR_FRAMES] = row
            self._near_count += 1
        if self.count % LEARN_EVERY == 0 or self._near_count < LEARN_EVERY:
            self._learn()

    def are_clear(self, places: Places) -> NDArray[np.bool_]:
        """Tell which of these frames are the near voice's, whatever their cues."""
        voice, _, level, _ = self._frames[places, PRINT_SIZE:].T
        return (voice >= CLEAR_VOICE) & (level > self.level_db - CLEAR_DB)

    def below_db(self, places: Places) -> float:
        """Return how far the loud frames among these are below the near voice's level."""
        return self.level_db - float(np.quantile(self._frames[places, -2], LOUD_QUANTILE))

    def are_far(self, places: Places) -> bool:
        """Tell whether there are frames here, and all belong to the rest."""
        return bool(len(places) and self._frames[places, -1].max() <= self.level_db - NEAR_DB)

    def cues(self, places: Places) -> Samples:
        """Return a row for each of these frames, by all that has been heard until now."""
        at, phrases = places[:, None], self._phrases[: self.count]
        first = phrases[at]
        starts = np.maximum(at + _FROM, np.maximum(first - _LEAVES_PHRASE, 0))
        ends = np.minimum(at + _TO, phrases.searchsorted(first, "right"))
        sums = self._sums[ends] - self._sums[starts]
        prints, counts = sums[..., :PRINT_SIZE], sums[..., -1:]
        means = sums[..., PRINT_SIZE:-1] / np.maximum(counts, 1)
        means[..., 0] = 10 * np.log10(means[..., 0] + 1e-12)
        means[..., :3] = np.maximum(means[..., :3] - self.level_db, -50) / 10
        length = np.sqrt((prints * prints).sum(-1, keepdims=True)) + 1e-6
        parts = prints @ self._prints / length, means * (counts > 0), np.log1p(counts)
        stretches = np.concatenate(parts, axis=-1).reshape(len(places), -1)
        self._summary[6] = self.has_background
        summary = self._summary[None].repeat(len(places), 0)
        return np.concatenate((stretches, summary), axis=1, dtype=np.float32)

    def _learn(self) -> None:
        near = self._near[: self._near_count]
        rank = len(near) - 1 - min(LOUDEST_FRAMES, len(near) // 3)
        self.level_db = float(np.partition(near[:, -2], rank)[rank])
        recent = self._frames[max(0, self.count - REST_FRAMES) : self.count]
        least = self.level_db - NEAR_DB
        for at, (frames, are_its) in enumerate(
            ((near, near[:, -1] > least), (recent, recent[:, -1] <= least))
        ):
            total, count = are_its.astype(np.float32) @ frames, np.count_nonzero(are_its)
            voiceprint = total[:PRINT_SIZE]
            self._prints[:, at] = voiceprint / (float(voiceprint @ voiceprint) ** 0.5 + 1e-6)
            self._summary[2 * at : 2 * at + 2] = min(count, 100) / 50, total[-3] / max(count, 1)
            self._summary[4] = (total[-1] - count * self.level_db) / max(count, 1) / 10
        self._summary[5] = self._prints[:, 0] @ self._prints[:, 1]

    def _drop_oldest(self) -> None:
        self.count = KEPT_FRAMES
        self._sums[: KEPT_FRAMES + 1] = self._sums[KEPT_FRAMES:] - self._sums[KEPT_FRAMES]
        self._frames[:KEPT_FRAMES] = self._frames[KEPT_FRAMES:]
        self._phrases[:KEPT_FRAMES] = np.maximum(self._phrases[KEPT_FRAMES:] - KEPT_FRAMES, 0)
