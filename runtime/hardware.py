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
WORKERS_VARIABLE = "_VOXLINE_WORKERS"  # The supervisor tells each worker how many there are.
LOAD = Path("/proc/loadavg")
# Packets take priority over recognition, which a caller waits for, and that over other inference,
# which has a buffer. With much more niceness, another program could starve it.
RECOGNITION_NICENESS, INFERENCE_NICENESS = 1, 5

CUDA_ADVICE = (
    "Whisper needs CUDA 12, even beside CUDA 13. Install CUDA 12 and cuDNN 9, and "
    "'onnxruntime-gpu<1.27' in place of onnxruntime, since later versions need CUDA 13."
)

DEVICE = ContextVar[Device]("device", default="cpu")
"""The device on which models loaded from now on will run."""


def cores() -> int:
    """Return VOXLINE_CORES, or else the cores this process may use within its container's quota."""
    if (given := os.environ.get("VOXLINE_CORES", "").strip()).isdecimal() and int(given):
        return int(given)
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Round down, because exceeding a quota pauses all threads, including the event loop's.
    return max(1, math.floor(min([allowed, *_quotas()])))


def memory_gb() -> float:
    """Return this process's share of the machine's memory, or of its container's limit. It is
    infinite where that is not known."""
    sizes = [math.inf]
    with contextlib.suppress(AttributeError, ValueError):  # Windows has no `sysconf`.
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for controllers, group in _cgroups():
        with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            sizes.append(int((group / file).read_text()))
    return min(sizes) / 1e9 / int(os.environ.get(WORKERS_VARIABLE, 1))


def most_threads() -> int:
    """Return the most threads that one run of the recogniser or the local LLM may use."""
    return min(cores(), 4)


def idle_cores() -> int:
    """Return how many of the machine's cores have nothing to run at this instant.

    Only Linux tells. Elsewhere all but the asking thread's are taken to be idle.
    """
    running = 1
    with contextlib.suppress(OSError, ValueError, IndexError):
        running = int(LOAD.read_text().split()[3].partition("/")[0])
    return max(0, (os.cpu_count() or 1) - running)


def lower_priority(by: int = INFERENCE_NICENESS) -> None:
    """Lower the priority of this thread and of the threads that it starts."""
    if sys.platform == "linux":  # On other systems a priority applies to the whole process.
        with contextlib.suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, os.getpid()) + by
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)


def load_at_low_priority(load: Callable[[], T]) -> T:
    """Load a model on a low-priority thread, so that its runtime's threads inherit that."""
    with ThreadPoolExecutor(1, initializer=lower_priority) as thread:
        return thread.submit(load).result()


def _quotas() -> Iterator[float]:
    """Yield the CPU quotas that hold for this process, in cores."""
    for controllers, group in _cgroups():
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
            quota, period = map(int, " ".join((group / one).read_text() for one in files).split())
            if quota > 0:
                yield quota / period


def _cgroups() -> Iterator[tuple[str, Path]]:
    """Yield the folders of this process's cgroups and their ancestors, each after its controllers.

    Only those of version 1 have any.
    """
    with contextlib.suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                yield controllers, CGROUPS / controllers / group
