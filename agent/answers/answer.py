"""Writes one answer, with the agent's own code or with the language model and its tools."""

import asyncio
import itertools
import re
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...llm.prompt import build_prompt
from ...llm.protocol import Llm, LlmError, Message, Usage
from ...runtime.endpoint import well_formed
from ...runtime.tasks import is_being_cancelled
from .. import events
from ..api import Call, Respond
from ..call.provisional import RESPONDING, Provisional
from ..config import ResponseConfig
from ..history import History
from ..tools.arguments import are_well_formed
from ..tools.tool import Tool
from ..user_code import UserCodeError, log_failure
from .request import Request
from .thoughts import ThoughtFilter
from .tool_runner import ToolRunner

AGENT_TIMEOUT_S = 30.0  # Between two texts, not counting tools. Longer than an LLM's own.
MAX_TOOL_ROUNDS = 4
_END = object()
_ALL_THOUGHT = "The LLM reached its limit on tokens before it had said anything."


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
    config: ResponseConfig
    llm: Llm | None
    tools: ToolRunner
    history: History
    call_goes_on: Callable[[], bool]
    """Tells whether the call has speech or a hang-up waiting, as a tool may have asked for."""
    emit: events.Emit
    usage: Usage = field(default_factory=Usage)
    was_cut_off: bool = False
    is_put_off: bool = False
    provisional: Provisional = field(default_factory=Provisional)
    _timeout: asyncio.Timeout | None = None  # While `respond` is awaited.

    async def by_llm(
        self, history: list[Message], instructions: str | None = None
    ) -> AsyncGenerator[str, None]:
        if not (model := self.llm):
            raise LlmError("There is no LLM: the server runs with --llm-model none.")
        config, choice = self.config, self.config.tool_choice
        instructions = config.instructions if instructions is None else instructions
        messages = build_prompt(instructions, history)
        # A model that spoke as it called a tool may have nothing to add to the result.
        this_turn = itertools.takewhile(lambda one: one["role"] != "user", reversed(messages))
        has_spoken = any(one["content"] for one in this_turn if one["role"] == "assistant")
        for rounds_left in reversed(range(MAX_TOOL_ROUNDS + 1)):
            # The last request has no tools, so that the caller hears what has been done.
            own = await self.tools.offered() if rounds_left else {}
            clients = [one for one in config.tools if rounds_left and _name_of(one) not in own]
            request = Request(
                model, messages, [*(t.schema for t in own.values()), *clients], choice
            )
            async with aclosing(self._ask(request)) as texts:
                async for text in texts:
                    yield text
            has_spoken |= (is_announced := bool(request.text.strip()))
            if request.calls and (self.was_cut_off or not rounds_left):
                limit = "its limit on tokens" if rounds_left else f"{MAX_TOOL_ROUNDS} rounds"
                raise LlmError(
                    f"The LLM was still calling tools after {limit}, so they did not run."
                )
            if not request.calls:
                if not (has_spoken or (messages[-1]["role"] == "tool" and self.call_goes_on())):
                    raise LlmError(
                        _ALL_THOUGHT if self.was_cut_off else "The LLM gave an empty answer."
                    )
                return
            if request.text:
                yield "\n\n"  # This ends the sentence, so that it is spoken while the tools run.
            if not (use := await self._call_tools(request, own, is_announced)):
                return
            messages = [*request.messages, {**use[0], "content": request.text}, *use[1:]]
            choice = "none" if choice == "none" else "auto"

    def put_off(self) -> AsyncGenerator[str, None]:
        """Return no text, since a later answer will take this one's place."""

        async def nothing() -> AsyncGenerator[str, None]:
            yield ""

        self.is_put_off = True
        return nothing()

    async def by_agent(self, respond: Respond, turns: list[AgentTurn]) -> AsyncGenerator[str, None]:
        """Yield the text of `respond` for each speaker's turn. Raises UserCodeError."""
        RESPONDING.set(self.provisional)
        last, timeout, thoughts = "", asyncio.timeout(None), ThoughtFilter()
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
                        yield thoughts.take(gap + well_formed(last := text))
                        gap = ""
                        await asyncio.sleep(0)  # An agent that never awaits must not stop audio.
            yield thoughts.finish()
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if isinstance(error, LlmError) or is_being_cancelled():
                raise
            log_failure("The agent", error, turns[0].call.metadata)
            if timeout.expired():
                raise UserCodeError(f"The agent said nothing for {AGENT_TIMEOUT_S:g} s.") from error
            raise UserCodeError(f"The agent failed ({type(error).__name__}).") from error
        finally:
            self._timeout = None

    async def _ask(self, request: Request) -> AsyncGenerator[str, None]:
        """Make one request, and report it unless its answer is thrown away unseen."""
        try:
            async with aclosing(request.texts()) as texts:
                async for text in texts:
                    yield text
        finally:
            self.usage, self.was_cut_off = self.usage + request.usage, request.was_cut_off
            self.provisional.once_confirmed(partial(self.emit, request.report()))
        if request.too_many_chars:  # The model has no room for a history that long.
            self.history.max_chars = min(self.history.max_chars, request.too_many_chars * 3 // 4)

    async def _call_tools(
        self, request: Request, own: Mapping[str, Tool], is_announced: bool
    ) -> list[Message] | None:
        """Run the server's tools, and pass on the client's. Return the results, if it has all."""
        await self.provisional.confirmed.wait()
        allowed = set(map(_name_of, request.tools if request.choice != "none" else ()))
        # A call that can't be made is the server's to refuse, whoever has the tool.
        clients = [
            call
            for call in request.calls
            if call.name in allowed - own.keys() and are_well_formed(call.arguments)
        ]
        calls, use = [call for call in request.calls if call not in clients], None
        self._set_deadline(None)  # The agent's clock stops, since each tool has a limit of its own.
        if calls:
            use = await self.tools.run(calls, own if allowed else {}, is_announced)
        if clients and ((calls and not use) or await self.tools.hear_caller_out()):
            self.tools.skip(clients)
            use, clients = None, []
        self._set_deadline(asyncio.get_running_loop().time() + AGENT_TIMEOUT_S)
        for call in clients:  # The client asks for the rest once it has the results.
            self.tools.note_client_call()
            self.emit(events.ClientToolCalled(call))
        return None if clients else use

    def _set_deadline(self, when: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(when)


def _name_of(schema: dict[str, Any]) -> str:
    return schema["function"]["name"]
