"""Several jobs, of which the first to end decides."""

import asyncio
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


async def first_of(*jobs: Coroutine[Any, Any, T]) -> T:
    """Its result or its exception, once the others have been cancelled and have cleaned up."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.shield(asyncio.gather(*tasks, return_exceptions=True))


async def until_failure(*jobs: Coroutine[Any, Any, NoReturn]) -> NoReturn:
    await first_of(*jobs)
    raise AssertionError("An endless job ended")
