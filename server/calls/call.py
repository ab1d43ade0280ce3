"""One call, on whatever carries it: its session, its tasks and its end."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from typing import Any, Protocol

from ...agent import events
from ...media.audio import Samples
from ...runtime.tasks import Tasks
from ..auth.access import Principal
from ..http.errors import HttpError
from ..realtime import params
from ..realtime.session import RealtimeSession
from ..realtime.settings import Options
from .limits import Limits
from .metrics import Metrics, TurnMeter

log = logging.getLogger(__name__)


def unknown_call() -> HttpError:
    return HttpError(404, "unknown_call", "There is no such call. It may have ended.")


class Listener(Protocol):
    def heard(self, frame: Samples) -> None: ...

    def said(self, frame: Samples | None) -> None: ...


class Call:
    def __init__(
        self,
        call_id: str,
        options: Options,
        principal: Principal,
        wishes: Sequence[params.SessionParams],
        metrics: Metrics,
    ) -> None:
        """Raises RequestError."""
        self.id, self.principal = call_id, principal
        self.metrics, self._meter = metrics, TurnMeter(metrics, self.id[:12])
        self.session = RealtimeSession(options, wishes, self._observe, metrics.stalls.inc)
        self._conversation = self.session.conversation
        self.listeners: dict[str, Listener] = {}
        self.sidebands = 0
        self.line: object = None
        """What carries it, for the routes that come back to that."""
        self.tasks = Tasks()
        self.has_connected = False
        self.is_parked = False
        """Its caller was cut off, and may come back. Meanwhile it holds no slot."""
        self.ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.closed = asyncio.create_task(self._close_when_ended())

    def hear(self, frame: Samples) -> None:
        try:
            if not self.ending.done():
                self._conversation.hear(frame)
                for listener in self.listeners.values():
                    listener.heard(frame)
        except Exception:
            self.fail()

    def next_frame(self) -> Samples | None:
        """The first frame is asked for when the caller can hear it."""
        try:
            if not self.has_connected and not self.ending.done():
                self.has_connected = True
                self._conversation.mind.connected()
            frame = self._conversation.next_frame()
            for listener in self.listeners.values():
                listener.said(frame)
            return frame
        except Exception:
            self.fail()

    def carry(self, transport: Coroutine[Any, Any, str]) -> asyncio.Task[Any]:
        """Run `transport`. Unless it is cancelled, its end is the call's, and it says why."""

        def finished(task: asyncio.Task[Any]) -> None:
            if not task.cancelled():
                self.end("a fault in the server" if task.exception() else task.result())

        task = self.tasks.keep(asyncio.create_task(transport))
        task.add_done_callback(finished)
        return task

    def hang_up(self, reason: str, code: str = "hung_up") -> None:
        """End it on purpose, and say so."""
        if not self.ending.done():
            self.session.clients.send("call.ended", reason=code)
        self.end(reason)

    def end(self, reason: str) -> None:
        if not self.ending.done():
            self.ending.set_result(reason)

    def check_open(self) -> None:
        if self.ending.done():
            raise unknown_call()

    async def wait_ending(self) -> str:
        return await asyncio.shield(self.ending)

    async def wait_closed(self) -> None:
        """Until all that it used is free."""
        await asyncio.shield(self.closed)

    def fail(self) -> None:
        """For an exception in a frame's work. Let out, it would stop that direction's audio and
        leave the caller on a dead line."""
        log.exception("Call %s failed", self.id[:12])
        self.end("a fault in the server")

    async def keep_within(self, limits: Limits) -> None:
        over_at = time.monotonic() + 60 * limits.max_call_minutes
        while True:
            idle_at, now = self.session.active_at + 60 * limits.idle_minutes, time.monotonic()
            if now >= over_at:
                return self.hang_up("it reached --max-call-minutes", "too_long")
            if now >= idle_at:
                return self.hang_up("it was idle for --idle-minutes", "idle")
            await asyncio.sleep(min(over_at, idle_at, now + 3600) - now)

    def _observe(self, event: events.Event) -> None:
        self._meter.report(event)
        if isinstance(event, events.HungUp):
            self.hang_up("the agent hung up")

    async def _close_when_ended(self) -> None:
        try:
            log.info("Call %s ended: %s", self.id[:12], await self.wait_ending())
            await asyncio.sleep(0)  # A task that is cancelled before it starts cleans nothing up.
        finally:
            await self.tasks.close()
            await self._conversation.close()
