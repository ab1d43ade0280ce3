"""Writes one answer, with the agent's own code or with the language model and its tools."""

import asyncio
import itertools
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ...llm.prompt import build_prompt
from ...llm.protocol import Llm, LlmError, Message, ToolCall, Usage
from ...runtime.endpoint import well_formed
from ...runtime.tasks import is_being_cancelled
from .. import events
from ..api import Call, Respond
from ..config import ResponseConfig

log = logging.getLogger(__name__)

AGENT_TIMEOUT_S = 30.0  # Between two texts. Longer than an LLM's and a tool's own together.
MAX_TOOL_ROUNDS = 4
_END = object()

RESPONDING = ContextVar["AgentTurn | None"]("responding", default=None)
"""The turn whose `respond` is running, or has started, the present code."""


class AgentError(Exception):
    """The agent's code failed. It has been logged; the message is fit for a caller."""


@dataclass
class AgentTurn:
    """The public `Turn` that an agent gets."""

    text: str
    history: list[Message]
    call: Call
    config: ResponseConfig
    model: Llm | None
    tool_schemas: list[dict[str, Any]]
    run_tools: Callable[[list[ToolCall]], Awaitable[list[Message]]]
    emit: events.Emit
    call_goes_on: Callable[[], bool]
    """Tells whether the call has speech or a hang-up waiting, as a tool may have asked for."""
    usage: Usage = field(default_factory=Usage)
    confirmed: asyncio.Event = field(default_factory=asyncio.Event)
    """Until it is set, this is work done ahead, which may yet be thrown away."""
    held: list[Callable[[], None]] = field(default_factory=list)
    """What `respond` has asked of the call meanwhile."""

    def confirm(self) -> None:
        self.confirmed.set()
        for act in self.held:
            asyncio.get_running_loop().call_soon(act)
        self.held.clear()

    async def llm(self, instructions: str | None = None) -> AsyncGenerator[str, None]:
        if not self.model:
            raise LlmError("There is no LLM: the server runs with --llm-model none.")
        config, choice = self.config, self.config.tool_choice
        instructions = config.instructions if instructions is None else instructions
        messages = build_prompt(instructions, self.history)
        schemas = [*self.tool_schemas, *config.tools]
        client_tools = {schema["function"]["name"] for schema in config.tools}
        # A model that spoke as it called a tool may have nothing to add to the result.
        this_turn = itertools.takewhile(lambda one: one["role"] != "user", reversed(messages))
        has_spoken = any(one["content"] for one in this_turn if one["role"] == "assistant")
        for _ in range(MAX_TOOL_ROUNDS + 1):
            calls: list[ToolCall] = []
            text = ""
            async with aclosing(self.model.answer(messages, schemas, choice)) as parts:
                async for part in parts:
                    if isinstance(part, ToolCall):
                        calls.append(part)
                    elif isinstance(part, Usage):
                        self.usage += part
                    else:
                        text += part
                        yield part
            has_spoken |= bool(text.strip())
            if not calls:
                if not (has_spoken or (messages[-1]["role"] == "tool" and self.call_goes_on())):
                    raise LlmError("The LLM gave an empty answer.")
                return
            if text:
                yield "\n\n"  # This ends the sentence, so that it is spoken while the tools run.
            await self.confirmed.wait()
            if own := [call for call in calls if call.name not in client_tools]:
                asked, *results = await self.run_tools(own)
                messages, choice = [*messages, {**asked, "content": text}, *results], "auto"
            if len(own) < len(calls):  # The client asks for the rest once it has the results.
                for call in calls:
                    if call.name in client_tools:
                        self.emit(events.ClientToolCalled(call))
                return
        raise LlmError(f"The LLM was still calling tools after {MAX_TOOL_ROUNDS} rounds.")

    async def by_agent(self, respond: Respond) -> AsyncGenerator[str, None]:
        """Yield the text of the agent's own `respond`. Raises AgentError if that fails."""
        RESPONDING.set(self)
        last, timeout = "", asyncio.timeout(None)
        try:
            async with aclosing(respond(self)) as texts:  # pyright: ignore[reportArgumentType]
                while True:
                    async with asyncio.timeout(AGENT_TIMEOUT_S) as timeout:
                        text = await anext(texts, _END)
                    if text is _END:
                        return
                    if not isinstance(text, str):
                        raise TypeError(f"an agent yields str, not {type(text).__name__}")
                    # Whole sentences, yielded one by one, need the space that tokens bring along.
                    new_sentence = re.search(r"[a-z][.!?]$", last) and text[:1].isupper()
                    yield (" " if new_sentence else "") + well_formed(last := text)
                    await asyncio.sleep(0)  # An agent that never awaits must not stop the audio.
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if isinstance(error, LlmError) or is_being_cancelled():
                raise
            log.exception("The agent failed")
            if timeout.expired():
                raise AgentError(f"The agent said nothing for {AGENT_TIMEOUT_S:g} s.") from error
            raise AgentError(f"The agent failed ({type(error).__name__}).") from error
