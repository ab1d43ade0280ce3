"""Runs an agent's hooks for one call: `on_call`, `on_event`, `on_idle` and `on_end`."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from ...runtime.tasks import Tasks
from ..api import Agent, Event, Hook
from ..events import RequestError
from ..user_code import UserCodeError, run_user_code
from .agent_call import AgentCall

log = logging.getLogger(__name__)

HOOK_TIMEOUT_S, ON_END_TIMEOUT_S, LAST_EVENTS_S = 30.0, 10.0, 1.0
MAX_WAITING_EVENTS, MAX_WAITING_MESSAGES = 256, 64

_Job = Callable[[], Awaitable[None]]


class Hooks:
    """`on_event` and `on_idle` run one at a time, in order. A failure is logged, and costs no more
    than that run."""

    def __init__(self, call: AgentCall, agent: Agent) -> None:
        self._call, self._tasks, self._on_calls = call, Tasks(), Tasks()
        self._waiting = deque[tuple[str, _Job]]()
        self._worker: asyncio.Task[None] | None = None
        self._has_dropped = False
        self._started: list[Hook] = []
        self._on_ends: list[Hook] = []
        self.on_failure: Callable[[str], None] = lambda message: None
        self.follow(agent)

    @property
    def is_busy(self) -> bool:
        return bool(self._worker and not self._worker.done())

    @property
    def wants_end(self) -> bool:
        return bool(self._on_ends or self._agent.on_event)

    def follow(self, agent: Agent) -> None:
        """Use this agent's hooks from now on. An earlier agent keeps its `on_call` and `on_end`."""
        self._agent = agent
        if agent.on_end and agent.on_end not in self._on_ends:
            self._on_ends.append(agent.on_end)

    def start(self) -> None:
        """Run the agent's `on_call`, unless it is taking back a call that it has had before."""
        if (on_call := self._agent.on_call) and on_call not in self._started:
            self._started.append(on_call)
            self._on_calls.spawn(self._run("on_call", partial(on_call, self._call), None))

    def check_room_for_message(self) -> None:
        """Refuse a client's message early, so that a flood of them pushes no other event out."""
        if len(self._waiting) >= MAX_WAITING_MESSAGES:
            raise RequestError("queue_full", "The agent has not yet read the earlier messages.")

    def report(self, event: Event) -> None:
        if on_event := self._agent.on_event:
            self._queue("on_event", partial(on_event, self._call, event))

    def report_idle(self) -> None:
        if on_idle := self._agent.on_idle:
            self._queue("on_idle", partial(on_idle, self._call))

    async def stop(self) -> None:
        await self._on_calls.close()

    async def end(self) -> None:
        """Deliver the last events, and run each `on_end`."""
        if self._worker:
            await asyncio.wait([self._worker], timeout=LAST_EVENTS_S)
        await self._tasks.close()
        jobs = (partial(on_end, self._call) for on_end in self._on_ends)
        await asyncio.gather(*(self._run("on_end", job, ON_END_TIMEOUT_S) for job in jobs))
        self._agent = Agent()  # A tool that runs on reports to nobody.

    def _queue(self, name: str, job: _Job) -> None:
        if len(self._waiting) < MAX_WAITING_EVENTS:
            self._waiting.append((name, job))
        elif not self._has_dropped:
            self._has_dropped = True
            log.warning("on_event is too slow for a call's events, so some are dropped")
        if not self.is_busy:
            self._worker = self._tasks.spawn(self._work())

    async def _work(self) -> None:
        while self._waiting:
            await self._run(*self._waiting.popleft(), HOOK_TIMEOUT_S)

    async def _run(self, name: str, job: _Job, timeout_s: float | None) -> None:
        try:
            await run_user_code(f"The agent's {name}", job, self._call.metadata, timeout_s)
        except UserCodeError as error:
            self.on_failure(str(error))
