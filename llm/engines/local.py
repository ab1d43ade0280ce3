"""Runs a small chat model on this machine, one token at a time."""

import asyncio
import json
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from onnxruntime import InferenceSession, OrtValue
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from ...runtime.hardware import load_at_low_priority, most_threads
from ...runtime.models.convert import converted
from ...runtime.models.files import ModelError, locate, reading
from ...runtime.models.sessions import open_session
from ...runtime.scheduler import Scheduler
from ..prompt import shortened
from ..protocol import CutOff, Llm, LlmError, Message, ToolChoice

DEFAULT_LLM = "HuggingFaceTB/SmolLM2-360M-Instruct"
CONTEXT_TOKENS = 1024
# A small model rambles: past the first limit it stops at a sentence's end, at the second anywhere.
ENOUGH_TOKENS, MAX_TOKENS = 60, 160
PROMPT_STEP = 32  # Tokens per job. It bounds how long cancelled work keeps running.
IDLE_STEP = 16  # Prefilling uses smaller jobs, since urgent work may come at any time.
CACHES = 3  # One per concurrent answer. A full cache of the default model takes 84 MB.
SPOKEN_TOKEN_S = 0.2  # About how long a token takes to say, hence when the next one is due.
FIRST_TOKENS = 6  # The voice waits for about this many.


class _KvCache:
    """The keys and values of `tokens`, updated in place. A prompt reuses their shared prefix."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._binding = session.io_binding()
        self._buffers: list[np.ndarray] = []
        self.tokens: list[int] = []
        for spec in session.get_inputs()[3:]:
            _, heads, _, head_size = spec.shape
            self._buffers.append(np.zeros((1, heads, CONTEXT_TOKENS, head_size), np.float32))
            shared = OrtValue.ortvalue_from_numpy(self._buffers[-1])
            self._binding.bind_ortvalue_input(spec.name, shared)
            self._binding.bind_ortvalue_output(f"new_{spec.name}", shared)
        self._binding.bind_output("logits")

    def shared_with(self, tokens: list[int]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((i for i, (a, b) in pairs if a != b), min(len(self.tokens), len(tokens)))

    def advance(self, tokens: list[int], step: int = PROMPT_STEP) -> int | None:
        """Process the next `step` of `tokens`. Once all are processed, return the next token."""
        start = min(self.shared_with(tokens), len(tokens) - 1)
        end = min(start + step, len(tokens))
        self.tokens = tokens[:start]
        self._binding.bind_cpu_input("tokens", np.array([tokens[start:end]], np.int64))
        self._binding.bind_cpu_input("last_position", np.array([end - 1], np.int32))
        self._binding.bind_cpu_input("length", np.array(end, np.int32))
        self._session.run_with_iobinding(self._binding)
        self.tokens = tokens[:end]
        return int(self._binding.get_outputs()[-1].numpy().argmax()) if end == len(tokens) else None


class LocalLlm(Llm):
    """The built-in model. Constructing it loads it and prefills its caches with `instructions`."""

    calls_tools = False
    history_chars = 2600

    def __init__(self, model: str, scheduler: Scheduler, instructions: str) -> None:
        files = ["config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors"]
        source = locate(model, files)
        folder = converted(f"{__package__}.llama_convert", source / files[-1], model, files[:1])
        self.name = Path(model).name
        self._scheduler = scheduler
        with reading(source):
            self._tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
            settings = json.loads((source / "tokenizer_config.json").read_bytes())
        self._special = self._tokenizer.get_added_tokens_decoder()
        template = settings.get("chat_template")
        if not isinstance(template, str):
            raise ModelError(f"{model} has no chat template: choose an instruction-tuned model.")
        marks = {key: settings.get(key) or "" for key in ("bos_token", "eos_token")}
        jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = jinja.from_string(template, globals=marks)

        # Threads that spin would take a core from Whisper, and save a lone answer no time.
        load = partial(open_session, folder / "model.onnx", most_threads(), spins=False)
        session = load_at_low_priority(load)
        self._free = [_KvCache(session) for _ in range(CACHES)]
        self._slots = asyncio.Semaphore(CACHES)
        prompt = self._encode([{"role": "system", "content": instructions}])
        for cache in self._free:
            while cache.advance(prompt) is None:
                pass

    async def answer(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: ToolChoice = "auto",
    ) -> AsyncGenerator[str | CutOff, None]:
        tokens = self._fit(messages)
        decoder = DecodeStream(skip_special_tokens=True)
        async with self._cache_for(tokens) as cache:
            began, written = time.monotonic(), 0
            while written < MAX_TOKENS:
                due = began + max(0, written - FIRST_TOKENS) * SPOKEN_TOKEN_S
                if self._slots.locked():  # The next answer will need this one's cache.
                    due = min(due, time.monotonic() + SPOKEN_TOKEN_S)
                token = await self._scheduler.run(partial(cache.advance, tokens), due)
                if token is None:
                    continue
                if token in self._special:
                    return
                tokens, written = [*tokens, token], written + 1
                if text := decoder.step(self._tokenizer, token):
                    yield text
                    if written >= ENOUGH_TOKENS and self._ends_sentence(tokens):
                        return
        yield CutOff()

    @asynccontextmanager
    async def _cache_for(self, tokens: list[int]) -> AsyncIterator[_KvCache]:
        """Hold the cache that shares most with `tokens`, or on a tie the one free longest."""
        with self._scheduler.expecting_job():
            await self._slots.acquire()
        cache = max(self._free, key=lambda cache: cache.shared_with(tokens))
        self._free.remove(cache)
        try:
            yield cache
        finally:
            self._free.append(cache)
            self._slots.release()

    async def prepare(self, messages: list[Message]) -> None:
        """Prefill a cache with the prompt so far, in steps that yield to any other work."""
        tokens = self._fit([*messages, {"role": "user", "content": "?"}])
        while self._free:
            cache = max(self._free, key=lambda cache: cache.shared_with(tokens))
            if len(tokens) - cache.shared_with(tokens) < PROMPT_STEP:
                return
            await self._scheduler.run(partial(self._advance_if_free, cache, tokens), math.inf)

    def _advance_if_free(self, cache: _KvCache, tokens: list[int]) -> None:
        if cache in self._free:
            cache.advance(tokens, IDLE_STEP)

    def _ends_sentence(self, tokens: list[int]) -> bool:
        tail = self._tokenizer.decode(tokens[-3:])
        return tail.endswith((".", "!", "?")) and tail[-4:-1].islower() and tail[-4:-1].isalpha()

    def _fit(self, messages: list[Message]) -> list[int]:
        """Return the prompt's tokens, shortened until an answer fits."""
        while len(tokens := self._encode(messages)) > CONTEXT_TOKENS - MAX_TOKENS:
            if not (messages := shortened(messages) or []):
                raise LlmError("The instructions are too long for the local model.")
        return tokens

    def _encode(self, messages: list[Message]) -> list[int]:
        plain = [{**message, "content": self._escape(message["content"])} for message in messages]
        prompt = self._template.render(messages=plain, add_generation_prompt=True)
        return self._tokenizer.encode(prompt, add_special_tokens=False).ids

    def _escape(self, text: str) -> str:
        """Break up special tokens, so that a typed "<|im_end|>" can't end the caller's turn."""
        for token in self._special.values():
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
        return text
