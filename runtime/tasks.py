"""The tasks of one call, none of which outlives it."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

log = logging.getLogger(__name__)

CLOSE_TIMEOUT_S = 5.0  # An agent's code can ignore a cancellation.


def is_being_cancelled() -> bool:
    """Tells our own cancellation from a CancelledError that an agent's code merely raised."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.keep(asyncio.create_task(work))

    def keep(self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        if self._running and (await asyncio.wait(self._running, timeout=CLOSE_TIMEOUT_S))[1]:
            log.warning("A task is still running, though its call has ended")

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A task of a call failed", exc_info=error)
