"""Runs one call's tools, and keeps track of the results that the caller has not been told."""

import asyncio
import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from ...llm.protocol import Message, ToolCall
from ...runtime.tasks import Tasks
from .. import events
from ..api import Agent, Call
from ..call.user_code import UserCodeError, run_user_code
from ..history import History
from .tool import GIVEN_UP, MAX_RESULT_CHARS, Tool

log = logging.getLogger(__name__)

MAX_OVERRUN_S = 120.0  # A tool that is this far past its time limit is given up.
AFTER_CALL_S = 10.0  # The end of a call waits this long for the tools that are running.
MAX_RUNNING = 16
RUNS_ON = (
    "No result yet. The tool is still running and may well succeed, so do not call it again. "
    "Its result will follow."
)
HANDED_OFF = "The call has been handed over, and is yours now. Go on helping the caller."
ASKED_AGAIN = "Still running when it was called again."

Use = list[Message]
"""The message that makes a round of tool calls, and then the message of each one's result."""


class ToolListener(Protocol):
    def fill(self, text: str) -> None:
        """Speak the text within the reply that waits for a tool."""

    def on_late_result(self) -> None: ...

    def hand_off(self, agent: Agent, tool: str) -> None:
        """Give the call to `agent`. Raises ValueError."""


@dataclass(eq=False)
class _Job:
    use: Use
    result: Message
    task: asyncio.Task[None] | None = None


class ToolRunner:
    """A tool that has begun is cancelled neither with its reply nor with its call."""

    def __init__(
        self, history: History, call: Call, emit: events.Emit, listener: ToolListener
    ) -> None:
        self._history, self._call, self._emit, self._listener = history, call, emit, listener
        self._rounds, self._tasks = Tasks(), Tasks()
        self._running: dict[tuple[str, str], _Job] = {}
        self._awaited: Use | None = None
        self._of_reply: list[Use] = []
        self._untold: list[Use] = []
        self._being_told: list[Use] = []

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    @property
    def is_awaited(self) -> bool:
        """Whether the present reply waits for a tool."""
        return self._awaited is not None

    @property
    def has_untold(self) -> bool:
        return bool(self._untold)

    async def run(
        self, calls: list[ToolCall], use: Use, tools: Mapping[str, Tool], is_announced: bool
    ) -> None:
        """Run the calls in order. If the model `is_announced` them, no filler follows at once."""
        self._awaited = use
        self._of_reply.append(use)
        try:
            await asyncio.wait(
                [self._rounds.spawn(self._in_order(calls, use, tools, is_announced))]
            )
        finally:
            if self._awaited is use:
                self._awaited = None

    def take_untold(self) -> list[Use]:
        """Return the results that the answer that is now starting should tell."""
        untold, self._untold = self._untold, []
        self._being_told += untold
        return untold

    def reply_ended(self, has_told: bool) -> None:
        for use in () if has_told else self._being_told:
            _add(self._untold, use)
        self._awaited, self._of_reply, self._being_told = None, [], []

    async def stop(self) -> None:
        """Begin no more tools."""
        await self._rounds.close()

    async def wait(self, timeout_s: float | None) -> None:
        if tasks := [job.task for job in self._running.values() if job.task]:
            await asyncio.wait(tasks, timeout=timeout_s)

    async def _in_order(
        self, calls: list[ToolCall], use: Use, tools: Mapping[str, Tool], is_announced: bool
    ) -> None:
        said = set[str]()
        waiting = list(zip(calls, use[1:], strict=True))
        try:
            while waiting:
                call, result = waiting.pop(0)
                if not (tool := tools.get(call.name)):
                    log.warning("The LLM called an unknown tool, %.80r", call.name)
                    self._history.set_text(result, "Error: there is no such tool.")
                    continue
                filler = tool.options.filler
                if filler and filler not in said and self._awaited is use:
                    said.add(filler)
                    if not (is_announced and call is calls[0]):
                        self._listener.fill(filler)
                await self._run_in_time(tool, call, use, result)
        finally:
            for _, result in waiting:
                self._history.set_text(result, "Not run, because the call ended.")

    async def _run_in_time(self, tool: Tool, call: ToolCall, use: Use, result: Message) -> None:
        # A model that is asked again while a tool runs tends to repeat its call.
        if job := self._running.get(_key_of(call)):
            self._history.set_text(job.result, ASKED_AGAIN)
            job.use, job.result = use, result
        elif len(self._running) >= MAX_RUNNING:
            return self._history.set_text(result, "Error: too many tools are running.")
        else:
            job = self._running[_key_of(call)] = _Job(use, result)
            job.task = self._tasks.spawn(self._run_job(job, tool, call))
        assert job.task
        limit_s = tool.options.timeout_s
        if not (await asyncio.wait([job.task], timeout=limit_s))[0] and job.result is result:
            log.warning("The tool %s has no result after %g s, and runs on", tool.name, limit_s)
            self._history.set_text(result, RUNS_ON)

    async def _run_job(self, job: _Job, tool: Tool, call: ToolCall) -> None:
        self._emit(events.ToolStarted(job, call.name, call.arguments[:MAX_RESULT_CHARS]))
        has_handed_off = False

        async def invoke() -> str:
            nonlocal has_handed_off
            outcome = await tool.invoke(call.arguments, self._call)
            if not isinstance(outcome, Agent):
                return outcome
            if self._call.end_reason:
                return "The call had already ended."
            self._history.set_text(job.result, HANDED_OFF)  # The new agent may answer at once.
            self._listener.hand_off(outcome, tool.name)
            has_handed_off = True
            return HANDED_OFF

        try:
            longest_s = tool.options.timeout_s + MAX_OVERRUN_S
            what, metadata = f"The tool {tool.name}", self._call.metadata
            text = (await run_user_code(what, invoke, metadata, longest_s))[:MAX_RESULT_CHARS]
        except UserCodeError as error:
            # Not the exception's message, which could hold anything and would be read out.
            text = f"Error: the tool failed ({error.cause})." if error.cause else GIVEN_UP
        finally:
            del self._running[_key_of(call)]
        self._history.set_text(job.result, text)
        self._emit(events.ToolEnded(job, text))
        # A reply that waits for any of its tools reads all of their results next.
        if self._awaited is not None and any(use is job.use for use in self._of_reply):
            _add(self._being_told, job.use)
        elif not has_handed_off:
            _add(self._untold, job.use)
            self._listener.on_late_result()


def _key_of(call: ToolCall) -> tuple[str, str]:
    """Return what two calls share if they differ only in the spacing and order of their JSON."""
    with suppress(ValueError, RecursionError):
        return call.name, json.dumps(json.loads(call.arguments or "{}"), sort_keys=True)
    return call.name, call.arguments


def _add(uses: list[Use], use: Use) -> None:
    if not any(one is use for one in uses):
        uses.append(use)
