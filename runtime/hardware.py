"""Decides how a process uses its machine: the cores, the device and thread priorities."""

import contextlib
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, TypeVar

T = TypeVar("T")
Device = Literal["cpu", "cuda"]

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# Packets take priority over TTS, which has a buffer, and TTS over STT and the LLM. With much more
# niceness, another program could starve all inference.
TTS_NICENESS, STT_LLM_NICENESS = 4, 7

DEVICE = ContextVar[Device]("device", default="cpu")
"""The device on which models loaded from now on will run."""


def cores() -> int:
    """Return VOXLINE_CORES, or else the cores this process may use within its container's quota."""
    if (given := os.environ.get("VOXLINE_CORES", "").strip()).isdecimal() and int(given):
        return int(given)
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Round down, because exceeding a quota pauses all threads, including the event loop's.
    return max(1, math.floor(min([allowed, *_quotas()])))


def stt_llm_threads() -> int:
    """Return the thread count for STT and the LLM, which have lower priority than TTS."""
    return min(cores(), 4)


def lower_priority(by: int) -> None:
    """Lower the priority of this thread and of the threads that it starts."""
    if sys.platform == "linux":  # On other systems a priority applies to the whole process.
        with contextlib.suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, os.getpid()) + by
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)


def load_at_low_priority(load: Callable[[], T], by: int = STT_LLM_NICENESS) -> T:
    """Load a model on a low-priority thread, so that its runtime's threads inherit that."""
    with ThreadPoolExecutor(1, initializer=lower_priority, initargs=(by,)) as thread:
        return thread.submit(load).result()


def load_at_idle_priority(load: Callable[[], T]) -> T:
    """Load a model whose runtime's threads, on Linux, give way at once to every other thread.

    Call it before there are calls: the loading thread could be starved while it holds the GIL.
    """

    def give_way() -> None:
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    with ThreadPoolExecutor(1, initializer=give_way) as thread:
        return thread.submit(load).result()


def _quotas() -> Iterator[float]:
    """Yield the CPU quotas, in cores, of this process's cgroup (v1 or v2) and its ancestors."""
    with contextlib.suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
                    texts = [(CGROUPS / controllers / group / file).read_text() for file in files]
                    quota, period = map(int, " ".join(texts).split())
                    if quota > 0:
                        yield quota / period
