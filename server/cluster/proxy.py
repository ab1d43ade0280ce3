"""The supervisor's HTTP proxy, which gives each request to the worker that should answer it.

WebRTC's media goes straight to a worker. No worker relays for another, so one that dies takes only
its own calls with it.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ..calls.ending import unknown_call
from ..calls.limits import Limits
from ..calls.metrics import status_of
from ..calls.registry import draining, not_ready
from ..http.body import bytes_of
from ..http.errors import HttpError
from ..http.messages import Json
from .metrics import add_up, as_text, snapshot_of
from .relay import NotDeliveredError, ProcessGoneError, Relay
from .replicas import CALL_REQUEST_TIMEOUT_S
from .router import CallRouter
from .supervisor import Supervisor, Worker

_REFUSED, _LIMIT = "voxline_calls_refused", "voxline_calls_limit"
_STREAMS = "voxline_speech_streams"


class WorkerProxy:
    def __init__(
        self,
        supervisor: Supervisor,
        router: CallRouter,
        relay: Relay,
        limits: Limits,
        local_routes: Collection[Handler],
    ) -> None:
        self._supervisor, self._router, self._relay = supervisor, router, relay
        self._limits, self._local_routes = limits, local_routes
        self._is_draining, self._refused = False, 0

    async def drain(self) -> None:
        self._is_draining = True
        seconds = self._limits.drain_seconds
        deadline = time.monotonic() + seconds
        await self._supervisor.drain(seconds)
        await self._relay.drain(deadline)

    @web.middleware
    async def route(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.http_exception or request.match_info.handler in self._local_routes:
            return await handler(request)
        try:
            return await self._to_worker(request)
        except HttpError as error:
            self._refused += error.code == "too_many_calls"
            raise

    async def _to_worker(self, request: web.Request) -> web.StreamResponse:
        if not (location := await self._router.locate(request)):
            return await self._to_least_busy(request)
        if not (worker := self._supervisor.workers.get(location.worker)):
            raise unknown_call()
        try:
            socket, timeout_s = worker.slot.socket, CALL_REQUEST_TIMEOUT_S
            return await self._relay.forward(request, socket, timeout_s, worker.note_load)
        except ProcessGoneError:
            raise unknown_call() from None

    async def _to_least_busy(self, request: web.Request) -> web.StreamResponse:
        """Try the workers in order of load, passing over any that is full, drains or is dead."""
        await bytes_of(request)  # First, so that a slow client is no load on a worker.
        refusal, untried = not_ready(), self._taking_calls()
        while untried:
            untried.remove(worker := min(untried, key=lambda one: one.load))
            try:
                return await self._try(request, worker)
            except NotDeliveredError:
                worker.is_ready = False
            except ProcessGoneError:
                # A dying worker's socket still accepts briefly, so the next request could go there.
                worker.is_ready = bool(await worker.ask("ready"))
                # No retry: if this request is what killed it, it would kill the others too.
                raise HttpError(503, "worker_lost", "The worker ended. Try again.") from None
            except HttpError as error:
                if error.status != 503:
                    raise
                refusal = refusal if refusal.code.startswith("too_many") else error
        raise refusal

    async def _try(self, request: web.Request, worker: Worker) -> web.StreamResponse:
        def note_answer(headers: Mapping[str, str]) -> None:
            worker.note_load(headers)
            worker.unanswered.discard(mark)

        worker.unanswered.add(mark := object())
        try:
            return await self._relay.forward(request, worker.slot.socket, on_answer=note_answer)
        finally:
            worker.unanswered.discard(mark)

    def _taking_calls(self) -> list[Worker]:
        if self._is_draining:
            raise draining()
        if not (ready := self._supervisor.ready):
            raise not_ready()
        return ready

    @property
    def _calls(self) -> int:
        return sum(worker.calls for worker in self._supervisor.workers.values())

    def ready_calls(self) -> int:
        self._taking_calls()
        return self._calls

    async def metrics_text(self) -> bytes:
        supervisor = self._supervisor
        # A call that one worker refuses may be taken by the next.
        theirs = [one for one in await supervisor.snapshot() if one["name"] != _REFUSED]
        own = [
            *PROCESS_COLLECTOR.collect(),
            GaugeMetricFamily("voxline_workers", "Workers that take calls", len(supervisor.ready)),
            CounterMetricFamily("voxline_workers_replaced", "New starts", supervisor.replaced),
            CounterMetricFamily(_REFUSED, "Calls that no worker had room for", self._refused),
        ]
        return as_text(add_up([snapshot_of(own), theirs]))

    async def status(self) -> Json:
        recent_ms = defaultdict[str, list[float]](list)
        asked = len(self._supervisor.workers)
        for _, times in (answers := await self._supervisor.ask_all("times")):
            for name, ms in times.items():
                recent_ms[name] += ms
        snapshot = await self._supervisor.snapshot()

        def total(name: str) -> int:
            families = (one for one in snapshot if one["name"] == name)
            return round(sum(value for one in families for _, _, value in one["samples"]))

        status = status_of(self._calls, total(_LIMIT), recent_ms)
        return status | {"speech_streams": total(_STREAMS), "silent_workers": asked - len(answers)}
