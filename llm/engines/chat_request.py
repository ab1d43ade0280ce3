"""Builds the request for a chat completion, in the form that its endpoint has shown it wants."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...runtime.endpoint_errors import RefusalError
from ..prompt import with_tool_use_as_text
from ..protocol import Message, ToolChoice

OWN_FIELDS = "model", "messages", "stream", "tools"
_INVALID = 400, 422, 500  # llama.cpp reports a template's objection as a fault of its own.
_ASKS_FOR_REASONING = re.compile(
    r"(?i)missing.{0,9}reasoning_content|reasoning_content.*passed back"
)
_ABOUT_SYSTEM_ROLE = re.compile(r"(?i)system role|must alternate")
_ABOUT_HISTORY = re.compile(r"(?i)tool|function|role|template|signature|reasoning")
_ABOUT_LENGTH = re.compile(
    r"(?i)context[ _](?:length|size|window)|maximum (?:prompt|model) length|too many tokens"
    r"|(?:prompt|input) is too long|token count.{0,30}exceeds|reduce the length"
    r"|too large for model|`inputs` (?:tokens|must have less)"
)
# A conversation that no caller has had a part in, with all that a dialect changes.
_CLOCK = {"name": "clock", "description": "", "parameters": {"type": "object", "properties": {}}}
_CALL = {"id": "clock0001", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
_SAMPLE = [
    Message(role="system", content="Answer in one word."),
    Message(role="user", content="Hello."),
    Message(role="assistant", content="Hello."),
    Message(role="user", content="What time is it?"),
    Message(role="assistant", content="", tool_calls=[_CALL]),
    Message(role="tool", content="Noon.", tool_call_id="clock0001"),
]


@dataclass(frozen=True)
class Dialect:
    """What one endpoint's refusals have shown. Other endpoints would refuse these very fields."""

    tool_fields: dict[str, Any] = field(default_factory=dict)
    """Recent OpenAI models take tools only with `reasoning_effort: "none"`."""
    assistant_fields: dict[str, Any] = field(default_factory=dict)
    """DeepSeek wants `reasoning_content` in every assistant's message, even if it is empty."""
    has_system_role: bool = True
    """Gemma 2 and the first Mistral models take instructions only in the user's message."""


@dataclass
class ChatRequest:
    fields: Mapping[str, Any]
    dialect: Dialect
    messages: list[Message]
    tools: Sequence[dict[str, Any]] = ()
    tool_choice: ToolChoice = "auto"

    def __post_init__(self) -> None:
        self._sent: dict[str, Any] = {}
        if not self.tools and self._has_tool_use:  # Several APIs refuse calls of unknown tools.
            self.messages = with_tool_use_as_text(self.messages)

    def sample(self) -> "ChatRequest":
        """Return a request like this one with nothing in it that its refusal could be quoting."""
        tools = [{"type": "function", "function": _CLOCK}] if self.tools else []
        return ChatRequest(self.fields, self.dialect, _SAMPLE, tools)

    def body(self) -> dict[str, Any]:
        self._sent = self._build()
        return self._sent

    def adapt(self, refusal: RefusalError) -> bool:
        """Change this request as a refusal suggests. Return whether it is worth sending again."""
        if self._build() == self._sent and self._is_about_history(refusal):
            self.messages = with_tool_use_as_text(self.messages)
        return self._build() != self._sent

    def suggested_dialect(self, refusal: RefusalError) -> Dialect:
        """Return the dialect that the refusal seems to ask for, though it may only be quoting."""
        dialect, text = self.dialect, refusal.text if refusal.status in _INVALID else ""
        if self.tools and "reasoning_effort" in text:
            dialect = replace(dialect, tool_fields={"reasoning_effort": "none"})
        if _ASKS_FOR_REASONING.search(text):
            dialect = replace(dialect, assistant_fields={"reasoning_content": ""})
        if _ABOUT_SYSTEM_ROLE.search(text) and not self._is_about_history(refusal):
            dialect = replace(dialect, has_system_role=False)
        return dialect

    def _is_about_history(self, refusal: RefusalError) -> bool:
        is_named = _ABOUT_HISTORY.search(refusal.text) and not is_context_full(refusal)
        return refusal.status in _INVALID and self._has_tool_use and bool(is_named)

    @property
    def _has_tool_use(self) -> bool:
        return any(message["role"] == "tool" for message in self.messages)

    def _build(self) -> dict[str, Any]:
        first, *rest = messages = self.messages
        if first["role"] == "system" and not first["content"].strip():
            messages = rest
        elif first["role"] == "system" and not self.dialect.has_system_role:
            joined = f"{first['content']}\n\n{rest[0]['content']}"
            messages = [Message(role="user", content=joined), *rest[1:]]
        added = self.dialect.assistant_fields
        sent = [added | {**one} if one["role"] == "assistant" else one for one in messages]
        body = {**self.fields, "messages": sent, "stream": True}
        if self.tools:
            body = self.dialect.tool_fields | body | {"tools": list(self.tools)}
            body |= {} if self.tool_choice == "auto" else {"tool_choice": self.tool_choice}
        return body


def is_context_full(refusal: RefusalError) -> bool:
    is_named = refusal.status in _INVALID and _ABOUT_LENGTH.search(refusal.text)
    return refusal.status == 413 or bool(is_named)


def parse_options(options: Sequence[str]) -> dict[str, Any]:
    """Turn each `NAME=VALUE` of `--llm-option` into a field. Raises ValueError."""
    fields: dict[str, Any] = {}
    for option in options:
        name, has_value, text = (part.strip() for part in option.partition("="))
        if not (has_value and name.isidentifier()):
            raise ValueError("--llm-option is NAME=VALUE, as in reasoning_effort=none.")
        if name in OWN_FIELDS:
            raise ValueError(f"--llm-option can't set {name}, which Voxline fills in.")
        try:
            fields[name] = json.loads(text)
        except ValueError as error:
            if text.startswith(("{", "[")):
                raise ValueError(f"--llm-option {name} is not JSON: {error}. Quote it.") from None
            fields[name] = text
    return fields
