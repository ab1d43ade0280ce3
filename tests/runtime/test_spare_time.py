"""Optional inference runs only when nothing else needs the time. The clocks are the test's own."""

import asyncio
import math
import threading
from types import SimpleNamespace

import pytest

from support.waiting import until
from voxline.runtime import spare_time
from voxline.runtime.scheduler import Scheduler


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, cpu=0)
    fake = SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.cpu)
    fake.thread_time = lambda: clock.now
    monkeypatch.setattr(spare_time, "time", fake)
    monkeypatch.setenv("VOXLINE_CORES", "2")
    return clock


@pytest.fixture
def scheduler():
    yield (scheduler := Scheduler("test"))
    scheduler.close()


@pytest.fixture
def run(clock, scheduler):
    spare = spare_time.SpareTime("spare", scheduler)

    async def run(takes_s=0):
        def job():
            clock.now += takes_s
            return "ran"

        result = await spare.run(job) if spare.is_free() else None
        await until(lambda: spare._own.is_idle)
        return result

    yield run
    spare.close()


async def test_it_is_dropped_while_other_work_runs(run, scheduler):
    may_end = threading.Event()
    scheduler.submit(may_end.wait, math.inf)
    assert await run() is None
    may_end.set()
    await until(lambda: scheduler.is_idle)
    assert await run() == "ran"


@pytest.mark.parametrize(("takes_s", "next_at_s"), [(0.2, 0.3), (4, 6)])
async def test_a_slower_job_runs_less_often(run, clock, takes_s, next_at_s):
    assert await run(takes_s) == "ran"
    clock.now = next_at_s - 0.01
    assert await run() is None
    clock.now = next_at_s + 0.01
    assert await run() == "ran"


async def test_it_is_dropped_while_the_process_uses_most_of_its_cores(run, clock):
    clock.now, clock.cpu = 2, 2.5
    assert await run() is None
    clock.now, clock.cpu = 4, 4
    assert await run() == "ran"


async def test_its_own_work_does_not_count(run, clock):
    assert await run(2) == "ran"
    clock.now, clock.cpu = 3, 4
    assert await run() == "ran"


async def test_load_from_long_ago_does_not_count(run, clock):
    clock.now, clock.cpu = 10, 19
    assert await run() == "ran"


async def test_needed_work_does_not_wait_for_it_and_other_optional_work_is_dropped(scheduler):
    spare, may_end = spare_time.SpareTime("spare", scheduler), threading.Event()
    running = asyncio.create_task(spare.run(may_end.wait))
    await until(lambda: not spare.is_free())
    assert await scheduler.run(lambda: "ran", math.inf) == "ran"
    may_end.set()
    assert await running
    spare.close()
