"""What a process may use of its machine: how many cores, which device, and who goes first."""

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
# Niceness. Packets go before speech, which has a buffer, and speech before the rest. With much
# more, another program could stop all inference.
TTS_NICENESS, STT_LLM_NICENESS = 4, 7

DEVICE = ContextVar[Device]("device", default="cpu")
"""Where the models that are loaded from now on will run."""


def cores() -> int:
    """VOXLINE_CORES, else the cores that this process may run on, within its container's quota."""
    if (given := os.environ.get("VOXLINE_CORES", "").strip()).isdecimal() and int(given):
        return int(given)
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Rounded down: threads that overdraw a quota are all stopped, the event loop's too.
    return max(1, math.floor(min([allowed, *_quotas()])))


def stt_llm_threads() -> int:
    """For transcription and the language model, which give way to speech."""
    return min(cores(), 4)


def lower_priority(by: int) -> None:
    """From now on this thread, and those it starts, mostly get the time that others leave."""
    if sys.platform == "linux":  # Elsewhere a priority is the whole process's.
        with contextlib.suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, os.getpid()) + by
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)


def load_at_low_priority(load: Callable[[], T], by: int = STT_LLM_NICENESS) -> T:
    """Load a model so that the threads of its runtime give way."""
    with ThreadPoolExecutor(1, initializer=lower_priority, initargs=(by,)) as thread:
        return thread.submit(load).result()


def _quotas() -> Iterator[float]:
    """In cores: of this process's control group and those above it, in either version."""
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
