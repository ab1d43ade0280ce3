"""One call, on any transport and for any protocol: its conversation, its tasks and its end."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Protocol

from ...agent import events
from ...agent.conversation import Conversation
from ...media.audio import Samples
from ...runtime.tasks import Tasks
from ..auth.access import Principal
from ..http.errors import HttpError
from .limits import Limits
from .metrics import Metrics, TurnMeter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallEnded:
    """The server has hung up."""

    reason: str


@dataclass(frozen=True)
class AudioLost:
    """The connection was dead, and the caller heard nothing, since this monotonic time."""

    since: float


CallEvent = events.Event | CallEnded | AudioLost | events.RequestError


def unknown_call() -> HttpError:
    return HttpError(404, "unknown_call", "There is no such call. It may have ended.")


class AudioListener(Protocol):
    def heard(self, frame: Samples) -> None: ...

    def said(self, frame: Samples | None) -> None: ...


class ActiveCall:
    """A transport calls `hear` and `next_frame`. A protocol adds itself to `observers`."""

    def __init__(
        self,
        call_id: str,
        principal: Principal,
        metrics: Metrics,
        new_conversation: Callable[[events.Emit], Conversation],
    ) -> None:
        self.id, self.log_id, self.principal = call_id, call_id[:12], principal
        self.metrics, self._meter = metrics, TurnMeter(metrics, self.log_id)
        self.observers: list[Callable[[CallEvent], None]] = []
        self.listeners: dict[str, AudioListener] = {}
        self.warning: events.RequestError | None = None
        """A problem with the call's settings, for the first client that attaches."""
        self.active_at = time.monotonic()
        """When somebody last spoke, or a client asked for something."""
        self.conversation = new_conversation(self._on_event)
        self.transport: object = None
        self.tasks = Tasks()
        self.has_connected = False
        self.is_parked = False
        """Its caller was cut off, and may come back. Meanwhile it holds no slot."""
        self.ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.closed = asyncio.create_task(self._close_when_ended())

    def hear(self, frame: Samples) -> None:
        try:
            if not self.ending.done():
                self.conversation.hear(frame)
                for listener in self.listeners.values():
                    listener.heard(frame)
        except Exception:
            self.fail()

    def next_frame(self) -> Samples | None:
        """Return the agent's next frame. The first is asked for when the caller can hear it."""
        try:
            if not self.has_connected and not self.ending.done():
                self.has_connected = True
                self.conversation.start()
            frame = self.conversation.next_frame()
            for listener in self.listeners.values():
                listener.said(frame)
            return frame
        except Exception:
            self.fail()

    def emit(self, event: CallEvent) -> None:
        for observe in self.observers:
            observe(event)

    def run_transport(self, transport: Coroutine[Any, Any, str]) -> asyncio.Task[Any]:
        """Run `transport`. Unless it is cancelled, the call ends with the reason it returns."""

        def finished(task: asyncio.Task[Any]) -> None:
            if not task.cancelled():
                self.end("a fault in the server" if task.exception() else task.result())

        task = self.tasks.keep(asyncio.create_task(transport))
        task.add_done_callback(finished)
        return task

    def hang_up(self, reason: str, code: str = "hung_up") -> None:
        """End the call on purpose. The log gets `reason`, and the clients get `code`."""
        if not self.ending.done():
            self.emit(CallEnded(code))
        self.end(reason)

    async def hang_up_by_request(self) -> None:
        self.hang_up("it was hung up by request")
        await self.wait_closed()

    def end(self, reason: str) -> None:
        if not self.ending.done():
            self.ending.set_result(reason)

    def check_open(self) -> None:
        if self.ending.done():
            raise unknown_call()

    async def wait_ending(self) -> str:
        return await asyncio.shield(self.ending)

    async def wait_closed(self) -> None:
        """Wait until all that the call used is free."""
        await asyncio.shield(self.closed)

    def fail(self) -> None:
        """Log the current exception and end the call, whose audio would otherwise just stop."""
        log.exception("Call %s failed", self.log_id)
        self.end("a fault in the server")

    async def enforce(self, limits: Limits) -> None:
        over_at = time.monotonic() + 60 * limits.max_call_minutes
        while True:
            idle_at, now = self.active_at + 60 * limits.idle_minutes, time.monotonic()
            if now >= over_at:
                return self.hang_up("it reached --max-call-minutes", "too_long")
            if now >= idle_at:
                return self.hang_up("it was idle for --idle-minutes", "idle")
            await asyncio.sleep(min(over_at, idle_at, now + 3600) - now)

    def _on_event(self, event: events.Event) -> None:
        self.active_at = time.monotonic()
        self.emit(event)
        self._meter.report(event)
        if isinstance(event, events.HungUp):
            self.hang_up("the agent hung up")

    async def _close_when_ended(self) -> None:
        try:
            log.info("Call %s ended: %s", self.log_id, await self.wait_ending())
            await asyncio.sleep(0)  # A task that is cancelled before it starts cleans nothing up.
        finally:
            await self.tasks.close()
            await self.conversation.close()
