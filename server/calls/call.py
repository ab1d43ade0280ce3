"""One call, on any transport and for any protocol: its conversation, its tasks and its end."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from ...agent import events
from ...agent.api import EndReason
from ...agent.conversation import Conversation
from ...media.audio import Samples
from ...media.mixer import mix
from ...runtime.tasks import Tasks
from ..auth.access import Principal
from ..http.errors import HttpError
from ..records.recorder import Recorder
from ..records.recording import Recording
from .allowance import Allowance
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


@dataclass(frozen=True)
class Ending:
    reason: EndReason
    detail: str
    """This is for the log."""


FAULT = Ending("failed", "a fault in the server")
BY_CALLER = Ending("caller_hung_up", "the caller hung up")
BY_REQUEST = Ending("hung_up_by_request", "it was hung up by request")
SHUTDOWN = Ending("shutdown", "the server is stopping")
_CallersEvent = events.TurnStarted | events.TextReceived | events.MessageReceived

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
        allowance: Allowance,
        metrics: Metrics,
        new_conversation: Callable[[events.Emit], Conversation],
        recorder: Recorder | None = None,
    ) -> None:
        self.id, self.log_id, self.principal = call_id, call_id[:12], principal
        self.allowance = allowance
        self.metrics, self._meter = metrics, TurnMeter(metrics, self.log_id)
        self.observers: list[Callable[[CallEvent], None]] = []
        self.listeners: dict[str, AudioListener] = {}
        self._recorder = recorder
        self.recording: Recording | None = None
        self.warning: events.RequestError | None = None
        """A problem with the call's settings, for the first client that attaches."""
        self.active_at = time.monotonic()
        """When somebody last spoke, or a client asked for something."""
        self._is_caller_idle = False
        self.conversation = new_conversation(self._on_event)
        self.transport: object = None
        self.tasks = Tasks()
        self.has_connected = False
        self.is_parked = False
        """Its caller was cut off, and may come back. Meanwhile it holds no slot."""
        self.ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self.closed = asyncio.create_task(self._close_when_ended())

    def hear(self, frame: Samples) -> None:
        try:
            if not self.ending.done():
                self.conversation.hear(frame)
                for listener in self._audio_listeners:
                    listener.heard(frame)
        except Exception:
            self.fail()

    def hear_room(self, frames: Mapping[str, Samples]) -> None:
        """Take the next frame of each speaker in a room."""
        try:
            if not self.ending.done():
                self.conversation.hear_room(frames)
                for listener in self._audio_listeners:
                    listener.heard(mix(list(frames.values())))
        except Exception:
            self.fail()

    def next_frame(self) -> Samples | None:
        """Return the agent's next frame. The first is asked for when the caller can hear it."""
        try:
            if not self.has_connected and not self.ending.done():
                self.has_connected = True
                self.recording = self._recorder and self._recorder.record(self.conversation.call)
                self.conversation.start()
            frame = self.conversation.next_frame()
            for listener in self._audio_listeners:
                listener.said(frame)
            return frame
        except Exception:
            self.fail()

    def note_activity(self) -> None:
        self.active_at, self._is_caller_idle = time.monotonic(), False

    def emit(self, event: CallEvent) -> None:
        for observe in self.observers:
            observe(event)

    def run_transport(self, transport: Coroutine[Any, Any, Ending]) -> asyncio.Task[Any]:
        """Run `transport`. Unless it is cancelled, the call ends as it returns."""

        def finished(task: asyncio.Task[Any]) -> None:
            if not task.cancelled():
                self.end(FAULT if task.exception() else task.result())

        task = self.tasks.keep(asyncio.create_task(transport))
        task.add_done_callback(finished)
        return task

    def hang_up(self, ending: Ending) -> None:
        """End the call on purpose, and tell its clients."""
        if not self.ending.done():
            has_code = ending.reason in ("idle", "too_long", "shutdown")
            self.emit(CallEnded(ending.reason if has_code else "hung_up"))
        self.end(ending)

    async def hang_up_and_wait(self, ending: Ending) -> None:
        self.hang_up(ending)
        await self.wait_closed()

    def end(self, ending: Ending) -> None:
        if not self.ending.done():
            self.ending.set_result(ending)

    def check_open(self) -> None:
        if self.ending.done():
            raise unknown_call()

    async def wait_ending(self) -> Ending:
        return await asyncio.shield(self.ending)

    async def wait_closed(self) -> None:
        """Wait until all that the call used is free."""
        await asyncio.shield(self.closed)

    def fail(self) -> None:
        """Log the current exception and end the call, whose audio would otherwise just stop."""
        log.exception("Call %s failed", self.log_id)
        self.end(FAULT)

    async def enforce(self, limits: Limits) -> None:
        over_at = time.monotonic() + 60 * limits.max_call_minutes
        while True:
            idle_at, now = self.active_at + 60 * limits.idle_minutes, time.monotonic()
            if now >= over_at:
                return self.hang_up(Ending("too_long", "it reached --max-call-minutes"))
            if now >= idle_at:
                return self.hang_up(Ending("idle", "it was idle for --idle-minutes"))
            await asyncio.sleep(min(over_at, idle_at, now + 3600) - now)

    @property
    def _audio_listeners(self) -> list[AudioListener]:
        return [*self.listeners.values(), *([self.recording] if self.recording else [])]

    def _on_event(self, event: events.Event) -> None:
        # What an agent sends, or says after each silence, must not keep an abandoned call open.
        if isinstance(event, events.WentIdle):
            self._is_caller_idle = True
        elif isinstance(event, _CallersEvent) or not (
            self._is_caller_idle or isinstance(event, events.MessageSent)
        ):
            self.note_activity()
        self.emit(event)
        self._meter.report(event)
        if isinstance(event, events.HungUp):
            self.hang_up(Ending("agent_hung_up", "the agent hung up"))

    async def _close_when_ended(self) -> None:
        ending = SHUTDOWN
        try:
            ending = await self.wait_ending()
            log.info("Call %s ended: %s", self.log_id, ending.detail)
            await asyncio.sleep(0)  # A task that is cancelled before it starts cleans nothing up.
        finally:
            closing = self.conversation.close(ending.reason, is_recorded=bool(self.recording))
            await asyncio.gather(self.tasks.close(), closing)
