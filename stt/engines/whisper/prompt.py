"""Writes an utterance's context as a prompt, for Whisper and the endpoints that are like it."""

import re
import sys

from ...copying import CONVERSATION_CHARS
from ...protocol import MAX_VOCABULARY_CHARS, SttContext


def prompt_of(context: SttContext, max_bytes: int = sys.maxsize) -> str:
    """Write the context as text that could have come before the utterance.

    If that is over `max_bytes` in UTF-8, the conversation is shortened before the vocabulary is.
    """
    vocabulary = " ".join(", ".join(context.vocabulary)[:MAX_VOCABULARY_CHARS].split())
    vocabulary = _as_sentence(vocabulary)
    if len(encoded := vocabulary.encode(errors="ignore")) > max_bytes:
        start = encoded[: max_bytes - 1].decode(errors="ignore")
        return _as_sentence(start.rpartition(",")[0] or start)
    conversation = f"{_as_sentence(context.agent_text)} {context.earlier_text}".strip()
    end = conversation[-CONVERSATION_CHARS:].encode(errors="ignore")
    end = end[max(0, len(encoded) + len(" ") + len(end) - max_bytes) :].decode(errors="ignore")
    if end != conversation:
        end = re.sub(r"^[!-~]* ", "", end)  # Its first word may have been cut.
    return " ".join(f"{vocabulary} {end}".split())


def _as_sentence(text: str) -> str:
    """Add a capital and a full stop. Whisper copies the style of a prompt that lacks them."""
    text = text.strip()
    return text[:1].upper() + text[1:] + "." * text[-1:].isalnum()
