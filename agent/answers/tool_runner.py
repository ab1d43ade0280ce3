"""Runs one call's tools, and keeps track of the results that the caller has not been told."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from ...llm.protocol import Message, ToolCall
from ...runtime.tasks import Tasks
from .. import events
from ..api import Agent, Call
from ..history import History, tool_use
from ..models.shared import Models
from ..prepared import PreparedAgent
from ..tools.arguments import ArgumentError, ToolArguments, parse_arguments
from ..tools.tool import GIVEN_UP, MAX_RESULT_CHARS, Tool
from ..user_code import UserCodeError, run_user_code
from .tool_news import HandOff, LateResult, ToolNews

log = logging.getLogger(__name__)

MAX_OVERRUN_S = 120.0  # A tool that is this far past its time limit is given up.
AFTER_CALL_S = 10.0  # The end of a call waits this long for the tools that are running.
MAX_RUNNING = 16
MAX_HAND_OFFS = 4  # With no word from the caller between them.
RUNS_ON = (
    "No result yet. The tool is still running and may well succeed, so do not call it again. "
    "Its result will follow."
)
HANDED_OFF = "The call has been handed over, and is yours now. Go on helping the caller."
ALREADY_HANDED_OFF = "Not handed over, because another tool had already handed the call over."
NOT_RUN = (
    "Not run, because the answer was interrupted before it could begin. "
    "Call it again only if the caller still wants that."
)
NOT_YET = "Not run, because the call before it has no result yet. It may be called again."
CALL_ENDED = "Not run, because the call ended."
CUT_SHORT = " […] (The rest of this result is left out, because it is too long.)"
ASKED_AGAIN = "Still running when it was called again."

Use = list[Message]
"""The message that makes a round of tool calls, and then the message of each one's result."""


class WaitingReply(Protocol):
    """The reply whose answer calls the tools."""

    def write_filler(self, text: str) -> None: ...

    def note_tool_use(self) -> None: ...


@dataclass(eq=False)
class _Job:
    use: Use
    result: Message
    key: tuple[str, str]
    """Two calls share this if they differ only in the spacing and order of their JSON."""
    hand_offs: int
    task: asyncio.Task[None] | None = None


@dataclass(eq=False)
class _Round:
    """The calls that the model has made at once."""

    use: Use
    tools: Mapping[str, Tool]
    waiting: list[tuple[ToolCall, Message]]
    """Each call that has not begun, with the message for its result."""
    hand_offs: int
    """How many the call had had when the model made these calls."""
    fillers: set[str] = field(default_factory=set)


class ToolRunner:
    """A tool begins only while its reply lasts and the caller has said nothing new. Once it has
    begun, it is cancelled neither with its reply nor with its call."""

    def __init__(
        self,
        history: History,
        call: Call,
        hear_caller_out: Callable[[], Awaitable[bool]],
        post: Callable[[ToolNews], None],
        emit: events.Emit,
    ) -> None:
        """`hear_caller_out` waits for the caller's words, and tells whether there are new ones."""
        self._history, self._call, self._post, self._emit = history, call, post, emit
        self.hear_caller_out = hear_caller_out
        self._reply: WaitingReply | None = None
        self._message = Message(role="assistant", content="")
        self._tasks = Tasks()
        self._running: dict[tuple[str, str], _Job] = {}
        self._awaited: _Round | None = None
        self._hand_offs = self._hand_offs_in_a_row = 0
        self._of_reply: list[Use] = []
        self._untold: list[Use] = []
        self._being_told: list[Use] = []
        self._has_begun_any = False  # For the present reply.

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

    @property
    def is_part_of_reply(self) -> bool:
        """Whether a tool has begun for the present reply, or it has a tool's result to tell."""
        return self._has_begun_any or bool(self._being_told or self._untold)

    @property
    def messages_of_reply(self) -> list[Message]:
        return [message for use in self._of_reply for message in use]

    def use_agent(self, agent: PreparedAgent, models: Models) -> None:
        self._agent, self._models = agent, models

    def caller_spoke(self) -> None:
        self._hand_offs_in_a_row = 0

    def reply_started(self, reply: WaitingReply, message: Message) -> None:
        self._reply, self._message, self._has_begun_any = reply, message, False

    def note_client_call(self) -> None:
        self._has_begun_any = True

    async def offered(self) -> Mapping[str, Tool]:
        """Return the agent's tools, once its MCP servers have listed theirs."""
        for server in self._agent.servers:
            await server.wait_for_tools()
        return self._agent.tools

    async def run(
        self, calls: list[ToolCall], tools: Mapping[str, Tool], is_announced: bool
    ) -> Use | None:
        """Run the calls in order. Return their results, or None if another answer tells them.

        If the model `is_announced` them, no filler follows at once.
        """
        self._history.add_before(self._message, use := tool_use(calls))
        waiting = list(zip(calls, use[1:], strict=True))
        self._awaited = this = _Round(use, tools, waiting, self._hand_offs)
        self._of_reply.append(use)
        if is_announced and (first := tools.get(calls[0].name)) and first.options.filler:
            this.fillers.add(first.options.filler)
        may_go_on = await self._run_round(this)
        if self._reply:
            self._reply.note_tool_use()
        return use if may_go_on else None

    def skip(self, calls: list[ToolCall]) -> None:
        """Have the next answer know that these calls were not made."""
        self._history.add_before(self._message, use := tool_use(calls))
        for result in use[1:]:
            self._history.set_text(result, NOT_RUN)
        self._leave_to_next_answer(use)

    def take_untold(self) -> list[Use]:
        """Return the results that the answer that is now starting should tell."""
        untold, self._untold = self._untold, []
        self._being_told += untold
        return untold

    def reply_ended(self, has_told: bool) -> None:
        for use in () if has_told else self._being_told:
            _add(self._untold, use)
        self._end_round()
        self._reply, self._of_reply, self._being_told = None, [], []

    async def wait(self, timeout_s: float | None) -> None:
        if tasks := [job.task for job in self._running.values() if job.task]:
            await asyncio.wait(tasks, timeout=timeout_s)

    def _end_round(self) -> None:
        if this := self._awaited:
            self._skip_rest(this, CALL_ENDED if self._call.end_reason else NOT_RUN)
            self._awaited = None

    def _skip_rest(self, this: _Round, why: str) -> None:
        while this.waiting:
            self._history.set_text(this.waiting.pop()[1], why)

    def _leave_to_next_answer(self, use: Use) -> None:
        """Have the results told by an answer that has the caller's newest words too."""
        self._end_round()
        for one in [*self._being_told, use]:
            _add(self._untold, one)
        self._being_told = []
        self._post(LateResult())

    async def _run_round(self, this: _Round) -> bool:
        try:
            while this.waiting:
                if await self.hear_caller_out():
                    self._leave_to_next_answer(this.use)
                    return False
                await self._run_next(this)
            return this.hand_offs == self._hand_offs
        finally:
            if self._awaited is this:
                self._end_round()

    async def _run_next(self, this: _Round) -> None:
        if not this.waiting:  # The reply has ended meanwhile, and its task does not know yet.
            return
        call, result = this.waiting.pop(0)
        self._has_begun_any = True
        tool = this.tools.get(call.name)
        try:
            arguments = parse_arguments(call.arguments)
        except ArgumentError as error:
            return self._history.set_text(result, _refusal(tool, error))
        if not tool:
            log.warning("The LLM called a tool that it had not been offered")
            return self._history.set_text(result, "Error: there is no such tool.")
        if self._reply and (filler := tool.options.filler) and filler not in this.fillers:
            this.fillers.add(filler)
            self._reply.write_filler(filler)
        # A model that is asked again while a tool runs tends to repeat its call.
        key = call.name, json.dumps(arguments, sort_keys=True)
        if job := self._running.get(key):
            self._history.set_text(job.result, ASKED_AGAIN)
            job.use, job.result = this.use, result
        elif len(self._running) >= MAX_RUNNING:
            return self._history.set_text(result, "Error: too many tools are running.")
        else:
            job = self._running[key] = _Job(this.use, result, key, this.hand_offs)
            self._emit(events.ToolStarted(job, call.name, call.arguments[:MAX_RESULT_CHARS]))
            job.task = self._tasks.spawn(self._run_job(job, tool, arguments))
        assert job.task
        limit_s = tool.options.timeout_s
        if not (await asyncio.wait([job.task], timeout=limit_s))[0] and job.result is result:
            log.warning("The tool %s has no result after %g s, and runs on", tool.name, limit_s)
            self._history.set_text(result, RUNS_ON)
            self._skip_rest(this, NOT_YET)

    async def _invoke(self, job: _Job, tool: Tool, arguments: ToolArguments) -> str:
        try:
            outcome = await tool.invoke(arguments, self._call)
        except ArgumentError as error:
            return _refusal(tool, error)
        if not isinstance(outcome, Agent):
            return outcome
        if self._call.end_reason:
            return "The call had already ended."
        if job.hand_offs != self._hand_offs:
            return ALREADY_HANDED_OFF
        if self._hand_offs_in_a_row == MAX_HAND_OFFS:
            raise ValueError(f"The call has been handed on {MAX_HAND_OFFS} times in a row.")
        agent = self._agent.successor(outcome)
        self._post(HandOff(agent, agent.own_models(self._models), tool.name))
        self._history.set_text(job.result, HANDED_OFF)  # The new agent may answer at once.
        self._hand_offs += 1
        self._hand_offs_in_a_row += 1
        return HANDED_OFF

    async def _run_job(self, job: _Job, tool: Tool, arguments: ToolArguments) -> None:
        try:
            longest_s = tool.options.timeout_s + MAX_OVERRUN_S
            what, invoke = f"The tool {tool.name}", partial(self._invoke, job, tool, arguments)
            text = await run_user_code(what, invoke, self._call.metadata, longest_s)
        except UserCodeError as error:
            # Not the exception's message, which could hold anything and would be read out.
            text = f"Error: the tool failed ({error.cause})." if error.cause else GIVEN_UP
        finally:
            del self._running[job.key]
        if len(text) > MAX_RESULT_CHARS:
            text = text[: MAX_RESULT_CHARS - len(CUT_SHORT)] + CUT_SHORT
        self._history.set_text(job.result, text)
        self._emit(events.ToolEnded(job, text))
        # A reply that waits for any of its tools reads all of their results next.
        if self._awaited is not None and any(use is job.use for use in self._of_reply):
            _add(self._being_told, job.use)
        elif text not in (HANDED_OFF, ALREADY_HANDED_OFF):
            _add(self._untold, job.use)
            self._post(LateResult())


def _refusal(tool: Tool | None, error: ArgumentError) -> str:
    log.warning("The LLM called %s with wrong arguments", tool.name if tool else "a tool")
    return f"Error: wrong arguments: {error}"


def _add(uses: list[Use], use: Use) -> None:
    if not any(one is use for one in uses):
        uses.append(use)
