"""Runs a server as the whole process, until a signal stops it."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable, Coroutine
from typing import Any

from ..runtime.process import run, start_logging
from .http.listening import Listening
from .service import Service
from .sfu.bridge import Room
from .sfu.config import BridgeRequest


def run_service(service: Service, listening: Listening) -> None:
    start_logging()
    run(until_signalled(service, service.serve(listening, announce), service.drain))


def run_bridge(service: Service, room: Room, asked: BridgeRequest) -> None:
    def joined() -> None:
        print(f"The agent is in {room.name}. Ctrl-C takes it out.", flush=True)

    run(until_signalled(service, service.bridge(room, asked, joined), drain=None))


def announce(url: str) -> None:
    print(f"Voxline is ready. Open {url} and click Call.", flush=True)


async def until_signalled(
    service: Service,
    work: Coroutine[Any, Any, None],
    drain: Callable[[], Coroutine[Any, Any, None]] | None,
    second_sigterm_stops: bool = True,
) -> None:
    """Run `work`. SIGINT cancels it at once, and SIGTERM after `drain`, if there is one."""
    task = asyncio.create_task(work)
    draining: asyncio.Task[None] | None = None

    def stop() -> None:
        if task.cancelling() or service.is_loading:
            # A model that is loading can't be stopped, and Python's own exit would abort under
            # it. There are no calls yet, and a half-written file is never used.
            os._exit(0)
        task.cancel()

    def on_sigterm() -> None:
        nonlocal draining
        if drain and not (draining or service.is_loading):
            draining = asyncio.create_task(drain())
            draining.add_done_callback(lambda done: done.cancelled() or task.cancel())
        elif second_sigterm_stops or not draining:
            stop()

    # On Windows Ctrl-C cancels by itself, and only the main thread gets signals.
    with contextlib.suppress(NotImplementedError, RuntimeError, ValueError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, on_sigterm)
    with contextlib.suppress(asyncio.CancelledError):
        await task
