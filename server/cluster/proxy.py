"""The HTTP side of a supervisor: it gives each request to the worker that should answer it.

WebRTC's media goes straight to a worker. No worker relays for another, so one that dies takes only
its own calls with it.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ...runtime.keys import server_keys
from .. import app
from ..auth.access import ACCESS
from ..calls.call import unknown_call
from ..calls.metrics import status_of
from ..calls.registry import REGISTRY, draining, not_ready
from ..http.body import bytes_of
from ..http.errors import HttpError
from ..http.listening import Listening
from ..service import Service
from .metrics import added, as_text, figures_of
from .relay import Gone, Unreached
from .replicas import ABOUT_A_CALL_S, home_of
from .router import CallLocation, CallRouter
from .supervisor import Supervisor, Worker

_REFUSED = "voxline_calls_refused"


class WorkerProxy:
    is_loading = False

    def __init__(self, service: Service, supervisor: Supervisor) -> None:
        """`service` is never loaded. It brings the routes, the page and the checks on a client."""
        self._service, self._supervisor = service, supervisor
        self._homes = service.homes or CallRouter(
            server_keys() or [supervisor.key], CallLocation("")
        )
        self._limits = service.app[REGISTRY].limits
        self._is_draining, self._refused = False, 0
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    async def serve(self, listening: Listening, on_ready: Callable[[str], None]) -> None:
        """As `Service.serve`."""
        async with self._service.listening(listening, self._route) as url:
            await self._supervisor.run(partial(on_ready, url))

    async def drain(self) -> None:
        self._is_draining = True
        seconds = self._limits.drain_seconds
        deadline = time.monotonic() + seconds
        await self._supervisor.drain(seconds)
        await self._service.relay.drain(deadline)

    def collect(self) -> list[Metric]:
        supervisor = self._supervisor
        return [
            GaugeMetricFamily("voxline_workers", "Workers that take calls", len(supervisor.ready)),
            CounterMetricFamily("voxline_workers_replaced", "New starts", supervisor.replaced),
            CounterMetricFamily(_REFUSED, "Calls that no worker had room for", self._refused),
        ]

    @web.middleware
    async def _route(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        asked = request.match_info.handler
        if request.match_info.http_exception or asked in (app.page, app.healthz):
            return await handler(request)
        summed = {app.readyz: self._readyz, app.metrics: self._metrics, app.status: self._status}
        try:
            return await summed.get(asked, self._to_worker)(request)
        except HttpError as error:
            self._refused += error.code == "too_many_calls"
            raise

    async def _to_worker(self, request: web.Request) -> web.StreamResponse:
        if not (home := await home_of(request, self._homes)):
            return await self._to_least_busy(request)
        if not (worker := self._supervisor.workers.get(home.worker)):
            raise unknown_call()
        try:
            relay, socket = self._service.relay, worker.slot.socket
            return await relay.pass_on(request, socket, ABOUT_A_CALL_S, worker.note_load)
        except Gone:
            raise unknown_call() from None

    async def _to_least_busy(self, request: web.Request) -> web.StreamResponse:
        """And to the next, if that one is full, drains or has just died."""
        await bytes_of(request)  # First, so that a slow client is no load on a worker.
        refusal, untried = not_ready(), self._taking_calls()
        while untried:
            untried.remove(worker := min(untried, key=lambda one: one.load))
            try:
                return await self._try(request, worker)
            except Unreached:
                worker.is_ready = False
            except Gone:  # If this request is what killed it, it would kill the others too.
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
            relay = self._service.relay
            return await relay.pass_on(request, worker.slot.socket, on_answer=note_answer)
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

    async def _readyz(self, request: web.Request) -> web.StreamResponse:
        self._taking_calls()
        return web.json_response({"status": "ready", "calls": self._calls})

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        request.app[ACCESS].operator(request)
        # A call that one worker refuses may be taken by the next.
        theirs = [one for one in await self._supervisor.figures() if one["name"] != _REFUSED]
        body = as_text(added([figures_of(self._registry), theirs]))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _status(self, request: web.Request) -> web.StreamResponse:
        request.app[ACCESS].operator(request)
        recent_ms = defaultdict[str, list[float]](list)
        for _, times in await self._supervisor.ask_all("times"):
            for name, ms in times.items():
                recent_ms[name] += ms
        most = self._limits.max_calls * len(self._supervisor.ready)
        return web.json_response(status_of(self._calls, most, recent_ms))
