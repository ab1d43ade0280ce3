"""The client of any OpenAI-compatible chat endpoint, such as Ollama, llama.cpp or vLLM."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from typing import Any

import aiohttp

from ...runtime.endpoint import Endpoint, well_formed
from ..protocol import LlmError, Message, ToolCall, ToolChoice

# For the first word and between words. Ollama needs some of it to load a model on first use.
STALL_TIMEOUT_S = 15.0
MAX_TOOL_CALLS, MAX_ARGUMENT_CHARS = 16, 20_000


class _Answer:
    """Collects one answer's tool calls from its chunks, and notes when it has finished."""

    def __init__(self) -> None:
        self.finished = False
        self.calls: list[ToolCall] = []
        self._latest: dict[int | None, ToolCall] = {}

    def read(self, event: Any) -> tuple[str, bool]:
        """Return a chunk's text, and whether the model wrote anything, reasoning included."""
        choice = event["choices"][0] if event["choices"] else {}
        delta = choice.get("delta") or {}
        self.finished |= bool(choice.get("finish_reason"))
        for part in delta.get("tool_calls") or ():
            index, function = part.get("index"), part.get("function") or {}
            # Some servers give every call the same index, or none: a new id is a new call.
            call = self._latest.get(index)
            if not call or part.get("id") not in (None, "", call.id):
                call = self._latest[index] = ToolCall(part.get("id") or f"call_{len(self.calls)}")
                self.calls.append(call)
            call.name += function.get("name") or ""
            call.arguments += function.get("arguments") or ""
            if len(self.calls) > MAX_TOOL_CALLS or len(call.arguments) > MAX_ARGUMENT_CHARS:
                raise ValueError
        written = ("content", "reasoning_content", "reasoning", "tool_calls")
        return well_formed(delta.get("content") or ""), any(map(delta.get, written))


class RemoteLlm:
    calls_tools, history_chars = True, 24_000

    def __init__(self, url: str, model: str, api_key: str | None) -> None:
        self._endpoint = Endpoint("LLM", url, "/chat/completions", api_key, LlmError)
        self.name = model

    async def answer(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: ToolChoice = "auto",
    ) -> AsyncGenerator[str | ToolCall, None]:
        body = {"model": self.name, "messages": messages, "stream": True}
        if tools:
            body["tools"] = list(tools)
            body |= {} if tool_choice == "auto" else {"tool_choice": tool_choice}
        clock, answer = asyncio.get_running_loop().time, _Answer()
        with self._endpoint.translating_errors(STALL_TIMEOUT_S):
            deadline = clock() + STALL_TIMEOUT_S
            async with asyncio.timeout_at(deadline):
                response = await self._endpoint.post("text/event-stream", json=body)
            # Leaving early drops the connection, which is how these servers learn to stop.
            async with response:
                while True:
                    async with asyncio.timeout_at(deadline):
                        line = await response.content.readline()
                    await asyncio.sleep(0)  # Lines that are already here would hog the loop.
                    field, _, data = line.decode(errors="replace").strip().partition(":")
                    if data.strip() == "[DONE]" or (answer.finished and not line):
                        break
                    if not line:
                        raise aiohttp.ServerDisconnectedError
                    if field == "data" and data:
                        text, working = self._read(data, answer)
                        if text:
                            yield text
                        if working:  # Keep-alives and empty deltas don't move the deadline.
                            deadline = clock() + STALL_TIMEOUT_S
                await self._endpoint.keep_connection(response)
        for call in answer.calls:
            yield call

    async def prepare(self, messages: list[Message]) -> None:
        """Do nothing, since an endpoint keeps its own cache."""

    def keep_warm(self) -> None:
        self._endpoint.keep_warm()

    async def close(self) -> None:
        await self._endpoint.close()

    def _read(self, data: str, answer: _Answer) -> tuple[str, bool]:
        try:
            if (event := json.loads(data)).get("error"):
                raise self._endpoint.failure("failed:", data)
            return answer.read(event)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._endpoint.failure("sent no chat chunk that can be used:", data) from None
