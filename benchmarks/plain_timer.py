"""Computes what a server would do that answers after a fixed silence, as a baseline for turns."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from voxline.media.audio import FRAME_MS, HEAR_FRAME, HEAR_RATE, SEND_RATE
from voxline.media.vad import SileroModel, Vad
from voxline.probe.clips import LabelledClip
from voxline.probe.outcomes import ClipOutcome, clip_figures

VOICED = 0.4  # Voxline takes a frame for voice from this score on.
SILENCES_MS = range(100, 5000, FRAME_MS)

_model = functools.cache(SileroModel)


@dataclass(frozen=True)
class VoicedTurn:
    """Holds when a turn's voiced frames end, and when its speech does."""

    voiced_ms: list[int]
    end_ms: int

    @classmethod
    def of(cls, labelled: LabelledClip) -> "VoicedTurn":
        clip, vad, voiced_ms = labelled.read(), Vad(_model()), []
        pcm = soxr.resample(np.concatenate(clip.frames), SEND_RATE, HEAR_RATE)
        pcm = np.pad(pcm, (0, -len(pcm) % HEAR_FRAME + 10 * HEAR_FRAME))
        for count, frame in enumerate(pcm.reshape(-1, HEAR_FRAME), 1):
            vad.begin(frame)
            if vad.finish() >= VOICED and count > clip.first:
                voiced_ms.append(count * FRAME_MS)
        return cls(voiced_ms, (clip.last + 1) * FRAME_MS)

    def outcome(self, silence_ms: int) -> ClipOutcome:
        """The answer is audible as soon as the silence is over, so no real timer can do better."""
        gaps = itertools.pairwise([*self.voiced_ms, math.inf])
        fired = next((at + silence_ms for at, then in gaps if then - at > silence_ms), None)
        if fired is None:
            return ClipOutcome("")
        if fired <= self.end_ms:
            return ClipOutcome("", talked_over_at_ms=fired)
        return ClipOutcome("", voice_to_voice_ms=fired - self.end_ms)


def talked_over(turns: Sequence[VoicedTurn], mean_wait_ms: float) -> dict[str, object]:
    """Returns the share of turns talked over by the timer whose mean wait is nearest to this."""
    timers = (clip_figures([turn.outcome(ms) for turn in turns]) for ms in SILENCES_MS)
    nearest = min(
        timers, key=lambda one: abs((one["voice_to_voice_ms"]["mean"] or math.inf) - mean_wait_ms)
    )
    return nearest["talked_over"]
