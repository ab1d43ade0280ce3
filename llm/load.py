"""Chooses and loads the language model that `--llm-url` and `--llm-model` name."""

import logging
from collections.abc import Mapping
from typing import Any

from ..languages.known import language_for
from ..runtime.keys import api_key
from ..runtime.scheduler import Scheduler
from .protocol import Llm

log = logging.getLogger(__name__)

_WEAK_LANGUAGES = {"zh"}  # The built-in model answers badly in these.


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


def warn_if_weak_in(locale: str | None) -> None:
    """Warn that the built-in model is about to be used in a language that it hardly knows."""
    if (language := language_for(locale)).code in _WEAK_LANGUAGES:
        log.warning(
            "The built-in LLM knows little %s: give --llm-url and --llm-model.", language.name
        )
