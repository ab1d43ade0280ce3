"""A call as the server holds it: its transport, its conversation, its limits and its end."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from ...agent import events
from ...agent.conversation import Conversation
from ...runtime.tasks import Tasks
from ..auth.access import Principal
from ..records.recorder import Recorder
from .activity import Activity
from .allowance import Allowance
from .ending import FAULT, SHUTDOWN, Ending
from .limits import Limits
from .line import Line, Transport
from .metrics import Metrics, TurnMeter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallEnded:
    """The server has hung up."""

    reason: str


CallEvent = events.Event | CallEnded | events.RequestError


class ServerCall:
    """A transport is given to `connect`, and a protocol adds itself to `observers`."""

    def __init__(
        self,
        conversation: Conversation,
        principal: Principal,
        allowance: Allowance,
        metrics: Metrics,
        recorder: Recorder | None = None,
    ) -> None:
        self.conversation, self.line = conversation, Line(conversation, metrics, recorder)
        self.id, self.log_id, self.ending = conversation.call.id, self.line.log_id, self.line.ending
        self.principal, self.allowance, self.metrics = principal, allowance, metrics
        self.transport: Transport | None = None
        self._carrying: asyncio.Task[Ending] | None = None
        self.observers: list[Callable[[CallEvent], None]] = []
        self.warning: events.RequestError | None = None
        """A problem with the call's settings, for the first client that attaches."""
        self.activity, self.tasks = Activity(), Tasks()
        meter = TurnMeter(metrics, self.log_id)
        conversation.observers += [self.activity.follow, self.emit, meter.report, self._follow]
        self.closed = asyncio.create_task(self._close_when_ended())

    def connect(self, transport: Transport) -> None:
        """Have `transport` carry the call, in place of any other. The call ends when it does."""
        if self._carrying:
            self._carrying.cancel()
        self.transport = transport
        self._carrying = self.tasks.keep(asyncio.create_task(transport.run()))
        self._carrying.add_done_callback(self._disconnected)

    def emit(self, event: CallEvent) -> None:
        for observe in self.observers:
            observe(event)

    def hang_up(self, ending: Ending) -> None:
        """End the call on purpose, and tell its clients."""
        if not self.ending.done():
            has_code = ending.reason in ("idle", "too_long", "shutdown")
            self.emit(CallEnded(ending.reason if has_code else "hung_up"))
        self.line.end(ending)

    async def hang_up_and_wait(self, ending: Ending) -> None:
        self.hang_up(ending)
        await self.wait_closed()

    async def wait_closed(self) -> None:
        """Wait until all that the call used is free."""
        await asyncio.shield(self.closed)

    async def enforce(self, limits: Limits) -> None:
        over_at = time.monotonic() + 60 * limits.max_call_minutes
        while True:
            idle_at, now = self.activity.last_at + 60 * limits.idle_minutes, time.monotonic()
            if now >= over_at:
                return self.hang_up(Ending("too_long", "it reached --max-call-minutes"))
            if now >= idle_at:
                return self.hang_up(Ending("idle", "it was idle for --idle-minutes"))
            await asyncio.sleep(min(over_at, idle_at, now + 3600) - now)

    def _follow(self, event: events.Event) -> None:
        if isinstance(event, events.HungUp):
            self.hang_up(Ending("agent_hung_up", "the agent hung up"))
        elif isinstance(event, events.Faulted):
            self.line.end(FAULT)

    def _disconnected(self, task: asyncio.Task[Ending]) -> None:
        if not task.cancelled():
            ending = FAULT if task.exception() else task.result()
            is_on_purpose = ending.reason not in ("caller_hung_up", "connection_lost", "failed")
            (self.hang_up if is_on_purpose else self.line.end)(ending)

    async def _close_when_ended(self) -> None:
        ending = SHUTDOWN
        try:
            ending = await self.line.wait_ending()
            log.info("Call %s ended: %s", self.log_id, ending.detail)
            await asyncio.sleep(0)  # A task that is cancelled before it starts cleans nothing up.
        finally:
            closing = self.conversation.close(ending.reason, is_recorded=bool(self.line.recording))
            await asyncio.gather(self.tasks.close(), closing)
