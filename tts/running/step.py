"""Runs one step of a voice on the scheduler that several voices share, and watches for a hang."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, NamedTuple, TypeVar

from ...runtime.scheduler import Scheduler
from .hangs import Hangs

T = TypeVar("T")

WATCH_EVERY_S = 0.25


class StepLimits(NamedTuple):
    wait_s: float
    """A step that has not begun by then is dropped."""
    share_s: float
    """Once a step has run this long, the steps behind it move to a new thread."""
    hang_s: float
    """Once it has run this long, the voice has hung."""


class WatchedStep(Generic[T]):
    """The watch outlives the listener, because the next step needs the thread."""

    def __init__(self, scheduler: Scheduler, hangs: Hangs, limits: StepLimits) -> None:
        self._scheduler, self._hangs, self._limits = scheduler, hangs, limits
        self._queued_at, self._began_at = time.monotonic(), math.inf
        self._is_abandoned = False

    async def run(self, step: Callable[[], T], deadline: float) -> T:
        """Return the step's result. Raises VoiceError if it hangs, or never gets its turn."""

        def timed() -> T:
            self._hangs.require_a_thread()
            self._began_at = time.monotonic()
            return step()

        job, loop = self._scheduler.submit(timed, deadline), asyncio.get_running_loop()
        result, self._failure = asyncio.wrap_future(job), loop.create_future()
        loop.call_later(WATCH_EVERY_S, self._watch, job)
        try:
            await asyncio.wait([result, self._failure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            result.cancel()
        if self._failure.done():
            raise self._failure.result()
        return result.result()

    def _watch(self, job: Future[T]) -> None:
        if job.done():
            return
        now, limits = time.monotonic(), self._limits
        if now > self._began_at + limits.share_s and not self._is_abandoned:
            self._is_abandoned = True
            self._hangs.abandon_job(self._scheduler)
        if now > self._began_at + limits.hang_s:
            self._failure.set_result(self._hangs.note(limits.hang_s))
        elif now > self._queued_at + limits.wait_s and job.cancel():
            self._failure.set_result(self._hangs.too_busy())
        else:
            asyncio.get_running_loop().call_later(WATCH_EVERY_S, self._watch, job)
