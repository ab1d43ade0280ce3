"""Keeps the worker processes running, and polls their health and load."""

import asyncio
import contextlib
import fcntl
import json
import logging
import math
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NoReturn

import aiohttp

from ...runtime.hardware import WORKERS_VARIABLE, cores
from ...runtime.tasks import first_of
from ..http.errors import HttpError
from ..http.listening import ListenError
from ..http.messages import Json
from .metrics import Snapshot, add_up, without_gauges
from .relay import ProcessGoneError, client_for
from .slot import WorkerSlot
from .worker import LOAD_HEADER, STOP_S

log = logging.getLogger(__name__)

POLL_EVERY_S, POLL_TIMEOUT_S = 0.5, 2.0
STUCK_S = 30.0  # A worker that has not answered for this long is killed.
# A replacement is killed if it is not ready within this time, or within a few times the first
# start's. It allows for a remote LLM, which a worker waits for.
LOAD_S, LOAD_MARGIN = 300.0, 3
FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 30.0
STABLE_AFTER_S = 60.0  # After a shorter run, the wait for the next start doubles.


class Worker:
    """One process. Its replacement is another `Worker` in the same slot."""

    def __init__(self, slot: WorkerSlot, process: asyncio.subprocess.Process) -> None:
        self.slot, self.process = slot, process
        self.is_ready, self.ready_at = False, 0.0
        self.calls = self.streams = 0
        self.unanswered: set[object] = set()
        """Requests that it has been sent, and that may not be in those counts yet."""
        self.snapshot: Snapshot = []

    @property
    def load(self) -> int:
        return self.calls + self.streams + len(self.unanswered)

    def note_load(self, headers: Mapping[str, str]) -> None:
        if load := headers.get(LOAD_HEADER):
            self.calls, self.streams = map(int, load.split())

    async def ask(self, what: str) -> Any:
        """Return the worker's answer to a poll, or None if it gives none."""
        with contextlib.suppress(aiohttp.ClientError, TimeoutError, ProcessGoneError, HttpError):
            async with (
                asyncio.timeout(POLL_TIMEOUT_S),
                client_for(self.slot.socket, self.note_load) as client,
                client.get(f"http://worker/worker/{what}") as answer,
            ):
                return await answer.json()

    async def watch(self, on_ready: Callable[[], None], load_s: float) -> NoReturn:
        """Kill the process if it is not ready within `load_s`, or later stops answering."""
        began = answered_at = time.monotonic()
        while True:
            ready, now = await self.ask("ready"), time.monotonic()
            if ready is None and _is_out_of_files():  # The poll failed here, not in the worker.
                ready = self.is_ready
            self.is_ready, answered_at = bool(ready), answered_at if ready is None else now
            if ready and not self.ready_at:
                self.ready_at = now
                on_ready()
            if self.ready_at and now > answered_at + STUCK_S:
                log.error("Worker %d has not answered for %g s", self.slot.index, STUCK_S)
                self._kill()
            elif not self.ready_at and now > began + load_s:
                log.error("Worker %d has not become ready in %.0f s", self.slot.index, load_s)
                self._kill()
            await asyncio.sleep(POLL_EVERY_S)

    async def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        try:
            await asyncio.wait_for(self.process.wait(), STOP_S)
        except TimeoutError:
            self._kill()
            await self.process.wait()

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()


class Supervisor:
    def __init__(self, count: int, command: Sequence[str], flags: Json) -> None:
        """`command` starts a worker, which reads its slot and `flags` as a line of JSON."""
        self._count, self._command, self._flags = count, command, flags
        self.key = secrets.token_hex(32)
        self.workers: dict[int, Worker] = {}
        self.replaced = 0
        self._has_started, self._is_draining = False, False
        self._load_s = math.inf  # The first workers may have to download the models.
        self._from_exited: Snapshot = []
        self._collecting = asyncio.Lock()

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Run until cancelled. Raises ListenError if a worker fails before all have been ready."""
        began = time.monotonic()

        def note_ready() -> None:
            if not self._has_started and len(self.ready) == self._count:
                self._has_started = True
                self._load_s = max(LOAD_S, LOAD_MARGIN * (time.monotonic() - began))
                on_ready()

        with _private_folder() as folder:
            slots = [WorkerSlot(index, folder, self.key) for index in range(self._count)]
            try:
                await first_of(*(self._keep_running(slot, note_ready) for slot in slots))
            finally:
                await asyncio.gather(*(worker.stop() for worker in self.workers.values()))

    @property
    def ready(self) -> list[Worker]:
        return [worker for _, worker in sorted(self.workers.items()) if worker.is_ready]

    async def drain(self, seconds: float) -> None:
        """Have the workers drain, and wait until each has ended, or should have."""
        self._is_draining = True
        for worker in self.workers.values():
            with contextlib.suppress(ProcessLookupError):
                worker.process.terminate()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds + POLL_TIMEOUT_S):
                await asyncio.gather(*(one.process.wait() for one in self.workers.values()))

    async def ask_all(self, what: str) -> list[tuple[Worker, Any]]:
        """Poll every worker, and return those that answer with their answers."""
        workers = list(self.workers.values())
        answers = await asyncio.gather(*(worker.ask(what) for worker in workers))
        return [pair for pair in zip(workers, answers, strict=True) if pair[1] is not None]

    async def snapshot(self) -> Snapshot:
        """Add up the metrics. A slow or dead worker keeps its last ones, so no counter falls."""
        async with self._collecting:
            for worker, snapshot in await self.ask_all("metrics"):
                worker.snapshot = snapshot
        return add_up([self._from_exited, *(worker.snapshot for worker in self.workers.values())])

    async def _keep_running(self, slot: WorkerSlot, on_ready: Callable[[], None]) -> None:
        wait_s = 0.0
        while not self._is_draining:
            ending, ready_at = await self._run_once(slot, on_ready)
            if self._is_draining:
                break
            if not self._has_started:
                raise ListenError(f"Worker {slot.index} could not start: {ending}")
            if ready_at and time.monotonic() > ready_at + STABLE_AFTER_S:
                wait_s = 0
            wait_s = min(max(2 * wait_s, FIRST_RETRY_S), LONGEST_RETRY_S)
            log.error("Worker %d ended, and is replaced in %g s: %s", slot.index, wait_s, ending)
            await asyncio.sleep(wait_s)
            self.replaced += 1
        await asyncio.Event().wait()  # `run` is cancelled once the drain has finished.

    async def _run_once(self, slot: WorkerSlot, on_ready: Callable[[], None]) -> tuple[str, float]:
        """Run one worker process. Return how it ended, and when it had become ready."""
        try:
            slot.error_file.write_text("")
            process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=asyncio.subprocess.PIPE,
                env=os.environ
                | {
                    "VOXLINE_CORES": str(max(cores() // self._count, 1)),
                    WORKERS_VARIABLE: str(self._count),
                },
                start_new_session=True,  # Ctrl-C is for the supervisor alone.
            )
        except OSError as error:
            return f"{error}.", 0
        worker = self.workers[slot.index] = Worker(slot, process)
        assert process.stdin
        line = json.dumps({"slot": asdict(slot), "flags": self._flags})
        process.stdin.write(f"{line}\n".encode())
        log.info("Worker %d is process %d", slot.index, process.pid)
        status = await first_of(process.wait(), worker.watch(on_ready, self._load_s))
        process.stdin.close()
        del self.workers[slot.index]
        self._from_exited = add_up([self._from_exited, without_gauges(worker.snapshot)])
        ending = f"It got signal {-status}." if status < 0 else f"Its exit status was {status}."
        with contextlib.suppress(OSError):
            ending = slot.error_file.read_text() or ending
        return ending, worker.ready_at


def _is_out_of_files() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError:
        return True
    return False


@contextlib.contextmanager
def _private_folder() -> Iterator[str]:
    with contextlib.ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="voxline-"))
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX)  # Else systemd clears its files away as they age.
        except OSError as error:
            advice = "Name one in TMPDIR."
            raise ListenError(f"Workers need a folder to write in: {error}. {advice}") from None
        yield folder
