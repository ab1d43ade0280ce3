"""Runs blocking inference off the event loop, earliest deadline first."""

import asyncio
import heapq
import itertools
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from .hardware import INFERENCE_NICENESS, cores, lower_priority

URGENT_S = 1.2  # A job that is due within this time is urgent. With less, speech runs dry.
MAX_BLOCKING_S = 2.0  # A job that has run this long, and may have hung, holds no other back.
# An urgent job's successor comes by way of the event loop, so other work waits this long for it.
FOLLOW_UP_S = 0.01
MAX_HELD_S = 0.5  # However busy the others are, a scheduler starts a job this often.

T = TypeVar("T")

# All schedulers of a process share its cores, and so one lock.
_lock = threading.Lock()
_schedulers = weakref.WeakSet["Scheduler"]()


class _Entry(NamedTuple):
    deadline: float
    arrival: int
    job: Callable[[], Any]
    future: Future[Any]


class Scheduler:
    """Runs jobs on one worker thread. They never overlap, so their shared state needs no lock.

    A job that is not urgent does not start while urgent jobs of other schedulers need the cores.
    The scheduler can't stop a job that runs, so jobs are small: one window, one token.
    The queue is bounded by its callers, each of which waits for its job.
    """

    def __init__(self, name: str, niceness: int = INFERENCE_NICENESS) -> None:
        self._name, self._niceness = name, niceness
        self._queue: list[_Entry] = []
        self._announced: list[float] = []
        self._arrival = itertools.count()
        self._changed = threading.Condition(_lock)
        self._running: _Entry | None = None
        self._started_at, self._free_at, self._is_closed = 0.0, 0.0, False
        self._held_since = math.inf
        self._cores_for_jobs = max(1, cores() - 1)  # The event loop needs the other.
        with _lock:
            _schedulers.add(self)
        self._start_worker()

    async def run(self, job: Callable[[], T], deadline: float) -> T:
        """Run `job`, wanted by `deadline` on `time.monotonic()`. If cancelled, it never starts."""
        return await asyncio.wrap_future(self.submit(job, deadline))

    def submit(self, job: Callable[[], T], deadline: float) -> Future[T]:
        future: Future[T] = Future()
        with _lock:
            heapq.heappush(self._queue, _Entry(deadline, next(self._arrival), job, future))
            self._changed.notify()
        return future

    @contextmanager
    def expecting_job(self) -> Iterator[None]:
        """Count a job that is due now as waiting, while it waits for something else first."""
        self._announced.append(deadline := time.monotonic())
        try:
            yield
        finally:
            self._announced.remove(deadline)

    @property
    def depth(self) -> int:
        """The number of jobs that are waiting."""
        return len(self._queue) + len(self._announced)

    @property
    def is_running(self) -> bool:
        return self._running is not None

    @property
    def is_idle(self) -> bool:
        """Whether no job is running or waiting."""
        with _lock:
            return not (self._running or self._queue)

    def overdue_s(self, count_running: bool = True) -> float:
        """Return how far past its deadline the most urgent job is."""
        with _lock:
            entries = filter(None, [self._running if count_running else None, *self._queue])
            deadlines = [entry.deadline for entry in entries if not entry.future.done()]
        return max(0, time.monotonic() - min([*deadlines, *self._announced], default=math.inf))

    def should_give_way(self) -> bool:
        """Tell whether the running job can wait, or a more urgent one is waiting for it."""
        with _lock:
            entry, queue = self._running, self._queue
            if not entry or not _is_urgent(entry, time.monotonic()):
                return True
            return bool(queue) and queue[0].deadline < entry.deadline

    def abandon_running_job(self) -> threading.Thread:
        """Go on with a new worker thread. Return the old one, which ends when its job does."""
        abandoned = self._thread
        self._start_worker()
        return abandoned

    def close(self) -> None:
        """Stop after the job that is running."""
        with _lock:
            self._is_closed = True
            _schedulers.discard(self)
            self._changed.notify()
        # Native libraries abort if the interpreter exits under a running job.
        self._thread.join(timeout=5)

    def _start_worker(self) -> None:
        with _lock:
            self._thread = threading.Thread(target=self._work, name=self._name, daemon=True)
            self._changed.notify_all()
        self._thread.start()

    def _work(self) -> None:
        lower_priority(self._niceness)
        while entry := self._next_entry():
            _settle(entry.job, entry.future)
            del entry  # An idle worker must not keep the last call's audio alive.

    def _next_entry(self) -> _Entry | None:
        """Wait for a job that may start. Return None if this thread is to end."""
        with _lock:
            while self._thread is threading.current_thread() and not self._is_closed:
                if self._running and _is_urgent(self._running, now := time.monotonic()):
                    self._free_at = now + FOLLOW_UP_S
                self._running = None
                if self._queue and self._may_start(self._queue[0]):
                    self._running, self._started_at = heapq.heappop(self._queue), time.monotonic()
                    return self._running
                self._changed.wait(FOLLOW_UP_S if self._queue else None)
        return None

    def _may_start(self, entry: _Entry) -> bool:
        now = time.monotonic()
        is_free = now >= self._free_at and _count_urgent(now) < self._cores_for_jobs
        is_needed = _is_urgent(entry, now) or now > self._held_since + MAX_HELD_S
        may_start = is_free or is_needed or entry.future.cancelled()
        self._held_since = math.inf if may_start else min(self._held_since, now)
        return may_start

    def has_urgent_job(self, now: float) -> bool:
        """Tell whether an urgent job runs or waits. The asker holds the lock."""
        if self._running and now > self._started_at + MAX_BLOCKING_S:
            return False
        entries = filter(None, [self._running, *self._queue[:1]])
        return any(_is_urgent(entry, now) for entry in entries)


def running_jobs() -> int:
    """Return how many jobs of all schedulers are running now."""
    with _lock:
        return sum(scheduler.is_running for scheduler in _schedulers)


def _is_urgent(entry: _Entry, now: float) -> bool:
    return entry.deadline < now + URGENT_S


def _count_urgent(now: float) -> int:
    return sum(scheduler.has_urgent_job(now) for scheduler in _schedulers)


async def in_thread(job: Callable[[], T], name: str) -> T:
    """Run a job that may never return on a daemon thread, where it blocks no executor."""
    return await asyncio.wrap_future(_start_thread(job, name))


def _start_thread(job: Callable[[], T], name: str) -> Future[T]:
    """Start the job here, so that the frame that raises its error does not hold its future."""
    future: Future[T] = Future()
    threading.Thread(target=_settle, args=(job, future), name=name, daemon=True).start()
    return future


def _settle(job: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        except SystemExit as error:  # If it were passed on, it would stop the event loop.
            future.set_exception(RuntimeError(f"the job tried to exit: {error}"))
    # An error's traceback holds this frame. With the future in it, that is a reference cycle, which
    # would keep a stopped model's tensors until the garbage collector runs.
    del future
