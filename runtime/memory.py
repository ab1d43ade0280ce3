"""Keeps the garbage collector's pauses short, and hands memory back when the calls are gone."""

import asyncio
import ctypes
import gc
import sys
from collections.abc import Callable
from typing import NoReturn

POLL_INTERVAL_S = 2.0


async def manage_memory(is_busy: Callable[[], object]) -> NoReturn:
    """For a process that is Voxline's own, once its models are loaded."""
    release()
    gc.freeze()  # A full collection would walk all that is loaded, and hold up every call.
    was_busy = False
    while True:
        await asyncio.sleep(POLL_INTERVAL_S)
        if not (busy := is_busy()) and was_busy:
            release()
        was_busy = busy


def release() -> None:
    """A connection's objects point at each other, and glibc keeps what is freed in mid-heap."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
