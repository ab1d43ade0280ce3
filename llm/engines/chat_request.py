"""Builds the request for a chat completion, in the form that its endpoint has shown it wants."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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


@dataclass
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

    def body(self) -> dict[str, Any]:
        self._sent = self._build()
        return self._sent

    def adapt(self, refusal: RefusalError) -> bool:
        """Change the request as a refusal suggests. Return whether it is worth sending again."""
        if refusal.status not in _INVALID:
            return False
        if self.tools and "reasoning_effort" in refusal.text:
            self.dialect.tool_fields["reasoning_effort"] = "none"
        if _ASKS_FOR_REASONING.search(refusal.text):
            self.dialect.assistant_fields["reasoning_content"] = ""
        if self._build() != self._sent:
            return True
        if self._has_tool_use and _ABOUT_HISTORY.search(refusal.text):
            self.messages = with_tool_use_as_text(self.messages)
        elif _ABOUT_SYSTEM_ROLE.search(refusal.text):
            self.dialect.has_system_role = False
        return self._build() != self._sent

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
