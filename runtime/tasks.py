"""Structured concurrency: tasks that end with their owner, and a race between coroutines."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

log = logging.getLogger(__name__)

CLOSE_TIMEOUT_S = 5.0  # An agent's code can ignore a cancellation.


def is_being_cancelled() -> bool:
    """Tell a real cancellation from a CancelledError that an agent's code merely raised."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())


class Tasks:
    """Tasks that are cancelled together. Unlike in a TaskGroup, a failure is only logged."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.keep(asyncio.create_task(work))

    def keep(self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def wait(self) -> None:
        if self._running:
            await asyncio.wait(self._running)

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        if self._running and (await asyncio.wait(self._running, timeout=CLOSE_TIMEOUT_S))[1]:
            log.warning("A task is still running, though its call has ended")

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A task of a call failed", exc_info=error)


async def first_of(*jobs: Coroutine[Any, Any, T]) -> T:
    """Return or raise as the first job to end does, once the cancelled others have cleaned up."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.shield(asyncio.gather(*tasks, return_exceptions=True))


async def until_failure(*jobs: Coroutine[Any, Any, NoReturn]) -> NoReturn:
    await first_of(*jobs)
    raise AssertionError("An endless job ended")
