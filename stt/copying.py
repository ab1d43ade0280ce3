"""Finds where a recogniser has copied words from its context, instead of hearing them."""

import re
from difflib import SequenceMatcher

from rapidfuzz.distance import Indel

from ..languages.scripts import HAN
from .protocol import MAX_VOCABULARY_CHARS, ConfidenceScale, SttContext, Transcript

CONVERSATION_CHARS = 160  # A recogniser gains nothing from more of the conversation than this.
# A caller seldom repeats this many of the agent's words in a row, or ends on this many.
REPEATED_WORDS, REPEATED_LAST_WORDS = 5, 3
MIN_SIMILARITY = 0.4  # Two spellings of the same sounds share this much of their letters.
MAX_ADDED_LETTERS = 5


def may_repeat(transcript: Transcript, context: SttContext, scale: ConfidenceScale) -> bool:
    """Tell whether the transcript could have been copied from the context."""
    vocabulary = ", ".join(context.vocabulary)[:MAX_VOCABULARY_CHARS]
    conversation = f"{context.agent_text} {context.earlier_text}".strip()[-CONVERSATION_CHARS:]
    heard, given = _words(transcript.text), _words(f"{vocabulary} {conversation}")
    run = SequenceMatcher(None, heard, given, autojunk=False).find_longest_match().size
    if len(heard) == 1:
        return bool(run) and not transcript.is_above(scale.sure_word)
    ends_in_run = f" {' '.join(heard[-REPEATED_LAST_WORDS:])} " in f" {' '.join(given)} "
    return run >= REPEATED_WORDS or (bool(heard) and (ends_in_run or set(heard) <= set(given)))


def sound_alike(prompted: str, unprompted: str) -> bool:
    """Tell whether a prompt has only changed how the same speech is spelled."""
    one, other = ("".join(_words(text)) for text in (prompted, unprompted))
    is_longer = len(one) - len(other) > MAX_ADDED_LETTERS
    return not is_longer and Indel.normalized_similarity(one, other) >= MIN_SIMILARITY


def _words(text: str) -> list[str]:
    """Split text into words, or into characters where it is Chinese."""
    return re.findall(rf"[{HAN}]|[^\W{HAN}]+", text.lower())
