"""What a process that Voxline owns sets up: its event loop and its log."""

import contextlib
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

OPEN_FILES = 16_384


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, on uvloop where there is one."""
    _raise_open_file_limit()
    try:
        from uvloop import run as run_loop
    except ImportError:
        from asyncio import run as run_loop
    return run_loop(main)


def _raise_open_file_limit() -> None:
    """A call takes one for each local address, and a shell's usual limit is 1,024."""
    with contextlib.suppress(ImportError, OSError, ValueError):  # Windows has no such limit.
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:
            wanted = min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def start_logging() -> None:
    """To standard error, unless the program has made its own arrangements."""
    if not logging.getLogger().handlers:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T")
        logging.getLogger("voxline").setLevel(logging.INFO)
