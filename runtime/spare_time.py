"""Runs optional inference, such as partial transcripts, only in time that nothing else needs."""

import math
import time
from collections.abc import Callable
from typing import ClassVar, TypeVar

from .hardware import cores
from .scheduler import Scheduler

T = TypeVar("T")

MAX_CPU_SHARE, CPU_WINDOW_S = 0.5, 2.0
REST_SHARE = 0.5  # After a job, none starts for this share of the time that it took.


class CpuUse:
    """Follows the share of its cores that this process uses, apart from optional jobs."""

    optional_s: ClassVar[float] = 0.0

    def __init__(self) -> None:
        self._cores, self._share = cores(), 0.0
        self._sampled_at, self._cpu_s = time.monotonic(), time.process_time() - self.optional_s

    @property
    def is_high(self) -> bool:
        now, cpu_s = time.monotonic(), time.process_time() - self.optional_s
        if (span_s := now - self._sampled_at) >= CPU_WINDOW_S:
            is_recent = span_s < 4 * CPU_WINDOW_S  # A busy server asks more often than this.
            self._share = (cpu_s - self._cpu_s) / span_s / self._cores if is_recent else 0
            self._sampled_at, self._cpu_s = now, cpu_s
        return self._share > MAX_CPU_SHARE


class SpareTime:
    """Runs one optional job at a time on its own thread, so that no other job waits behind it.

    There is no time for one while `needed` has work, or while the process is busy.
    """

    def __init__(self, name: str, needed: Scheduler) -> None:
        self._own, self._needed, self._cpu = Scheduler(name), needed, CpuUse()
        self._rest_until = 0.0

    def is_free(self, at_once: bool = False) -> bool:
        """Tell whether there is time for a job. One that is wanted `at_once` may follow another."""
        has_rested = self._own.is_idle and time.monotonic() >= self._rest_until
        is_idle = not self._cpu.is_high and self._needed.is_idle
        return is_idle and (has_rested or (at_once and not self._own.depth))

    async def run(self, job: Callable[[], T]) -> T:
        """Return the job's result. Call this only when `is_free`."""
        return await self._own.run(lambda: self._timed(job), math.inf)

    def close(self) -> None:
        self._own.close()

    def _timed(self, job: Callable[[], T]) -> T:
        start, cpu_s = time.monotonic(), time.thread_time()
        try:
            return job()
        finally:
            CpuUse.optional_s += time.thread_time() - cpu_s
            self._rest_until = start + (1 + REST_SHARE) * (time.monotonic() - start)
