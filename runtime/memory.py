"""Keeps the garbage collector's pauses short, and hands memory back when the calls are gone."""

import asyncio
import ctypes
import gc
import sys
from collections.abc import Callable
from typing import NoReturn

POLL_INTERVAL_S = 2.0


async def manage_memory(is_busy: Callable[[], object]) -> NoReturn:
    """Release memory whenever the server goes idle. Start it after loading, in our own process."""
    release()
    gc.freeze()  # A full collection would scan all loaded objects and stall every call.
    was_busy = False
    while True:
        await asyncio.sleep(POLL_INTERVAL_S)
        if not (busy := is_busy()) and was_busy:
            release()
        was_busy = busy


def release() -> None:
    """Collect connections' reference cycles, and make glibc return freed memory to the system."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
