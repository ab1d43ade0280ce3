"""The calls that a process holds, and whether it can take another."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web
from prometheus_client import generate_latest

from ...agent.api import CallRefusedError
from ...agent.call.agent_call import AgentCall
from ...agent.config import CallConfig
from ...agent.conversation import Conversation
from ...agent.models.settings import BargeIn
from ...agent.models.shared import Models
from ...agent.prepared import PreparedAgent
from ...agent.setup import AgentSource
from ...agent.user_code import UserCodeError
from ...media.webrtc.network import Network
from ...runtime.endpoint import well_formed
from ...runtime.scheduler import in_thread
from ...runtime.tasks import Tasks
from ..auth.access import Principal
from ..http.errors import HttpError
from ..http.messages import Json, new_id
from ..records.recorder import Recorder
from ..records.tracing import Tracing
from .admission import LoadMonitor, SpeechSlots
from .allowance import Allowance, Allowances
from .call import ServerCall
from .ending import SHUTDOWN, Ending
from .limits import DEFAULT_MAX_CALLS, MAX_CONNECTING, Limits
from .metrics import Metrics, status_of

if TYPE_CHECKING:
    from ..records.call_trace import CallTrace

log = logging.getLogger(__name__)

MAX_REFUSAL_CHARS = 500
CLOSE_S = 5.0  # For the last spans and audio, and for the agents' own models.

SettingsParser = Callable[[list[tuple[str, bool]]], Callable[[ServerCall], None]]
"""Parses a new call's settings, each with whether it is trusted, and returns what applies them."""


def draining() -> HttpError:
    return HttpError(503, "draining", "The server is shutting down. Try again soon.")


def not_ready() -> HttpError:
    return HttpError(503, "not_ready", "The server is loading its models. Try again soon.")


class CallRegistry:
    def __init__(
        self,
        network: Network,
        agents: AgentSource,
        barge_in: BargeIn,
        limits: Limits,
        recorder: Recorder | None = None,
    ) -> None:
        self.network, self.agents, self._barge_in, self.limits = network, agents, barge_in, limits
        self._recorder, self._tracing = recorder, None
        self._setting_up: list[Allowance] = []
        self.allowances = Allowances()
        self._finishing, self._releasing = Tasks(), Tasks()
        self._models: Models | None = None
        self._is_draining = False
        self.max_calls = limits.max_calls or DEFAULT_MAX_CALLS
        self.calls: dict[str, ServerCall] = {}
        self.new_call_id: Callable[[], str] = partial(new_id, "rtc")
        self.settings_parsers: list[SettingsParser] = []
        self.streams, self.load, self.metrics = SpeechSlots(), LoadMonitor(), Metrics()
        gauge = self.metrics.gauge
        gauge("overloaded", "Processes with no headroom for a call", lambda: self.load.is_too_high)
        gauge("calls", "Calls that hold a slot", lambda: len(self.active))
        gauge("calls_parked", "Calls whose caller may come back", self._count_parked)
        gauge("calls_limit", "--max-calls, or the estimated capacity", lambda: self.max_calls)
        gauge("speech_streams", "Open requests for speech without a call", self.streams.__len__)
        gauge("speaking_queue_depth", "Synthesis jobs that wait", self._tts_jobs)
        gauge("thinking_queue_depth", "Transcription and LLM jobs that wait", self._stt_llm_jobs)
        self.metrics.total(
            "recordings_failed",
            "Recordings that met a failed write, or lost audio",
            lambda: recorder.failed_count if recorder else 0,
        )

    def set_ready(self, models: Models, capacity: int = DEFAULT_MAX_CALLS) -> None:
        """Take calls from now on, up to the `capacity` unless the operator has set a limit."""
        self._models, self._tracing = models, Tracing()
        self.max_calls = self.limits.max_calls or min(capacity, DEFAULT_MAX_CALLS)

    @property
    def active(self) -> list[ServerCall]:
        return [call for call in self.calls.values() if not call.line.is_parked]

    def require_models(self) -> Models:
        """Return the models for new work. Raises a 503 until they are warm, and while draining."""
        if self._is_draining:
            raise draining()
        if not self._models:
            raise not_ready()
        return self._models

    def default_config(self, agent: PreparedAgent, models: Models) -> CallConfig:
        mode = self._barge_in
        return replace(agent.call_config(models), interruptible=mode != "off", ducks=mode == "duck")

    def check_capacity(self, allowance: Allowance, is_new: bool = True) -> None:
        """Raise HttpError if there is no slot. Only a new caller is also refused for high load."""
        if not (active := self.active):
            self.load.reset()
        holders = [*self._setting_up, *(call.allowance for call in active)]
        allowance.check_calls(holders.count(allowance), self.max_calls)
        is_full = len(holders) >= self.max_calls
        connecting = len(self._setting_up) + sum(not call.line.has_connected for call in active)
        if is_full or (is_new and self.load.is_too_high) or connecting >= MAX_CONNECTING:
            self.metrics.refused.inc()
            raise HttpError(503, "too_many_calls", "The server has no room for another call now.")

    async def open_call(
        self,
        principal: Principal,
        settings_json: str = "",
        client_data: Json | None = None,
        metadata: Json | None = None,
        is_bridge: bool = False,
    ) -> ServerCall:
        """Admit a call, which its opener must end. A bridge's call has no time limit."""
        settings = [
            (principal.settings_json, principal.is_vouched_for),
            (settings_json, principal.holds_key),
        ]
        appliers = [parse([one for one in settings if one[0]]) for parse in self.settings_parsers]
        models = self.require_models()
        self.check_capacity(allowance := self.allowances.of(principal))
        allowance.place_call()
        metadata = metadata or json.loads(principal.metadata_json)
        agent_call = AgentCall(self.new_call_id(), metadata, client_data)
        agent = await self._agent_for(agent_call, allowance, models)
        call = self._add(agent_call, principal, allowance, agent, models)
        try:
            for apply in appliers:
                apply(call)
        except Exception:
            call.line.end(Ending("failed", "its settings were refused"))
            await call.wait_closed()
            raise
        if not is_bridge:
            call.tasks.spawn(call.enforce(self.limits))
        self.metrics.started.inc()
        return call

    @asynccontextmanager
    async def placing(
        self,
        principal: Principal,
        settings_json: str = "",
        client_data: Json | None = None,
        metadata: Json | None = None,
        is_bridge: bool = False,
    ) -> AsyncIterator[ServerCall]:
        """Open a call, and end it again if this block fails to connect it."""
        call = await self.open_call(principal, settings_json, client_data, metadata, is_bridge)
        try:
            yield call
        except BaseException:
            call.line.end(Ending("failed", "it could not be placed"))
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
        while (self.calls or self._setting_up or len(self.streams)) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        for call in self.calls.values():
            call.hang_up(SHUTDOWN)

    async def close(self) -> None:
        """End the calls, and wait for their `on_end`, their recordings and their traces."""
        self._models = None
        self.streams.close()
        for call in self.calls.values():
            call.hang_up(SHUTDOWN)
        await self._finishing.wait()
        await self._releasing.close()
        records = [
            in_thread(one.close, "closing") for one in (self._recorder, self._tracing) if one
        ]
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*records, self.agents.resources.close()), CLOSE_S)

    async def _agent_for(
        self, agent_call: AgentCall, allowance: Allowance, models: Models
    ) -> PreparedAgent:
        self._setting_up.append(allowance)
        try:
            agent = await self.agents.agent_for(agent_call, models)
        except CallRefusedError as refusal:
            message = well_formed(str(refusal))[:MAX_REFUSAL_CHARS] or "The call was refused."
            raise HttpError(403, "refused_by_agent", message) from None
        except UserCodeError as error:
            raise HttpError(500, "setup_failed", f"{error} The server's log says more.") from None
        finally:
            self._setting_up.remove(allowance)
        if not self._models:
            raise draining()
        return agent

    def _add(
        self,
        agent_call: AgentCall,
        holder: Principal,
        allowance: Allowance,
        agent: PreparedAgent,
        models: Models,
    ) -> ServerCall:
        models = agent.own_models(models)
        config, resources = self.default_config(agent, models), self.agents.resources
        conversation = Conversation(models, agent, config, agent_call, resources, allowance.replies)
        call = ServerCall(conversation, holder, allowance, self.metrics, self._recorder)
        self.calls[call.id] = call
        call.closed.add_done_callback(lambda _: self.calls.pop(call.id))
        if trace := self._tracing and self._tracing.trace(agent_call):
            call.observers.append(trace.report)
        self._finishing.spawn(self._finish(call, trace))
        return call

    async def _finish(self, call: ServerCall, trace: "CallTrace | None") -> None:
        """Do what follows the call's end, for which it holds no slot."""
        try:
            await call.wait_closed()
            await call.conversation.finish()
        finally:
            for record in filter(None, [call.line.recording, trace]):
                record.end()
            self._releasing.spawn(call.conversation.release())

    def _count_parked(self) -> int:
        return len(self.calls) - len(self.active)

    def _tts_jobs(self) -> int:
        return self._models.tts_scheduler.depth if self._models else 0

    def _stt_llm_jobs(self) -> int:
        models = self._models
        return models.stt_scheduler.depth + models.llm_scheduler.depth if models else 0


REGISTRY = web.AppKey("registry", CallRegistry)
