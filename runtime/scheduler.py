"""Runs blocking inference off the event loop, earliest deadline first."""

import asyncio
import itertools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import PriorityQueue
from typing import Any, TypeVar

from .hardware import TTS_NICENESS, lower_priority

MAX_HUNG_THREADS = 4

T = TypeVar("T")
_Entry = tuple[float, int, tuple[Callable[[], Any], Future[Any]] | None]


class Scheduler:
    """Runs jobs on one worker thread. They never overlap, so their shared state needs no lock.

    A job can't be stopped once it runs, so jobs are small: one window, one token.
    The queue is bounded by its callers, each of which waits for its job.
    """

    def __init__(self, name: str, niceness: int = TTS_NICENESS) -> None:
        self._niceness = niceness
        self._queue: PriorityQueue[_Entry] = PriorityQueue()
        self._arrival = itertools.count()
        self._name, self._hung_threads = name, list[threading.Thread]()
        self._start_worker()

    async def run(self, job: Callable[[], T], deadline: float) -> T:
        """Run `job`, wanted by `deadline` on `time.monotonic()`. If cancelled, it never starts."""
        return await asyncio.wrap_future(self.submit(job, deadline))

    def submit(self, job: Callable[[], T], deadline: float) -> Future[T]:
        future: Future[T] = Future()
        self._queue.put((deadline, next(self._arrival), (job, future)))
        return future

    @property
    def depth(self) -> int:
        """The number of jobs that are waiting."""
        return self._queue.qsize()

    @property
    def is_idle(self) -> bool:
        """Whether no job is running or waiting."""
        return not self._queue.unfinished_tasks

    @property
    def overdue_s(self) -> float:
        """How far past its deadline the most urgent waiting job is."""
        with self._queue.mutex:
            deadlines = [at for at, _, job in self._queue.queue if job and not job[1].cancelled()]
        return max(0, time.monotonic() - min(deadlines, default=math.inf))

    def abandon_running_job(self) -> None:
        """Start a new worker thread, because the running job has hung and cannot be stopped."""
        self._hung_threads = [thread for thread in self._hung_threads if thread.is_alive()]
        if len(self._hung_threads) < MAX_HUNG_THREADS:
            self._hung_threads.append(self._thread)
            self._start_worker()

    def close(self) -> None:
        """Stop after the job that is running."""
        self._queue.put((-math.inf, next(self._arrival), None))
        # Native libraries abort if the interpreter exits under a running job.
        self._thread.join(timeout=5)

    def _start_worker(self) -> None:
        self._thread = threading.Thread(target=self._work, name=self._name, daemon=True)
        self._thread.start()

    def _work(self) -> None:
        lower_priority(self._niceness)
        while self._thread is threading.current_thread() and (entry := self._queue.get()[2]):
            _settle(*entry)
            self._queue.task_done()
            del entry  # An idle worker must not keep the last call's audio alive.


async def in_thread(job: Callable[[], T], name: str) -> T:
    """Run a job that may never return on a daemon thread, where it blocks no executor."""
    future: Future[T] = Future()
    threading.Thread(target=_settle, args=(job, future), name=name, daemon=True).start()
    return await asyncio.wrap_future(future)


def _settle(job: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        except SystemExit as error:  # If it were passed on, it would stop the event loop.
            future.set_exception(RuntimeError(f"the job tried to exit: {error}"))
