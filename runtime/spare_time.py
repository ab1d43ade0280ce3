"""Runs optional inference, such as live captions, only in time that nothing else needs."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from .hardware import cores
from .scheduler import Scheduler

T = TypeVar("T")

MAX_CPU_SHARE, CPU_WINDOW_S = 0.5, 2.0
MEAN_DELAY_S = 0.01  # Optional jobs add at most this to the mean wait of the other jobs.
MAX_REST_S = 30


class SpareTime:
    """Lets an optional job onto a scheduler that is idle, in a process that is not busy.

    A running job can't be stopped, so it delays one that arrives meanwhile, by half its length on
    average. The rest after it therefore grows with the square of its length, and a slow model or
    a crowded machine gets few such jobs.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._cores = scheduler, cores()
        self._rest_until = self._cpu_share = 0.0
        self._sampled_at, self._cpu_s = time.monotonic(), time.process_time()

    async def run(self, job: Callable[[], T]) -> T | None:
        """Return the job's result, or None at once if there is no time for it."""
        is_rested = time.monotonic() >= self._rest_until
        if not (is_rested and self._scheduler.is_idle) or self._is_process_busy():
            return None
        return await self._scheduler.run(lambda: self._timed(job), math.inf)

    def _timed(self, job: Callable[[], T]) -> T:
        start = time.monotonic()
        try:
            return job()
        finally:
            took_s = time.monotonic() - start
            self._rest_until = start + min(took_s**2 / (2 * MEAN_DELAY_S), MAX_REST_S)

    def _is_process_busy(self) -> bool:
        now, cpu_s = time.monotonic(), time.process_time()
        if now - self._sampled_at >= CPU_WINDOW_S:
            self._cpu_share = (cpu_s - self._cpu_s) / (now - self._sampled_at) / self._cores
            self._sampled_at, self._cpu_s = now, cpu_s
        return self._cpu_share > MAX_CPU_SHARE
