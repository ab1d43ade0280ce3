"""One answer being written: by the agent's own code, or by the language model with its tools."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from ..llm.protocol import Llm, LlmError, Message, ToolCall
from ..runtime.endpoint import well_formed
from ..runtime.tasks import is_being_cancelled
from .api import Call, Respond
from .config import ResponseConfig
from .history import tool_use
from .tools import Tool

log = logging.getLogger(__name__)

AGENT_TIMEOUT_S = 30.0  # Between two texts. Longer than an LLM's and a tool's own together.
MAX_TOOL_ROUNDS = 4


class AgentError(Exception):
    """The agent's code failed. It has been logged; the message is fit for a caller."""


@dataclass
class AgentTurn:
    """The `Turn` that an agent is given."""

    text: str
    history: list[Message]
    call: Call
    model: Llm | None
    brief: ResponseConfig
    tools: dict[str, Tool]
    keep: Callable[[list[Message]], None]
    """Puts tool calls and their results into the call's history."""
    hand_over: Callable[[ToolCall], None]
    """Has the client run one of its own tools."""
    spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]
    """Runs work that may outlive the answer, but not the call."""
    confirmed: asyncio.Event = field(default_factory=asyncio.Event)
    """Until it is set, this is work done ahead, which may yet be thrown away."""

    async def llm(self, instructions: str | None = None) -> AsyncGenerator[str, None]:
        if not self.model:
            raise LlmError("There is no LLM: the server runs with --llm-model none.")
        brief, choice = self.brief, self.brief.tool_choice
        messages = prompt(
            brief.instructions if instructions is None else instructions, self.history
        )
        schemas = [*(tool.schema for tool in self.tools.values()), *brief.tools]
        clients = {schema["function"]["name"] for schema in brief.tools}
        for _ in range(MAX_TOOL_ROUNDS + 1):
            calls: list[ToolCall] = []
            text = ""
            async with aclosing(self.model.answer(messages, schemas, choice)) as parts:
                async for part in parts:
                    if isinstance(part, ToolCall):
                        calls.append(part)
                    else:
                        text += part
                        yield part
            if not calls:
                if not text.strip() and messages[-1]["role"] != "tool":
                    raise LlmError("The LLM gave an empty answer.")
                return
            if text:
                yield "\n\n"  # Has it spoken while the tools run.
            await self.confirmed.wait()
            if own := [call for call in calls if call.name not in clients]:
                asked, *results = await self._use_tools(own)
                messages, choice = [*messages, {**asked, "content": text}, *results], "auto"
            if len(own) < len(calls):  # The client asks for the rest once it has the results.
                for call in calls:
                    if call.name in clients:
                        self.hand_over(call)
                return
        raise LlmError(f"The LLM was still calling tools after {MAX_TOOL_ROUNDS} rounds.")

    async def by_agent(self, respond: Respond) -> AsyncGenerator[str, None]:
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

    async def _use_tools(self, calls: list[ToolCall]) -> list[Message]:
        """A tool that has begun is left to finish and is remembered, even if the caller
        interrupts: else the model would book the table twice."""
        _, *results = messages = tool_use(calls)
        self.keep(messages)

        async def run() -> None:
            for call, result in zip(calls, results, strict=True):
                if tool := self.tools.get(call.name):
                    result["content"] = await tool.run(call.arguments, self.call)
                else:
                    log.warning("The LLM called an unknown tool, %.80r", call.name)
                    result["content"] = "Error: there is no such tool."

        await asyncio.wait([self.spawn(run())])
        return messages


_END = object()


def prompt(instructions: str, history: list[Message]) -> list[Message]:
    """Many chat templates take only one system message, at the start."""
    if history and history[0]["role"] == "system":
        instructions, history = f"{instructions} {history[0]['content']}", history[1:]
    messages = [Message(role="system", content=instructions)]
    for message in history:
        if message["role"] == "system":
            message = Message(role="user", content=f"(System: {message['content']})")
        if message["role"] == messages[-1]["role"] == "user":
            message = Message(
                role="user", content=f"{messages.pop()['content']} {message['content']}"
            )
        messages.append(message)
    return messages
