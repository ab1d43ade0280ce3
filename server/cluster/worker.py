"""What a worker adds to the usual server: routes for its supervisor, and shared locks."""

import fcntl
import hashlib
import os
import select
import shutil
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from ..calls.registry import REGISTRY
from ..http.errors import HttpError
from .metrics import snapshot_of
from .slot import WorkerSlot

LOAD_HEADER = "Voxline-Load"  # On every answer: the worker's calls, and its speech streams.
STOP_S = 35.0  # An ended call may wait 10 s for its tools, and 10 s for its agent's `on_end`.

routes = web.RouteTableDef()


class SharedLocks:
    """Locks among workers, each on one byte of a file, so the system frees a dead worker's."""

    def __init__(self, slot: WorkerSlot) -> None:
        self._file = os.open(Path(slot.folder, "locks"), os.O_RDWR | os.O_CREAT)
        self._held = Counter[int]()

    def acquire(self, key: object) -> Callable[[], None] | None:
        """Return the function that releases the lock, or None if another worker holds it."""
        byte = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:7])
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            return None
        self._held[byte] += 1  # This worker's previous call may not have released it yet.

        def free() -> None:
            self._held -= Counter([byte])
            if byte not in self._held:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, byte)

        return free


def end_with_supervisor(slot: WorkerSlot) -> None:
    """Stop when standard input closes, as it does when the supervisor stops or is killed."""

    def watch() -> None:  # In a thread, so that it works when the event loop is stuck.
        while os.read(0, 1):
            pass
        shutil.rmtree(slot.folder, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(STOP_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until the event loop takes it: no traceback.
    if select.select([0], [], [], 0)[0]:
        watch()  # It closed while this process was starting, and the folder may be gone.
    threading.Thread(target=watch, name="supervisor-watch", daemon=True).start()


@routes.get("/worker/ready")
async def ready(request: web.Request) -> web.Response:
    try:
        return web.json_response(bool(request.app[REGISTRY].require_models()))
    except HttpError:
        return web.json_response(False)


@routes.get("/worker/metrics")
async def snapshot(request: web.Request) -> web.Response:
    return web.json_response(snapshot_of(request.app[REGISTRY].metrics.registry.collect()))


@routes.get("/worker/times")
async def times(request: web.Request) -> web.Response:
    recent = request.app[REGISTRY].metrics.recent_ms
    return web.json_response({name: list(ms) for name, ms in recent.items()})


async def report_load(request: web.Request, response: web.StreamResponse) -> None:
    registry = request.app[REGISTRY]
    response.headers[LOAD_HEADER] = f"{len(registry.active)} {len(registry.streams)}"
