"""The calls that a process holds, and whether it can take another."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from prometheus_client import generate_latest

from ...agent.config import CallConfig, ResponseConfig
from ...agent.conversation import Conversation
from ...agent.models.settings import BargeIn
from ...agent.models.shared import Models
from ...agent.prepared import PreparedAgent
from ...media.webrtc.network import Network
from ..auth.access import Principal
from ..http.errors import HttpError
from ..http.messages import Json, new_id
from .admission import LoadMonitor, SpeechSlots
from .call import ActiveCall
from .limits import DEFAULT_MAX_CALLS, MAX_CONNECTING, Limits
from .metrics import Metrics, status_of

log = logging.getLogger(__name__)


def draining() -> HttpError:
    return HttpError(503, "draining", "The server is shutting down. Try again soon.")


def not_ready() -> HttpError:
    return HttpError(503, "not_ready", "The server is loading its models. Try again soon.")


class CallRegistry:
    def __init__(
        self, network: Network, agent: PreparedAgent, barge_in: BargeIn, limits: Limits
    ) -> None:
        self.network, self.agent, self._barge_in, self.limits = network, agent, barge_in, limits
        self._models: Models | None = None
        self._is_draining = False
        self.max_calls = limits.max_calls or DEFAULT_MAX_CALLS
        self.calls: dict[str, ActiveCall] = {}
        self.new_call_id: Callable[[], str] = partial(new_id, "rtc")
        self.settings_parsers: list[Callable[[list[str]], Callable[[ActiveCall], None]]] = []
        """Each parses a new call's settings, and returns what applies them. Both may raise."""
        self.streams, self.load, self.metrics = SpeechSlots(), LoadMonitor(), Metrics()
        gauge = self.metrics.gauge
        gauge("overloaded", "Processes with no headroom for a call", lambda: self.load.is_too_high)
        gauge("calls", "Calls that hold a slot", lambda: len(self.active))
        gauge("calls_parked", "Calls whose caller may come back", self._count_parked)
        gauge("calls_limit", "--max-calls, or the estimated capacity", lambda: self.max_calls)
        gauge("speech_streams", "Open requests for speech without a call", self.streams.__len__)
        gauge("speaking_queue_depth", "Synthesis jobs that wait", self._tts_jobs)
        gauge("thinking_queue_depth", "Transcription and LLM jobs that wait", self._stt_llm_jobs)

    def set_ready(self, models: Models, capacity: int = DEFAULT_MAX_CALLS) -> None:
        """Take calls from now on, up to the `capacity` unless the operator has set a limit."""
        self._models = models
        self.max_calls = self.limits.max_calls or min(capacity, DEFAULT_MAX_CALLS)

    @property
    def active(self) -> list[ActiveCall]:
        return [call for call in self.calls.values() if not call.is_parked]

    def require_models(self) -> Models:
        """Return the models for new work. Raises a 503 until they are warm, and while draining."""
        if self._is_draining:
            raise draining()
        if not self._models:
            raise not_ready()
        return self._models

    def default_config(self) -> CallConfig:
        speech, mode = self.require_models().speech_options, self._barge_in
        response = ResponseConfig(speech, self.agent.agent.instructions)
        return CallConfig(response, interruptible=mode != "off", ducks=mode == "duck")

    def check_capacity(self, is_new: bool = True) -> None:
        """Raise a 503 if there is no slot. Only a new caller is also refused for high load."""
        if not (active := self.active):
            self.load.reset()
        is_full = len(active) >= self.max_calls or (is_new and self.load.is_too_high)
        if is_full or sum(not call.has_connected for call in active) >= MAX_CONNECTING:
            self.metrics.refused.inc()
            raise HttpError(503, "too_many_calls", "The server has no room for another call now.")

    def open_call(self, principal: Principal | None, settings_json: str = "") -> ActiveCall:
        """Admit a call, which its opener must end. One with no `principal` has no time limit."""
        holder = principal or Principal()
        settings = list(filter(None, [holder.settings_json, settings_json]))
        appliers = [parse(settings) for parse in self.settings_parsers]
        build = partial(Conversation, self.require_models(), self.agent, self.default_config())
        self.check_capacity()
        call = ActiveCall(self.new_call_id(), holder, self.metrics, build)
        try:
            for apply in appliers:
                apply(call)
        except Exception:
            call.end("its settings were refused")
            raise
        if principal:
            call.tasks.spawn(call.enforce(self.limits))
        self.metrics.started.inc()
        self.calls[call.id] = call
        call.closed.add_done_callback(lambda _: self.calls.pop(call.id))
        return call

    @asynccontextmanager
    async def placing(
        self, principal: Principal | None, settings_json: str = ""
    ) -> AsyncIterator[ActiveCall]:
        """Open a call, and end it again if this block fails to connect it."""
        call = self.open_call(principal, settings_json)
        try:
            yield call
        except BaseException:
            call.end("it could not be placed")
            await call.wait_closed()
            raise

    def ready_calls(self) -> int:
        self.require_models()
        return len(self.active)

    async def metrics_text(self) -> bytes:
        return generate_latest(self.metrics.registry)

    async def status(self) -> Json:
        status = status_of(len(self.active), self.max_calls, self.metrics.recent_ms)
        return status | {"speech_streams": len(self.streams)}

    async def drain(self) -> None:
        """Refuse new work, and let what is under way finish until the deadline."""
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
            call.hang_up("the server is stopping", "shutdown")
        await asyncio.gather(*(call.closed for call in self.calls.values()), return_exceptions=True)

    def _count_parked(self) -> int:
        return len(self.calls) - len(self.active)

    def _tts_jobs(self) -> int:
        return self._models.tts_scheduler.depth if self._models else 0

    def _stt_llm_jobs(self) -> int:
        models = self._models
        return models.stt_scheduler.depth + models.llm_scheduler.depth if models else 0


REGISTRY = web.AppKey("registry", CallRegistry)
