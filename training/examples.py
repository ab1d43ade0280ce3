"""Cuts takes where a call would judge them, and has Parakeet hear each cut."""

import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from channel import Channel, through_opus
from takes import Kind, Take

from voxline.agent.turns import thresholds
from voxline.languages.english import ENGLISH
from voxline.media.audio import FRAME_S, HEAR_FRAME, HEAR_RATE, Samples
from voxline.media.vad import SileroModel, Vad
from voxline.stt.engines.parakeet.capabilities import MODEL
from voxline.stt.engines.parakeet.model import ParakeetModel
from voxline.stt.engines.parakeet.pieces import Vocabulary

WINDOW_S = (3.5, 5.0)  # How much of a longer turn the encoder has at its end.
NOISE_STRETCHES, STRETCH_S = 2, ((0.3, 1.0), (0.1, 1.0))  # Before and after a loud sample.
MIN_PAUSE_FRAMES = thresholds.DRAFT_SILENCE // HEAR_FRAME
SECOND_LOOK_FRAMES = thresholds.SECOND_LOOK_SILENCE // HEAR_FRAME


@dataclass(frozen=True)
class Example:
    source: str
    half: str | None
    kind: Kind
    voice_s: float
    pause_s: float
    """How long the silence lasts. After a take's end that is for ever."""
    text: str
    features: np.ndarray

    @property
    def is_end(self) -> bool:
        return self.pause_s == math.inf


class Cutter:
    def __init__(self, noises: Path) -> None:
        self._model = ParakeetModel(MODEL, "en")
        self._channel, self._vad = Channel(noises), SileroModel()

    def examples(self, take: Take, variation: int) -> list[Example]:
        """Variation 0 is the take as it is, but for the codec. Only it gets a second look."""
        chance = np.random.default_rng([zlib.crc32(take.name.encode()), variation])
        pcm, speed = np.pad(take.read(), (0, HEAR_RATE // 2)), 1.0
        if variation:
            pcm, speed = self._channel.varied(pcm, chance)
        pcm, end_s = through_opus(pcm), take.end_s / speed
        voiced = [at for at in self._voiced_frames(pcm) if at * FRAME_S < end_s + 0.1]
        examples = list(self._stretches(take, pcm, chance)) if take.kind == "noise" else []
        for count, at, pause in _pauses(voiced, take.kind):
            # A busy server first looks later in a pause than an idle one does.
            first_look = chance.choice([1, 1, 2, MIN_PAUSE_FRAMES]) if variation else 1
            looks = [first_look if pause else 0]
            if take.kind == "turn" and pause > SECOND_LOOK_FRAMES and not variation:
                looks.append(SECOND_LOOK_FRAMES)
            start = max(0, voiced[0] * HEAR_FRAME - thresholds.PRE_ROLL)
            known = take.source, take.half, take.kind, count * FRAME_S, pause * FRAME_S
            for look in looks:
                heard = self._hear(pcm[start : (at + look) * HEAR_FRAME], chance)
                examples.append(Example(*known, *heard))
        return examples

    def _stretches(
        self, take: Take, pcm: Samples, chance: np.random.Generator
    ) -> Iterator[Example]:
        """The VAD takes few noises for a voice, but another day it takes others. So any loud
        stretch of a noise is an example too."""
        loud = np.flatnonzero(np.abs(pcm) > np.abs(pcm).max() / 4)
        for at in chance.choice(loud, NOISE_STRETCHES):
            before, after = (round(chance.uniform(*one) * HEAR_RATE) for one in STRETCH_S)
            heard = self._hear(pcm[max(0, at - before) : at + after], chance)
            yield Example(take.source, take.half, take.kind, 0, 0, *heard)

    def _hear(self, pcm: Samples, chance: np.random.Generator) -> tuple[str, np.ndarray]:
        if len(pcm) > max(WINDOW_S) * HEAR_RATE:
            pcm = pcm[-round(chance.uniform(*WINDOW_S) * HEAR_RATE) :]
        result = self._model.recognize(pcm, Vocabulary())
        text = ENGLISH.write_numbers(" ".join(word.text for word in result.words))
        return text, result.features.astype(np.float16)

    def _voiced_frames(self, pcm: Samples) -> Iterator[int]:
        vad = Vad(self._vad)
        for at, frame in enumerate(pcm.reshape(-1, HEAR_FRAME)):
            vad.begin(frame)
            if vad.finish() >= thresholds.VOICED:
                yield at


def _pauses(voiced: list[int], kind: Kind) -> Iterator[tuple[int, int, float]]:
    """Yield the frames of voice before each pause, the frame where it begins, and its frames."""
    least = MIN_PAUSE_FRAMES if kind == "turn" else thresholds.CONTESTED_DRAFT_SILENCE // HEAR_FRAME
    for count, (last, then) in enumerate(itertools.pairwise([*voiced, math.inf]), 1):
        if kind != "turn" and count * HEAR_FRAME >= thresholds.INTERRUPTING_VOICE:
            yield count, last + 1, 0
            return
        if count * HEAR_FRAME >= thresholds.WORD_VOICE and then - last > least:
            yield count, last + 1, then - last - 1
