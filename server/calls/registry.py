"""The calls that a server holds, and whether it can take another."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from ...agent.models import Models
from ...agent.session import PreparedAgent
from ...agent.settings import BargeIn
from ...media.webrtc.network import Network
from ..auth.access import ACCESS, Principal
from ..http.errors import HttpError
from ..http.messages import new_id
from ..realtime import params
from ..realtime.settings import Options
from ..speech.output import Streams
from .admission import LoadMonitor
from .call import Call, unknown_call
from .limits import MAX_CONNECTING, Limits
from .metrics import Metrics

log = logging.getLogger(__name__)


def draining() -> HttpError:
    return HttpError(503, "draining", "The server is shutting down. Try again soon.")


def not_ready() -> HttpError:
    return HttpError(503, "not_ready", "The server is loading its models. Try again soon.")


class CallRegistry:
    def __init__(
        self,
        network: Network,
        persona: PreparedAgent,
        barge_in: BargeIn,
        limits: Limits | None = None,
    ) -> None:
        self.network, self._persona, self.limits = network, persona, limits or Limits()
        self._barge_in: BargeIn = barge_in
        self._models: Models | None = None
        self.calls: dict[str, Call] = {}
        self.new_call_id: Callable[[], str] = lambda: new_id("rtc")
        self.streams = Streams()
        self._is_draining = False
        self.metrics = Metrics()
        self.load_monitor = LoadMonitor()
        gauge = self.metrics.gauge
        gauge(
            "overloaded",
            "Processes with no headroom for a call",
            lambda: self.load_monitor.is_used_up,
        )
        gauge("calls", "Calls that hold a slot", lambda: len(self.active))
        gauge(
            "calls_parked",
            "Calls whose caller may come back",
            lambda: len(self.calls) - len(self.active),
        )
        gauge("calls_limit", "--max-calls", lambda: self.limits.max_calls)
        gauge("speech_streams", "Open requests for speech without a call", self.streams.__len__)
        gauge(
            "speaking_queue_depth",
            "Synthesis jobs that wait",
            lambda: self._models.tts_scheduler.depth if self._models else 0,
        )
        gauge(
            "thinking_queue_depth",
            "Transcription and LLM jobs that wait",
            lambda: self._models.stt_llm_scheduler.depth if self._models else 0,
        )

    def open(self, models: Models) -> None:
        self._models = models

    async def watch_load(self, models: Models) -> None:
        await self.load_monitor.watch(
            models, lambda lag_s: self.metrics.time("loop_lag", 1000 * lag_s)
        )

    @property
    def active(self) -> list[Call]:
        return [call for call in self.calls.values() if not call.is_parked]

    @property
    def models(self) -> Models:
        """For new work, which is refused before they are loaded and once the server drains."""
        if self._is_draining:
            raise draining()
        if not self._models:
            raise not_ready()
        return self._models

    @property
    def options(self) -> Options:
        """What a session starts with."""
        return Options.default(self.models, self._persona, self._barge_in)

    def check_room(self, is_new: bool = True) -> None:
        """A caller who comes back needs a slot, but is not turned away for lack of headroom."""
        if not (active := self.active):
            self.load_monitor.forget()
        is_full = len(active) >= self.limits.max_calls or (is_new and self.load_monitor.is_used_up)
        if is_full or sum(not call.has_connected for call in active) >= MAX_CONNECTING:
            self.metrics.refused.inc()
            raise HttpError(503, "too_many_calls", "The server has no room for another call now.")

    def open_call(
        self, principal: Principal | None, wish: params.SessionParams | None = None
    ) -> Call:
        """Whoever opens it sees to it that it ends. With no `guest` it is the operator's own,
        and may last for ever."""
        options, wishes = (
            self.options,
            [one for one in (principal and principal.session, wish) if one],
        )
        self.check_room()
        call = Call(self.new_call_id(), options, principal or Principal(), wishes, self.metrics)
        if principal:
            call.tasks.spawn(call.keep_within(self.limits))
        self.metrics.started.inc()
        self.calls[call.id] = call
        call.closed.add_done_callback(lambda _: self.calls.pop(call.id))
        return call

    @asynccontextmanager
    async def placing(
        self, principal: Principal | None, wish: params.SessionParams | None = None
    ) -> AsyncIterator[Call]:
        """A new call, which is given up if this block fails to connect it."""
        call = self.open_call(principal, wish)
        try:
            yield call
        except BaseException:
            call.end("it could not be placed")
            await call.wait_closed()
            raise

    def call_for(self, request: web.Request, call_id: str) -> Call:
        """For the one who placed it, or the operator."""
        call = self.calls.get(call_id)
        request.app[ACCESS].owner(request, call.principal if call else None)
        if not call:
            raise unknown_call()
        call.check_open()
        return call

    async def drain(self) -> None:
        """Take no more, and let what is under way finish, until the deadline."""
        self._is_draining, seconds = True, self.limits.drain_seconds
        log.info("Draining: %d calls have %g s to finish", len(self.calls), seconds)
        deadline = time.monotonic() + seconds
        while (self.calls or len(self.streams)) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        for call in self.calls.values():
            call.hang_up("the server is stopping", "shutdown")

    async def close(self) -> None:
        self._models = None
        self.streams.close()
        for call in self.calls.values():
            call.end("the server is stopping")
        await asyncio.gather(*(call.closed for call in self.calls.values()), return_exceptions=True)


REGISTRY = web.AppKey("switchboard", CallRegistry)
