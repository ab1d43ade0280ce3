"""Waits for a condition that no event announces."""

import asyncio
import inspect
import time

WAIT_S = 30  # A bound for a slow machine, not a measure of speed.


async def until(condition, timeout_s=WAIT_S, every_s=0.02):
    """Return the first true result of `condition`, which may be async. Raises TimeoutError."""
    async with asyncio.timeout(timeout_s):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(every_s)


def block_until(condition, timeout_s=WAIT_S, every_s=0.05):
    """Wait like `until`, in code that can't await."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition did not hold within {timeout_s} s.")
        time.sleep(every_s)
    return result
