"""Tells whether there is room for more work: for a call, or for a request for speech."""

import asyncio
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NoReturn

from ...agent.models.shared import Models
from ...runtime.stalls import StallWatch
from ..http.errors import HttpError
from .allowance import Allowance
from .metrics import Metrics

SAMPLE_EVERY_S, SAMPLES = 0.1, 50
# How late each may be before a caller notices: a frame, first audio, and a transcript.
LOOP_LATE_S, TTS_LATE_S, STT_LLM_LATE_S = 0.04, 0.2, 1.0
MAX_LATE_SHARE = 0.25  # Of the last samples, so that one slow moment refuses nobody.
MAX_STREAMS = 64


class LoadMonitor:
    """Judges the load by how late the work of the running calls is."""

    def __init__(self) -> None:
        self._was_late = deque([False] * SAMPLES, maxlen=SAMPLES)

    @property
    def is_too_high(self) -> bool:
        return sum(self._was_late) > MAX_LATE_SHARE * SAMPLES

    def sample(self, lag_s: float, models: Models) -> None:
        # A voice that is slow to begin even when idle may be waited for that much longer.
        tts_s = max(runner.overdue_s - runner.first_audio_s for runner in models.voices.all)
        stt_llm_s = max(models.stt_scheduler.overdue_s(), models.llm_scheduler.overdue_s())
        is_late = lag_s > LOOP_LATE_S or tts_s > TTS_LATE_S or stt_llm_s > STT_LLM_LATE_S
        # A stall also counts for the samples that it has kept from being taken.
        self._was_late.extend([is_late] * min(1 + int(lag_s / SAMPLE_EVERY_S), SAMPLES))

    def reset(self) -> None:
        self._was_late.extend([False] * SAMPLES)

    async def watch(self, models: Models, metrics: Metrics, packages: Collection[str]) -> NoReturn:
        """Sample the load, and log what blocks the loop. `packages` hold the agent's code."""
        with StallWatch(packages) as stalls:
            while True:
                stalls.expect(due := time.monotonic() + SAMPLE_EVERY_S)
                await asyncio.sleep(SAMPLE_EVERY_S)
                lag_s = max(0, time.monotonic() - due)
                metrics.time("loop_lag", 1000 * lag_s)
                self.sample(lag_s, models)


class SpeechSlots:
    """Bounds the requests for speech without a call, and cancels them when the server stops."""

    def __init__(self) -> None:
        self._tasks: dict[asyncio.Task[object], Allowance] = {}

    @contextmanager
    def hold(self, allowance: Allowance) -> Iterator[None]:
        allowance.check_streams(sum(one is allowance for one in self._tasks.values()))
        if len(self._tasks) >= MAX_STREAMS:
            raise HttpError(503, "too_many_streams", f"{MAX_STREAMS} speech streams are open.")
        task = asyncio.current_task()
        assert task
        self._tasks[task] = allowance
        try:
            yield
        finally:
            del self._tasks[task]

    def __len__(self) -> int:
        return len(self._tasks)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
