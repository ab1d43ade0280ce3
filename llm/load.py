"""Chooses and loads the language model that `--llm-url` and `--llm-model` name."""

from collections.abc import Mapping
from typing import Any

from ..runtime.keys import api_key
from ..runtime.scheduler import Scheduler
from .protocol import Llm


def load_llm(
    url: str | None,
    model: str | None,
    prompt: str,
    scheduler: Scheduler,
    options: Mapping[str, Any] | None = None,
) -> Llm | None:
    """Download, load and warm up a model with its system `prompt`. Blocks. Raises ModelError."""
    if url:
        from .engines.remote import RemoteLlm

        return RemoteLlm(url, model or "", api_key("llm"), options)
    if model == "none":
        return None
    from .engines.local import DEFAULT_LLM, LocalLlm

    return LocalLlm(model or DEFAULT_LLM, scheduler, prompt)
