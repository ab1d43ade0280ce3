"""Sets up the event loop and the log of a process that Voxline owns."""

import asyncio
import contextlib
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

OPEN_FILES = 16_384


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run `main` like `asyncio.run`, on uvloop if it is installed."""
    _raise_open_file_limit()
    try:
        from uvloop import new_event_loop
    except ImportError:
        # Windows' default loop stops reading a UDP socket after one ICMP "port unreachable".
        new_event_loop = asyncio.SelectorEventLoop
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)


def _raise_open_file_limit() -> None:
    """Allow more sockets: a call takes one per local address, and the usual limit is 1,024."""
    with contextlib.suppress(ImportError, OSError, ValueError):  # Windows has no such limit.
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:
            wanted = min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def start_logging() -> None:
    """Log to standard error, unless the program has already configured logging."""
    if not logging.getLogger().handlers:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T")
        logging.getLogger("voxline").setLevel(logging.INFO)
