"""One request to the language model, made again with less history if the model has no room."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from ...llm.prompt import chars_of, shortened
from ...llm.protocol import ContextFullError, CutOff, Llm, Message, ToolCall, ToolChoice, Usage
from .. import events
from .thoughts import ThoughtFilter


@dataclass
class Request:
    """`texts` makes the request, and fills in the fields from `text` on."""

    model: Llm
    messages: list[Message]
    tools: list[dict[str, Any]]
    choice: ToolChoice
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    was_cut_off: bool = False
    too_many_chars: int = 0
    """The size of the last history that did not fit, if any."""
    _began_at: float = field(default_factory=time.monotonic)
    _first_part_at: float | None = None
    _error: str | None = None

    async def texts(self) -> AsyncGenerator[str, None]:
        """Yield the answer's text as it is written, without the model's thoughts."""
        while True:
            try:
                async with aclosing(self._attempt()) as texts:
                    async for text in texts:
                        self.text += text
                        yield text
                return
            except Exception as error:
                may_fit = isinstance(error, ContextFullError) and not self._first_part_at
                if not (shorter := may_fit and shortened(self.messages)):
                    self._error = type(error).__name__
                    raise
                self.too_many_chars, self.messages = sum(map(chars_of, self.messages[1:])), shorter

    def report(self) -> events.LlmAnswered:
        times = self._began_at, self._first_part_at, time.monotonic()
        return events.LlmAnswered(self.model.name, *times, self.text, self.usage, self._error)

    async def _attempt(self) -> AsyncGenerator[str, None]:
        thoughts = ThoughtFilter()
        async with aclosing(self.model.answer(self.messages, self.tools, self.choice)) as parts:
            async for part in parts:
                self._first_part_at = self._first_part_at or time.monotonic()
                match part:
                    case ToolCall():
                        self.calls.append(part)
                    case Usage():
                        self.usage += part
                    case CutOff():
                        self.was_cut_off = True
                    case _ if text := thoughts.take(part):
                        yield text
        if text := thoughts.finish():
            yield text
