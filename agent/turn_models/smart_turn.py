"""Smart Turn, a model that judges from the audio whether the caller has finished."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor

from ...media.audio import HEAR_RATE, Samples
from ...runtime.models.files import ModelError, locate
from ...runtime.models.sessions import open_session
from ...runtime.scheduler import Scheduler
from ...runtime.spare_time import CpuUse
from ...stt.protocol import Transcript
from .learned import LearnedTurnModel, has_features
from .protocol import Sound, Verdict

log = logging.getLogger(__name__)

REPOSITORY, FILE = "pipecat-ai/smart-turn-v3", "smart-turn-v3.2-cpu.onnx"
TIMEOUT_S = 1.0  # After this, the words alone decide when the turn ends.
# What its log-odds count for, and at most, since it is too sure of itself.
WEIGHT, LIMIT = 0.5, 1.7
_WINDOW = 8 * HEAR_RATE


class SmartTurn:
    """Constructing it loads and warms up the model. Raises ModelError."""

    def __init__(self, path: str | None) -> None:
        file = Path(path) if path else locate(REPOSITORY, [FILE]) / FILE
        self._session = open_session(file)
        if [spec.name for spec in self._session.get_inputs()] != ["input_features"]:
            raise ModelError(f"{file} is not a Smart Turn v3 model.")
        self._features = FeatureExtractor()
        self.finished(np.zeros(HEAR_RATE, np.float32))

    def finished(self, pcm: Samples) -> float:
        """Return the probability that the turn ends where `pcm` does. Blocks."""
        pcm = np.pad(pcm[-_WINDOW:], (max(0, _WINDOW - len(pcm)), 0))
        pcm = (pcm - pcm.mean()) / np.sqrt(pcm.var() + 1e-7)
        features = self._features(pcm, padding=0)[None].astype(np.float32)
        return cast(Samples, self._session.run(None, {"input_features": features})[0]).item()


class WithSmartTurn(LearnedTurnModel):
    """The turn model for recognisers that give no features: Smart Turn judges the sound."""

    def __init__(self, finished: Callable[[Samples], float], scheduler: Scheduler) -> None:
        super().__init__()
        self._finished, self._scheduler, self._cpu = finished, scheduler, CpuUse()

    async def judge(
        self, sound: Sound, transcript: Awaitable[Transcript]
    ) -> AsyncGenerator[Verdict, None]:
        # Smart Turn follows the transcript where it would slow it: on a busy server, and where a
        # reply is paused until the transcript comes.
        is_later = sound.over_reply or self._cpu.is_high or sound.recogniser.features
        asked = None if is_later else asyncio.create_task(self._ask(sound))
        try:
            verdict = self.guess(sound, words := await transcript)
            if not has_features(words) and (verdict.interrupts or not sound.over_reply):
                if words.text and not (asked and asked.done()):
                    yield replace(verdict, is_final=False)  # The LLM need not wait for it.
                verdict = self._verdict(sound, words, await (asked or self._ask(sound)))
            yield verdict
        finally:
            if asked:
                asked.cancel()

    async def _ask(self, sound: Sound) -> float:
        """Return what Smart Turn adds to the log-odds of going on, which is 0 if it fails."""
        if not sound.frames:
            return 0
        try:
            job = partial(self._finished, np.concatenate(sound.frames))
            async with asyncio.timeout(TIMEOUT_S):
                finished = await self._scheduler.run(job, time.monotonic())
        except TimeoutError:
            return 0
        except Exception:
            log.exception("Smart Turn raised")
            return 0
        if not 0 <= finished <= 1:
            return 0
        odds = math.log((1 - finished + 1e-6) / (finished + 1e-6))
        return min(max(WEIGHT * odds, -LIMIT), LIMIT)
