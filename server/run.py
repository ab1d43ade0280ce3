"""A server as the whole process: it runs until a signal stops it."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Literal, Protocol

from ..runtime.process import run, start_logging
from .http.listening import Listening
from .service import Service
from .sfu.bridge import Room


class _Server(Protocol):
    is_loading: bool

    async def serve(self, listening: Listening, on_ready: Callable[[str], None]) -> None: ...

    async def drain(self) -> None: ...


def run_service(service: _Server, listening: Listening) -> None:
    start_logging()
    news = "Voxline is ready. Open {} and click Call."
    run(until_signalled(service, partial(service.serve, listening), news, "drain, then stop"))


def run_bridge(service: Service, room: Room) -> None:
    news = "The agent is in {}. Ctrl-C takes it out."
    run(until_signalled(service, partial(service.bridge, room), news, "stop"))


async def until_signalled(
    service: _Server,
    work: Callable[[Callable[[str], None]], Coroutine[Any, Any, None]],
    news: str | None,
    on_sigterm: Literal["stop", "drain, then stop", "drain"],
) -> None:
    def announce(where: str) -> None:
        if news:
            print(news.format(where), flush=True)

    def stop() -> None:
        if task.cancelling() or service.is_loading:
            # A model that is loading can't be stopped, and Python's own exit would abort under
            # it. There are no calls yet, and a half-written file is never used.
            os._exit(0)
        task.cancel()

    def drain() -> None:
        if draining and on_sigterm == "drain":
            return  # Under systemd a worker gets two: from that, and from its supervisor.
        if draining or service.is_loading or on_sigterm == "stop":
            return stop()
        draining.append(asyncio.create_task(service.drain()))
        draining[0].add_done_callback(lambda done: done.cancelled() or task.cancel())

    task, draining = asyncio.create_task(work(announce)), list[asyncio.Task[None]]()
    # On Windows Ctrl-C cancels by itself, and only the main thread gets signals.
    with contextlib.suppress(NotImplementedError, RuntimeError, ValueError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, drain)
    with contextlib.suppress(asyncio.CancelledError):
        await task
