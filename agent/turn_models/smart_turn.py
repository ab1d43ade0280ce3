"""Smart Turn, a model that judges from the audio whether the caller has finished."""

import asyncio
import logging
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
from .protocol import Sound, Verdict
from .rules import WordRules, verdict_by_rules

log = logging.getLogger(__name__)

REPOSITORY, FILE = "pipecat-ai/smart-turn-v3", "smart-turn-v3.2-cpu.onnx"
TIMEOUT_S = 1.0  # After this, the words alone decide when the turn ends.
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


class RulesWithSmartTurn(WordRules):
    """The turn model that weighs Smart Turn's probability among the rules for the words."""

    def __init__(self, finished: Callable[[Samples], float], scheduler: Scheduler) -> None:
        self._finished, self._scheduler, self._cpu = finished, scheduler, CpuUse()

    async def judge(
        self, sound: Sound, transcript: Awaitable[Transcript]
    ) -> AsyncGenerator[Verdict, None]:
        # Smart Turn follows the transcript where it would slow it: on a busy server, and where a
        # reply is paused until the transcript comes.
        is_later = sound.over_reply or self._cpu.is_high
        asked = None if is_later else asyncio.create_task(self._ask(sound))
        try:
            verdict = self.guess(sound, words := await transcript)
            if verdict.interrupts or not sound.over_reply:
                if words.text and not (asked and asked.done()):
                    yield replace(verdict, is_final=False)  # The LLM need not wait for it.
                verdict = verdict_by_rules(sound, words, await (asked or self._ask(sound)))
            yield verdict
        finally:
            if asked:
                asked.cancel()

    async def _ask(self, sound: Sound) -> float | None:
        """Return Smart Turn's probability that the turn is over, or None if it gives none."""
        if not sound.frames:
            return None
        try:
            job = partial(self._finished, np.concatenate(sound.frames))
            async with asyncio.timeout(TIMEOUT_S):
                probability = await self._scheduler.run(job, time.monotonic())
            return probability if 0 <= probability <= 1 else None
        except TimeoutError:
            return None
        except Exception:
            log.exception("Smart Turn raised")
            return None
