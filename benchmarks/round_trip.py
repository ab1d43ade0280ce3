"""Tells how intelligible the agent's speech is, by transcribing it."""

from collections.abc import Sequence

import numpy as np
from opencc import OpenCC

from voxline.media.audio import HEAR_RATE, Samples
from voxline.probe.measure import share
from voxline.probe.words import word_errors
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.whisper.recogniser import Whisper


class Transcriber:
    """Holds one Whisper model, and scores its transcripts as the probe scores a server's."""

    def __init__(self, model: str, language: str) -> None:
        self._whisper = Whisper(model, language, Scheduler("stt"))
        self._simplify = OpenCC("t2s").convert  # Whisper writes Chinese in either script.

    def errors(self, texts: Sequence[str], spoken: Sequence[Samples]) -> dict[str, object]:
        """Returns the share of words that are heard wrongly. The audio is at HEAR_RATE."""
        heard = (self._whisper.recognize(np.pad(pcm, HEAR_RATE // 4)).text for pcm in spoken)
        wrong, words = zip(*map(word_errors, texts, map(self._simplify, heard)), strict=True)
        return share(sum(wrong), sum(words))
