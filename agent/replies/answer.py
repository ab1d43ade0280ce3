"""Writes one answer, with the agent's own code or with the language model and its tools."""

import asyncio
import itertools
import re
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from ...llm.prompt import build_prompt
from ...llm.protocol import Llm, LlmError, Message, ToolCall, ToolChoice, Usage
from ...runtime.endpoint import well_formed
from ...runtime.tasks import is_being_cancelled
from .. import events
from ..api import Call, Respond
from ..call.user_code import UserCodeError, log_failure
from ..config import ResponseConfig

AGENT_TIMEOUT_S = 30.0  # Between two texts, not counting tools. Longer than an LLM's own.
MAX_TOOL_ROUNDS = 4
_END = object()

RESPONDING = ContextVar["Answer | None"]("responding", default=None)
"""The answer whose `respond` is running, or has started, the present code."""


class AnswerHost(Protocol):
    """The session, as an answer sees it."""

    @property
    def llm(self) -> Llm | None: ...

    @property
    def call_goes_on(self) -> bool:
        """Whether the call has speech or a hang-up waiting, as a tool may have asked for."""
        ...

    async def tool_schemas(self) -> list[dict[str, Any]]: ...

    async def run_tools(self, calls: list[ToolCall], is_announced: bool) -> list[Message] | None:
        """Return the calls and their results as messages, or None after a hand-off."""
        ...


@dataclass
class AgentTurn:
    """The public `Turn` that an agent gets."""

    text: str
    speaker: str | None
    history: list[Message]
    call: Call
    _answer: "Answer"

    def llm(self, instructions: str | None = None) -> AsyncGenerator[str, None]:
        return self._answer.by_llm(self.history, instructions)


@dataclass
class Answer:
    host: AnswerHost
    config: ResponseConfig
    emit: events.Emit
    usage: Usage = field(default_factory=Usage)
    confirmed: asyncio.Event = field(default_factory=asyncio.Event)
    """Until it is set, this is work done ahead, which may yet be thrown away."""
    held: list[Callable[[], None]] = field(default_factory=list)
    """What `respond` has asked of the call meanwhile."""
    _timeout: asyncio.Timeout | None = None  # While `respond` is awaited.

    def confirm(self) -> None:
        self.confirmed.set()
        for act in self.held:
            asyncio.get_running_loop().call_soon(act)
        self.held.clear()

    async def by_llm(
        self, history: list[Message], instructions: str | None = None
    ) -> AsyncGenerator[str, None]:
        if not (model := self.host.llm):
            raise LlmError("There is no LLM: the server runs with --llm-model none.")
        config, choice = self.config, self.config.tool_choice
        instructions = config.instructions if instructions is None else instructions
        messages = build_prompt(instructions, history)
        schemas = await self.host.tool_schemas()
        taken = set(map(_name_of, schemas))
        schemas += (schema for schema in config.tools if _name_of(schema) not in taken)
        client_tools = set(map(_name_of, config.tools)) - taken
        # A model that spoke as it called a tool may have nothing to add to the result.
        this_turn = itertools.takewhile(lambda one: one["role"] != "user", reversed(messages))
        has_spoken = any(one["content"] for one in this_turn if one["role"] == "assistant")
        for _ in range(MAX_TOOL_ROUNDS + 1):
            calls: list[ToolCall] = []
            text = ""
            async with aclosing(self._ask(model, messages, schemas, choice)) as parts:
                async for part in parts:
                    if isinstance(part, ToolCall):
                        calls.append(part)
                    else:
                        text += part
                        yield part
            has_spoken |= bool(text.strip())
            if not calls:
                if not (has_spoken or (messages[-1]["role"] == "tool" and self.host.call_goes_on)):
                    raise LlmError("The LLM gave an empty answer.")
                return
            if text:
                yield "\n\n"  # This ends the sentence, so that it is spoken while the tools run.
            await self.confirmed.wait()
            if own := [call for call in calls if call.name not in client_tools]:
                if not (use := await self._run_tools(own, is_announced=bool(text.strip()))):
                    return
                messages, choice = [*messages, {**use[0], "content": text}, *use[1:]], "auto"
            if len(own) < len(calls):  # The client asks for the rest once it has the results.
                for call in calls:
                    if call.name in client_tools:
                        self.emit(events.ClientToolCalled(call))
                return
        raise LlmError(f"The LLM was still calling tools after {MAX_TOOL_ROUNDS} rounds.")

    async def by_agent(self, respond: Respond, turns: list[AgentTurn]) -> AsyncGenerator[str, None]:
        """Yield the text of `respond` for each speaker's turn. Raises UserCodeError."""
        RESPONDING.set(self)
        last, timeout = "", asyncio.timeout(None)
        try:
            for turn in turns:
                gap = " " if last[-1:].strip() else ""
                async with aclosing(respond(turn)) as texts:  # pyright: ignore[reportArgumentType]
                    while True:
                        async with asyncio.timeout(AGENT_TIMEOUT_S) as timeout:
                            self._timeout = timeout
                            text = await anext(texts, _END)
                        self._timeout = None
                        if text is _END:
                            break
                        if not isinstance(text, str):
                            raise TypeError(f"an agent yields str, not {type(text).__name__}")
                        # Whole sentences, yielded one by one, need the space that tokens bring.
                        if re.search(r"[a-z][.!?]$", last) and text[:1].isupper():
                            gap = " "
                        yield gap + well_formed(last := text)
                        gap = ""
                        await asyncio.sleep(0)  # An agent that never awaits must not stop audio.
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if isinstance(error, LlmError) or is_being_cancelled():
                raise
            log_failure("The agent", error, turns[0].call.metadata)
            if timeout.expired():
                raise UserCodeError(f"The agent said nothing for {AGENT_TIMEOUT_S:g} s.") from error
            raise UserCodeError(f"The agent failed ({type(error).__name__}).") from error
        finally:
            self._timeout = None

    async def _ask(
        self, model: Llm, messages: list[Message], schemas: list[dict[str, Any]], choice: ToolChoice
    ) -> AsyncGenerator[str | ToolCall, None]:
        """Make one request, and report it unless its answer is thrown away unseen."""
        began_at, first_at, text, usage, error = time.monotonic(), None, "", Usage(), None
        try:
            async with aclosing(model.answer(messages, schemas, choice)) as parts:
                async for part in parts:
                    first_at = first_at or time.monotonic()
                    if isinstance(part, Usage):
                        usage, self.usage = usage + part, self.usage + part
                    else:
                        text += part if isinstance(part, str) else ""
                        yield part
        except Exception as raised:
            error = type(raised).__name__
            raise
        finally:
            times = began_at, first_at, time.monotonic()
            report = partial(self.emit, events.LlmAnswered(model.name, *times, text, usage, error))
            if self.confirmed.is_set():
                report()
            else:
                self.held.append(report)

    async def _run_tools(self, calls: list[ToolCall], is_announced: bool) -> list[Message] | None:
        """Stop the agent's clock meanwhile, since each tool has a time limit of its own."""
        self._set_deadline(None)
        use = await self.host.run_tools(calls, is_announced)
        self._set_deadline(asyncio.get_running_loop().time() + AGENT_TIMEOUT_S)
        return use

    def _set_deadline(self, when: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(when)


def _name_of(schema: dict[str, Any]) -> str:
    return schema["function"]["name"]
