"""Turns an utterance's context into a prompt, and finds where a recogniser merely repeated it."""

import re
import sys
from difflib import SequenceMatcher

from rapidfuzz.distance import Indel

from .protocol import MAX_VOCABULARY_CHARS, SttContext, Transcript

CONVERSATION_CHARS = 160  # More of the conversation gains nothing, and takes longer.
# A caller seldom repeats this many of the agent's words in a row, or ends on this many.
REPEATED_WORDS, REPEATED_LAST_WORDS = 5, 3
SURE_WORD = -0.9  # A lone word with more confidence than this was heard, not copied.
MIN_SIMILARITY = 0.4  # Two spellings of the same sounds share this much of their letters.
MAX_ADDED_LETTERS = 5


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


def may_repeat(transcript: Transcript, context: SttContext) -> bool:
    """Tell whether the transcript could have been copied from the context."""
    heard, given = _words(transcript.text), _words(prompt_of(context))
    run = SequenceMatcher(None, heard, given, autojunk=False).find_longest_match().size
    if len(heard) == 1:
        return bool(run) and not transcript.is_above(SURE_WORD)
    ends_in_run = f" {' '.join(heard[-REPEATED_LAST_WORDS:])} " in f" {' '.join(given)} "
    return run >= REPEATED_WORDS or (bool(heard) and (ends_in_run or set(heard) <= set(given)))


def sound_alike(prompted: str, unprompted: str) -> bool:
    """Tell whether a prompt has only changed how the same speech is spelled."""
    one, other = ("".join(_words(text)) for text in (prompted, unprompted))
    is_longer = len(one) - len(other) > MAX_ADDED_LETTERS
    return not is_longer and Indel.normalized_similarity(one, other) >= MIN_SIMILARITY


def _as_sentence(text: str) -> str:
    """Add a capital and a full stop. Whisper copies the style of a prompt that lacks them."""
    text = text.strip()
    return text[:1].upper() + text[1:] + "." * text[-1:].isalnum()


def _words(text: str) -> list[str]:
    """Split text into words, or into characters where it is Chinese."""
    return re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", text.lower())
