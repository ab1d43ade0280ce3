"""Makes up what a caller's microphone hears, and marks the frames that hold the caller's voice."""

from collections.abc import Sequence
from dataclasses import dataclass

import acoustics
import numpy as np
from acoustics import Chance, at_level, gain
from numpy.typing import NDArray
from talkers import Noises, Talker, at_pitch, at_speed, by_telephone, talk

from voxline.media.audio import HEAR_FRAME, HEAR_RATE, SPEECH_RANGE_DB, Samples

FRAMES = 650
LENGTH = FRAMES * HEAR_FRAME
OWN, OTHER = 1, 0


@dataclass
class Call:
    pcm: Samples
    labels: NDArray[np.int8]
    has_talk: bool
    """Whether somebody else talks before the caller does."""
    known_from: int
    """From this frame on, the listener is told that there is a background."""


@dataclass
class Calls:
    talkers: Sequence[Talker]
    noises: Noises
    sounds: Sequence[Talker]
    """These are loud sounds near the microphone, such as sneezes."""
    chance: Chance

    def make(self) -> Call:
        chance = self.chance
        lengths = np.array([min(sum(map(len, one)), 5 * HEAR_RATE) for one in self.talkers]) ** 2.0
        who = chance.choice(len(lengths), p=lengths / lengths.sum())
        others = [one for at, one in enumerate(self.talkers) if at != who]
        kind = chance.choice(["quiet", "noise", "talk", "television"], p=[0.3, 0.22, 0.26, 0.22])
        pcm, is_own, first_end = self._caller(self.talkers[who], others, kind)
        labels = np.where(is_own | (kind == "quiet"), OWN, OTHER).astype(np.int8)
        start = 0
        if kind in ("talk", "television"):
            start = first_end + self._samples(0, 4) if kind == "television" else 0
            start = min(max(0, start), LENGTH - HEAR_RATE)
            voices = self._placed(talk(others, LENGTH - start, chance), 0.4)
            pcm[start:] += at_level(voices, -chance.triangular(5, 10, 26))
        noise_db = chance.triangular(3, 8, 25) if kind == "noise" else chance.uniform(25, 70)
        pcm += self.noises.take(LENGTH, chance) * gain(-noise_db)
        pcm = by_telephone(pcm) if chance.random() < 0.25 else pcm
        is_told = chance.random() < (0.12 if kind == "quiet" else 0.65)
        start = max(start, HEAR_FRAME * int(is_own.argmax())) + self._samples(0.3, 1.5)
        known_from = start // HEAR_FRAME if is_told else FRAMES
        return Call(
            pcm[:LENGTH] * gain(chance.uniform(-36, -17)), labels, kind == "talk", known_from
        )

    def _caller(
        self, talker: Talker, others: Sequence[Talker], kind: str
    ) -> tuple[Samples, NDArray[np.bool_], int]:
        """Return the caller's speech at 0 dB, its frames, and where its first part ends."""
        chance, speed = self.chance, self.chance.uniform(0.85, 1.18)
        speech = np.concatenate([at_level(talker[at], 0) for at in chance.permutation(len(talker))])
        speech = self._placed(speech[: self._samples(3, 9)], 0.15)
        cut = round(len(speech) * chance.uniform(0.35, 0.75))
        is_whole = kind != "quiet" and chance.random() < 0.7
        parts = [self._fading(speech if is_whole else speech[:cut])]
        parts += [self._changed(speech[cut:], kind) for _ in range(6 if kind == "quiet" else 2)]
        if kind != "quiet" and chance.random() < 0.5:  # The caller says a single word.
            parts[1] = parts[1][: self._samples(0.25, 0.6)]
        if kind == "quiet" and chance.random() < 0.1:  # The caller begins softly.
            parts[:2] = parts[1::-1]
        if kind == "quiet" and chance.random() < 0.15:
            loud = self.sounds if chance.random() < 0.75 else others
            sound = loud[chance.integers(len(loud))][0][: self._samples(0.3, 1)]
            parts.insert(chance.integers(2), at_level(sound, chance.uniform(3, 15)))
        pcm, is_own = np.zeros(LENGTH, np.float32), np.zeros(FRAMES, bool)
        at, ends = self._samples(0.3, 1 if kind in ("quiet", "television") else 4), []
        for part in parts:
            at -= at % HEAR_FRAME
            part = at_speed(part, speed)[: max(0, LENGTH - at)]
            if len(part) < 5 * HEAR_FRAME:
                break
            pcm[at : at + len(part)] = part
            levels = acoustics.levels_db(part)
            is_loud = np.convolve(levels > levels.max() - SPEECH_RANGE_DB, np.ones(4), "same") > 0
            is_own[at // HEAR_FRAME :][: len(levels)] = is_loud
            ends.append(at := at + len(part))
            pauses = (
                ((0, 0.05), (0.1, 0.8), (1, 4)) if kind == "quiet" else ((0, 0.8), (1, 5), (3, 6))
            )
            at += self._samples(*pauses[chance.integers(3)])
        return pcm, is_own, ends[0]

    def _changed(self, pcm: Samples, kind: str) -> Samples:
        """Return the same person, as when they turn away, lower their voice or whisper."""
        chance = self.chance
        pcm = at_pitch(pcm, np.exp(chance.normal(-0.03, 0.1)))
        if chance.random() < (0.4 if kind == "quiet" else 0.6):
            return self._fading(self._placed(pcm, 0)) * gain(chance.normal(-2, 2.5))
        is_whisper = chance.random() < 0.12
        pcm = acoustics.whispered(pcm, chance) if is_whisper else pcm
        pcm = self._placed(pcm, 0.25) if chance.random() < 0.6 else pcm
        return at_level(pcm, -chance.uniform(4, 26 if kind == "quiet" else 9))

    def _fading(self, pcm: Samples) -> Samples:
        """People begin loudly, and trail off."""
        gains = np.geomspace(1, gain(-self.chance.uniform(0, 7)), len(pcm), dtype=np.float32)
        return at_level(pcm * gains, 0)

    def _placed(self, pcm: Samples, share_in_room: float) -> Samples:
        if self.chance.random() < share_in_room:
            pcm = acoustics.reverberant(pcm, self.chance)
        return acoustics.coloured(pcm, self.chance.uniform(0, 4), self.chance)

    def _samples(self, least_s: float, most_s: float) -> int:
        return round(self.chance.uniform(least_s, most_s) * HEAR_RATE)
