"""The protocol that a language model implements."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

Role = Literal["system", "user", "assistant"]
ToolChoice = str | dict[str, Any]


class Message(TypedDict):
    """A message as in OpenAI's chat API."""

    role: Role | Literal["tool"]
    content: str
    name: NotRequired[str]
    """Who spoke, in a room."""
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]
    reasoning_content: NotRequired[str]


@dataclass
class ToolCall:
    id: str
    name: str = ""
    arguments: str = ""
    reasoning: str = ""
    """What the model thought before the call. DeepSeek wants it back."""
    extra_content: dict[str, Any] | None = None
    """Gemini's signature of those thoughts, which it wants back."""


def new_call_id() -> str:
    """Return an id of nine letters and digits, which is the only kind that Mistral takes."""
    return secrets.token_hex(5)[:9]


@dataclass(frozen=True)
class Usage:
    """The tokens of a request, as the model counts them."""

    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        )


@dataclass(frozen=True)
class CutOff:
    """The answer has stopped at the model's limit on tokens, and not at its own end."""


Part = str | ToolCall | Usage | CutOff


class LlmError(Exception):
    """The model gave no answer. The message names the cause and holds no secret."""


class ContextFullError(LlmError):
    """The prompt is more than the model can read, so a shorter one may be answered."""


class Llm(ABC):
    """A chat model, which calls may share. Subclass it, and write `answer`."""

    name: str = "custom"
    calls_tools: bool = True
    history_chars: int = 24_000
    """How much of a conversation it should be given."""

    @abstractmethod
    def answer(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: ToolChoice = "auto",
    ) -> AsyncGenerator[Part, None]:
        """Yield text as it is written, then tool calls and usage. Closing it stops the model."""

    async def prepare(self, messages: list[Message]) -> None:  # noqa: B027
        """Use idle time to get ready for a prompt that starts with `messages`."""

    def keep_warm(self) -> None:  # noqa: B027
        """Note that an answer will soon be asked for. This comes for every frame of a turn."""

    async def close(self) -> None:  # noqa: B027
        """Release any connection."""
