import asyncio
import math
import threading
import time
import weakref
from contextlib import closing

import numpy as np
import pytest

from support.waiting import until
from voxline.runtime.scheduler import URGENT_S, Scheduler, in_thread


@pytest.fixture
def scheduler():
    with closing(Scheduler("test")) as scheduler:
        yield scheduler


async def test_earliest_deadline_goes_first_and_a_cancelled_job_never_runs(scheduler):
    gate, ran = threading.Event(), []
    blocker = asyncio.wrap_future(scheduler.submit(gate.wait, 0))
    jobs = {
        due: asyncio.create_task(scheduler.run(lambda due=due: ran.append(due), due))
        for due in (3, 1, 4, 2)
    }
    await until(lambda: scheduler.is_running and scheduler.depth == len(jobs))
    jobs[2].cancel()
    await asyncio.wait([jobs[2]])
    gate.set()
    await asyncio.wait([blocker, *jobs.values()])
    assert ran == [1, 3, 4]


async def test_jobs_run_off_the_loop_and_an_error_costs_only_its_own(scheduler):
    with pytest.raises(ZeroDivisionError):
        await scheduler.run(lambda: 1 / 0, 0)
    assert await scheduler.run(threading.current_thread, 0) is not threading.current_thread()


@pytest.mark.parametrize("on_own_thread", [False, True])
async def test_a_failed_jobs_tensors_are_freed_at_once(scheduler, on_own_thread, no_collector):
    tensors = []

    def job():
        tensors.append(weakref.ref(tensor := np.zeros(3)))
        raise ValueError(f"Stopped at {len(tensor)}")

    with pytest.raises(ValueError):
        await (in_thread(job, "test") if on_own_thread else scheduler.run(job, 0))
    await until(lambda: tensors[0]() is None)


@pytest.fixture
def two_cores(monkeypatch):
    """Two schedulers, of which the first is running an urgent job until `may_end` is set."""
    monkeypatch.setenv("VOXLINE_CORES", "2")
    monkeypatch.setattr("voxline.runtime.scheduler.MAX_BLOCKING_S", math.inf)
    monkeypatch.setattr("voxline.runtime.scheduler.MAX_HELD_S", math.inf)
    may_end = threading.Event()
    with closing(Scheduler("busy")) as busy, closing(Scheduler("other")) as other:
        busy.submit(may_end.wait, time.monotonic())
        yield other, may_end
        may_end.set()


async def test_work_that_can_wait_leaves_the_core_to_another_schedulers_urgent_job(two_cores):
    other, may_end = two_cores
    later = other.submit(may_end.is_set, math.inf)
    await until(lambda: later.done() or other._held_since < math.inf)
    assert await other.run(lambda: "ran", time.monotonic()) == "ran" and not later.done()
    may_end.set()
    assert await asyncio.wrap_future(later)


async def test_work_that_waited_runs_once_it_is_nearly_due(two_cores):
    other, _ = two_cores
    deadline = time.monotonic() + URGENT_S + 0.1
    assert await other.run(time.monotonic, deadline) >= deadline - URGENT_S


@pytest.mark.parametrize("limit", ["MAX_BLOCKING_S", "MAX_HELD_S"])
async def test_no_job_is_held_back_for_ever(two_cores, monkeypatch, limit):
    monkeypatch.setattr(f"voxline.runtime.scheduler.{limit}", 0.05)
    other, may_end = two_cores
    assert not await other.run(may_end.is_set, math.inf)


async def test_a_running_job_counts_as_overdue(scheduler):
    has_begun, may_end = threading.Event(), threading.Event()
    scheduler.submit(lambda: has_begun.set() or may_end.wait(), time.monotonic() - 5)
    has_begun.wait()
    assert scheduler.overdue_s() >= 5 and not scheduler.depth
    may_end.set()


async def test_a_job_that_waits_for_something_else_first_counts_as_waiting(scheduler):
    with scheduler.expecting_job():
        await until(lambda: scheduler.overdue_s() > 0.01)
        assert scheduler.depth == 1
    assert scheduler.depth == scheduler.overdue_s() == 0


@pytest.mark.parametrize(
    ("own", "other", "gives_way"), [(-1, 0, False), (0, -1, True), (60, 90, True)]
)
async def test_a_job_of_many_steps_knows_when_to_give_way(scheduler, own, other, gives_way):
    def job():
        scheduler.submit(int, now + other)
        return scheduler.should_give_way()

    now = time.monotonic()
    assert await scheduler.run(job, now + own) == gives_way
