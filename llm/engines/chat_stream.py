"""Reads the chunks of a streamed chat completion."""

import json
from collections.abc import Iterator
from typing import Any

from ...runtime.endpoint import well_formed
from ...runtime.endpoint_errors import RefusalError
from ..protocol import CutOff, Part, ToolCall, Usage, new_call_id

MAX_TOOL_CALLS, MAX_ARGUMENT_CHARS, MAX_REASONING_CHARS = 16, 20_000, 50_000
END_OF_THOUGHT = "</think>"
_FAILED = "error", "content_filter", "aborted", "insufficient_system_resource"
_AT_LIMIT = "length", "model_length"  # The second is Mistral's.
_WRITTEN = "content", "reasoning_content", "reasoning", "tool_calls"


class ChatStream:
    """Collects one answer's tool calls and usage, and notes when it has finished."""

    def __init__(self, begins_in_thought: bool = False) -> None:
        self._thought = "" if begins_in_thought else None  # The text so far, until that ends.
        self.finished = self._is_cut_off = False
        self._calls: list[ToolCall] = []
        self._latest: dict[int | None, ToolCall] = {}
        self._reasoning = ""
        self._usage: Usage | None = None

    def read(self, data: str, request: object) -> tuple[str, bool]:
        """Return a chunk's text, and whether the model wrote anything, reasoning included.

        Raises RefusalError if the chunk reports a failure or can't be used.
        """
        try:
            if error := (event := json.loads(data)).get("error"):
                code = error.get("code") if isinstance(error, dict) else None
                refusal = RefusalError("failed:", code if isinstance(code, int) else 500, data)
                refusal.request = request
                raise refusal
            return self._read(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise RefusalError("sent no chat chunk that can be used.", 200, "") from None

    def rest(self) -> Iterator[Part]:
        """Yield what follows the text."""
        if self._is_cut_off:
            yield CutOff()
        elif self._thought and not self._calls:  # This once, the model has answered at once.
            yield self._thought
        # Only the first of parallel calls is signed, but a client's calls are sent back one by one.
        for call in self._calls:
            call.reasoning = self._reasoning
            call.extra_content = call.extra_content or self._calls[0].extra_content
            yield call
        if self._usage:
            yield self._usage

    def _read(self, event: Any) -> tuple[str, bool]:
        choice = (event.get("choices") or [{}])[0]
        delta, reason = choice.get("delta") or {}, choice.get("finish_reason")
        if reason in _FAILED:
            raise RefusalError(f"cut its answer off ({reason}).", 200, "")
        self.finished |= bool(reason)
        self._is_cut_off |= reason in _AT_LIMIT
        if usage := event.get("usage"):
            counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
            self._usage = Usage(*(int(count or 0) for count in counts))
        if len(self._reasoning) < MAX_REASONING_CHARS:
            self._reasoning += delta.get("reasoning_content") or ""
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        text = delta.get("content") or ""
        if isinstance(text, list):  # Mistral's reasoning models send their thoughts as parts.
            text = "".join(part["text"] for part in text if part["type"] == "text")
        return self._after_thought(well_formed(text)), any(map(delta.get, _WRITTEN))

    def _after_thought(self, text: str) -> str:
        if self._thought is None:
            return text
        thought, has_ended, text = (self._thought + text).partition(END_OF_THOUGHT)
        self._thought = None if has_ended else thought[-MAX_REASONING_CHARS:]
        return text.lstrip()

    def _add_to_call(self, part: Any) -> None:
        index, function = part.get("index"), part.get("function") or {}
        # Some servers give every call the same index, or none: a new id is a new call.
        call = self._latest.get(index)
        if not call or part.get("id") not in (None, "", call.id):
            call = self._latest[index] = ToolCall(part.get("id") or new_call_id())
            if any(other.id == call.id for other in self._calls):
                call.id = new_call_id()
            self._calls.append(call)
        call.name += function.get("name") or ""
        call.arguments += function.get("arguments") or ""
        call.extra_content = part.get("extra_content") or call.extra_content
        if len(self._calls) > MAX_TOOL_CALLS or len(call.arguments) > MAX_ARGUMENT_CHARS:
            raise ValueError
