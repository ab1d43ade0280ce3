"""Optional inference runs only when nothing else needs the time. The clocks are the test's own."""

import asyncio
import math
import threading
from types import SimpleNamespace

import pytest

from voxline.runtime import spare_time
from voxline.runtime.scheduler import Scheduler


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, cpu=0)
    fake = SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.cpu)
    monkeypatch.setattr(spare_time, "time", fake)
    monkeypatch.setenv("VOXLINE_CORES", "2")
    return clock


@pytest.fixture
def scheduler():
    yield (scheduler := Scheduler("test"))
    scheduler.close()


@pytest.fixture
def run(clock, scheduler):
    spare = spare_time.SpareTime(scheduler)

    async def run(takes_s=0, once_idle=True):
        def job():
            clock.now += takes_s
            return "ran"

        while once_idle and not scheduler.is_idle:
            await asyncio.sleep(0.001)
        return await spare.run(job)

    return run


async def test_it_is_dropped_while_other_work_runs(run, scheduler):
    may_end = threading.Event()
    scheduler.submit(may_end.wait, math.inf)
    assert await run(once_idle=False) is None
    may_end.set()
    assert await run() == "ran"


@pytest.mark.parametrize(("takes_s", "next_at_s"), [(0.1, 0.5), (0.4, 8), (5, 30)])
async def test_a_slower_job_runs_far_less_often(run, clock, takes_s, next_at_s):
    assert await run(takes_s) == "ran"
    clock.now = next_at_s - 0.01
    assert await run() is None
    clock.now = next_at_s + 0.01
    assert await run() == "ran"


async def test_it_is_dropped_while_the_process_uses_over_half_its_cores(run, clock):
    clock.now, clock.cpu = 2, 2.2
    assert await run() is None
    clock.now, clock.cpu = 4, 4
    assert await run() == "ran"
