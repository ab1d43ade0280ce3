"""The client of any OpenAI-compatible chat endpoint, such as Ollama, llama.cpp or vLLM."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import aiohttp

from ...runtime.endpoint import Endpoint, is_http_url
from ...runtime.endpoint_errors import RefusalError
from ..prompt import build_prompt
from ..protocol import ContextFullError, Llm, LlmError, Message, Part, ToolChoice
from .chat_request import ChatRequest, Dialect, is_context_full
from .chat_stream import END_OF_THOUGHT, ChatStream

log = logging.getLogger(__name__)

STALL_TIMEOUT_S = 15.0  # For the first word, and between words.
LOAD_TIMEOUT_S, LOAD_POLL_S = 180.0, 0.5
LOADED_FOR_S = 240.0  # Ollama unloads a model that has been idle for five minutes.
AFTER_FAILURE_S, FIRST_THOUGHT_S = 10.0, 30.0
_EVENTS = "text/event-stream"


@dataclass
class _Habits:
    """What has been learned of a model."""

    dialect: Dialect
    begins_in_thought: bool | None = None


@lru_cache(maxsize=256)
def _habits_of(url: str, fields: str) -> _Habits:
    """Return one object for each model, since a setup function may make a client for each call."""
    return _Habits(Dialect())


class RemoteLlm(Llm):
    """The model at an OpenAI-compatible endpoint, such as `http://127.0.0.1:11434/v1`."""

    def __init__(
        self,
        url: str,
        model: str,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """`options` are further fields for every request. Raises ValueError."""
        if not is_http_url(url):
            raise ValueError("Give a URL such as http://127.0.0.1:11434/v1.")
        self._endpoint = Endpoint("LLM", url, "/chat/completions", api_key, LlmError)
        self.name = model
        self._fields = {"model": model, **(options or {})}
        self._habits = _habits_of(url, repr(self._fields))
        self._loading: asyncio.Task[None] | None = None
        self._load_again_at = 0.0

    async def answer(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: ToolChoice = "auto",
    ) -> AsyncGenerator[Part, None]:
        if self._loading and self._habits.begins_in_thought is None:
            await asyncio.wait([self._loading], timeout=STALL_TIMEOUT_S)
        request = ChatRequest(self._fields, self._habits.dialect, messages, tools, tool_choice)
        attempts = self._endpoint.retrying(partial(self._attempt, request), request.adapt)
        with self._endpoint.translating_errors(STALL_TIMEOUT_S):
            async with aclosing(attempts):
                async for part in attempts:
                    yield part

    async def prepare(self, messages: list[Message]) -> None:
        """Have the endpoint load its model, unless it has been used lately, and wait for that.

        The request outlives its caller, because Ollama stops loading when the client leaves.
        """
        is_loading = self._loading and not self._loading.done()
        if not is_loading and time.monotonic() > self._load_again_at:
            prompt = build_prompt(messages[0]["content"], [])
            request = ChatRequest(self._fields, self._habits.dialect, prompt)
            self._loading = asyncio.create_task(self._load(request))
        if self._loading:
            await asyncio.wait([self._loading])

    def keep_warm(self) -> None:
        self._endpoint.keep_warm()

    async def close(self) -> None:
        if self._loading:
            self._loading.cancel()
        await self._endpoint.close()

    async def _attempt(self, request: ChatRequest) -> AsyncGenerator[Part, None]:
        stream = ChatStream(begins_in_thought=bool(self._habits.begins_in_thought))
        try:
            async with aclosing(self._read(request, stream, STALL_TIMEOUT_S)) as texts:
                async for text in texts:
                    if text:
                        yield text
        except RefusalError as refusal:
            if is_context_full(refusal):
                raise ContextFullError(str(self._endpoint.refused(refusal))) from None
            await self._check_dialect(request, refusal)
            raise
        for part in stream.rest():
            yield part

    async def _check_dialect(self, request: ChatRequest, refusal: RefusalError) -> None:
        """Learn a dialect only from the refusal of a sample, since all calls will share it."""
        habits, sample = self._habits, request.sample()
        is_worth_trying = request.suggested_dialect(refusal) != request.dialect
        while is_worth_trying:
            try:
                await asyncio.wait_for(self._first_text(sample), STALL_TIMEOUT_S)
                break
            except (TimeoutError, aiohttp.ClientError):
                break
            except RefusalError as refused:
                sample.dialect = habits.dialect  # Other calls may have learned meanwhile.
                sample.dialect = habits.dialect = sample.suggested_dialect(refused)
                is_worth_trying = sample.adapt(refused)
        request.dialect = habits.dialect

    async def _first_text(self, request: ChatRequest) -> None:
        """Wait for an answer to begin, and drop it."""
        async with aclosing(self._read(request, ChatStream(), LOAD_TIMEOUT_S)) as texts:
            await anext(texts, None)

    async def _read(
        self, request: ChatRequest, stream: ChatStream, stall_s: float
    ) -> AsyncGenerator[str, None]:
        """Send a request, and yield a text for each chunk in which the model has written."""
        clock = asyncio.get_running_loop().time
        deadline = (began := clock()) + stall_s
        try:
            async with asyncio.timeout_at(deadline):
                response = await self._endpoint.send(_EVENTS, json=(body := request.body()))
        finally:
            if clock() > began + STALL_TIMEOUT_S / 5:
                self._load_again_at = 0  # It may have been loading its model, and given that up.
        self._load_again_at = time.monotonic() + LOADED_FOR_S
        # Leaving early drops the connection, which is how these servers learn to stop.
        async with response:
            while True:
                async with asyncio.timeout_at(deadline):
                    line = await response.content.readline()
                await asyncio.sleep(0)  # Lines that are already here would hog the loop.
                field, _, data = line.decode(errors="replace").strip().partition(":")
                if data.strip() == "[DONE]" or (stream.finished and not line):
                    break
                if not line:
                    raise aiohttp.ServerDisconnectedError
                if field == "data" and data:
                    text, is_working = stream.read(data, body)
                    if is_working:  # Keep-alives and empty deltas don't move the deadline.
                        yield text
                        deadline = clock() + stall_s
            await self._endpoint.keep_connection(response)

    async def _load(self, request: ChatRequest) -> None:
        """Wait until the model answers, and log why if it does not."""
        try:
            with self._endpoint.translating_errors(LOAD_TIMEOUT_S):
                async with asyncio.timeout(LOAD_TIMEOUT_S):
                    while not await self._begins_answer(request):
                        await asyncio.sleep(LOAD_POLL_S)
        except LlmError as error:
            log.warning("%s Until it works, turns will fail.", error)
            self._load_again_at = time.monotonic() + AFTER_FAILURE_S
        else:
            self._load_again_at = time.monotonic() + LOADED_FOR_S

    async def _begins_answer(self, request: ChatRequest) -> bool:
        habits = self._habits
        try:
            if habits.begins_in_thought is not None:
                await self._first_text(request)
            else:  # The sample has to agree, since the instructions may be a client's.
                seems_to = await self._begins_in_thought(request)
                habits.begins_in_thought = seems_to and await self._begins_in_thought(
                    request.sample()
                )
        except RefusalError as refusal:
            await self._check_dialect(request, refusal)
            # Ollama keeps a request waiting while it loads, but llama.cpp turns it away.
            is_loading = refusal.status == 503 and "loading" in refusal.text.lower()
            if is_loading or request.adapt(refusal):
                return False
            raise
        return True

    async def _begins_in_thought(self, request: ChatRequest) -> bool:
        """Tell whether the answer closes a thought that it has not opened, or is too long for any
        answer to it. Both happen where the chat template has opened the thought."""
        async with aclosing(self._read(request, ChatStream(), LOAD_TIMEOUT_S)) as texts:
            answer = await anext(texts, "")  # It is empty if the endpoint sends thoughts apart.
            try:
                async with asyncio.timeout(FIRST_THOUGHT_S):
                    while answer and "think>" not in answer:
                        if (text := await anext(texts, None)) is None:
                            break
                        answer += text
            except TimeoutError:
                return True
        return END_OF_THOUGHT in answer and "<think>" not in answer
