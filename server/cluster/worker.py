"""One of several workers: the usual server, on a socket that only its supervisor reaches."""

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
from functools import partial
from pathlib import Path

from aiohttp import web

from ...runtime.process import run
from ..calls.registry import REGISTRY
from ..http.errors import HttpError
from ..run import until_signalled
from ..service import Service
from ..sfu.routes import TAKE_ROOM
from .metrics import figures_of
from .slot import WorkerSlot

LOAD = "Voxline-Load"  # On every answer: the worker's calls, and its speech streams.
STOP_S = 10.0

routes = web.RouteTableDef()


class _RoomLocks:
    """The SFU rooms that this worker is in: each is a lock on one byte of a shared, empty file.
    The system frees those of a worker that dies."""

    def __init__(self, slot: WorkerSlot) -> None:
        self._file = os.open(Path(slot.folder, "rooms"), os.O_RDWR | os.O_CREAT)
        self._held = Counter[int]()

    def take(self, place: object) -> Callable[[], None] | None:
        """What frees it again, or None if a sibling is there."""
        byte = int.from_bytes(hashlib.sha256(repr(place).encode()).digest()[:7])
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            return None
        self._held[byte] += 1  # A call may come before the last one there has been cleared away.

        def free() -> None:
            self._held -= Counter([byte])
            if byte not in self._held:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, byte)

        return free


def run_worker(service: Service, slot: WorkerSlot) -> None:
    """Until SIGINT, or SIGTERM, which lets calls finish."""
    service.app.add_routes(routes)
    service.app.on_response_prepare.append(_tell_load)
    service.app[TAKE_ROOM] = _RoomLocks(slot).take
    run(until_signalled(service, partial(service.serve, slot), None, on_sigterm="drain"))


def end_with_supervisor(slot: WorkerSlot) -> None:
    """Standard input closes when the supervisor stops, or is killed."""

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
    threading.Thread(target=watch, name="lifeline", daemon=True).start()


@routes.get("/worker/ready")
async def ready(request: web.Request) -> web.Response:
    try:
        return web.json_response(bool(request.app[REGISTRY].models))
    except HttpError:
        return web.json_response(False)


@routes.get("/worker/figures")
async def figures(request: web.Request) -> web.Response:
    return web.json_response(figures_of(request.app[REGISTRY].metrics.registry))


@routes.get("/worker/times")
async def times(request: web.Request) -> web.Response:
    recent = request.app[REGISTRY].metrics.recent_ms
    return web.json_response({name: list(ms) for name, ms in recent.items()})


async def _tell_load(request: web.Request, response: web.StreamResponse) -> None:
    registry = request.app[REGISTRY]
    response.headers[LOAD] = f"{len(registry.active)} {len(registry.streams)}"
