"""The protocol that a language model implements."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, Protocol, TypedDict

Role = Literal["system", "user", "assistant"]
ToolChoice = str | dict[str, Any]


class Message(TypedDict):
    """A message as in OpenAI's chat API."""

    role: Role | Literal["tool"]
    content: str
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


@dataclass
class ToolCall:
    id: str
    name: str = ""
    arguments: str = ""


class LlmError(Exception):
    """The model gave no answer. The message names the cause and holds no secret."""


class Llm(Protocol):
    """A chat model, shared by all calls."""

    name: str
    calls_tools: bool
    history_chars: int
    """How much of a conversation it should be given."""

    def answer(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: ToolChoice = "auto",
    ) -> AsyncGenerator[str | ToolCall, None]:
        """Yield the answer as it is written, then any tool calls. Closing it stops the model."""
        ...

    async def prepare(self, messages: list[Message]) -> None:
        """Use idle time to get ready for a prompt that starts with `messages`."""
        ...

    def keep_warm(self) -> None:
        """Note that an answer will soon be asked for. This comes for every frame of a turn."""
        ...

    async def close(self) -> None: ...
