"""Holds a user's own language model to the protocol, as the built-in engines hold themselves."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any

from ..runtime.endpoint import well_formed
from ..runtime.tasks import is_being_cancelled
from .protocol import CutOff, Llm, LlmError, Message, Part, ToolCall, ToolChoice, Usage, new_call_id

STALL_TIMEOUT_S = 15.0


class GuardedLlm(Llm):
    def __init__(self, model: Llm, log_failure: Callable[[str, BaseException], None]) -> None:
        self._model, self._log_failure = model, log_failure
        self.name, self.calls_tools = model.name, model.calls_tools
        self.history_chars = model.history_chars

    async def answer(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: ToolChoice = "auto",
    ) -> AsyncGenerator[Part, None]:
        copies = [message.copy() for message in messages]
        clock = asyncio.get_running_loop().time
        deadline = clock() + STALL_TIMEOUT_S
        try:
            async with aclosing(self._model.answer(copies, tools, tool_choice)) as parts:
                while True:
                    async with asyncio.timeout_at(deadline):
                        await asyncio.sleep(0)  # A model that never awaits must not stop the audio.
                        part = await anext(parts)
                    if part != "":
                        yield _checked(part)
                        deadline = clock() + STALL_TIMEOUT_S
        except StopAsyncIteration:
            return
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if isinstance(error, LlmError) or is_being_cancelled():
                raise
            if clock() >= deadline:
                raise LlmError(f"The LLM wrote nothing for {STALL_TIMEOUT_S:g} s.") from None
            self._log_failure("The LLM", error)
            raise LlmError(f"The LLM failed ({type(error).__name__}).") from error

    async def prepare(self, messages: list[Message]) -> None:
        try:
            await self._model.prepare(messages)
        except Exception as error:
            self._log_failure("Preparing the LLM", error)

    def keep_warm(self) -> None:
        self._model.keep_warm()


def _checked(part: object) -> Part:
    match part:
        case str():
            return well_formed(part)
        case ToolCall(name=str(), arguments=str()):
            return ToolCall(**{**vars(part), "id": part.id or new_call_id()})
        case Usage() | CutOff():
            return part
    raise TypeError("an Llm yields str, Usage, CutOff, or ToolCall with its arguments as JSON text")
