"""Turns words into eSpeak phonemes, and finds where each word lies among them."""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from piper import espeakbridge  # pyright: ignore[reportAttributeAccessIssue]
from piper.phonemize_espeak import ESPEAK_DATA_DIR

from ..voice import VoiceError

LOCK_TIMEOUT_S = 5.0  # A phrase takes milliseconds, so a longer wait means that eSpeak has hung.

_LANGUAGE_SWITCH = re.compile(r"\([^)]+\)")
_lock = threading.Lock()  # eSpeak keeps its voice and its buffers in globals.
_voice: str | None = None


def phonemize(text: str, espeak_voice: str) -> str:
    """Return what piper-tts's phonemizer does, without setting eSpeak's voice for every text.

    eSpeak leaks 1.4 kB each time that its voice is set.
    """
    global _voice
    if not _lock.acquire(timeout=LOCK_TIMEOUT_S):
        raise VoiceError("eSpeak, which reads the text for this voice, has hung.")
    try:
        if _voice is None:
            espeakbridge.initialize(str(ESPEAK_DATA_DIR))
        if _voice != espeak_voice:
            _voice = ""  # A voice that can't be set may leave any other in its place.
            espeakbridge.set_voice(espeak_voice)
            _voice = espeak_voice
        clauses = espeakbridge.get_phonemes(text)
    finally:
        _lock.release()
    sentences = [""]
    for phonemes, mark, ends_sentence in clauses:
        sentences[-1] += _LANGUAGE_SWITCH.sub("", phonemes) + mark + " " * (mark in (",", ":", ";"))
        sentences += [""] * ends_sentence
    return unicodedata.normalize("NFD", " ".join(sentences if sentences[-1] else sentences[:-1]))


def word_spans(
    words: Sequence[str], phonemes: str, to_phonemes: Callable[[str], str]
) -> list[tuple[int, int]]:
    """Return each word's slice of `phonemes`, which is the phonemized text of all the words.

    Counting spaces would not do: eSpeak joins "of the" into one word and makes four of "1912". So
    each word is also phonemized alone, and the two versions are aligned.
    """
    alone = [to_phonemes(word).strip(" .,;:!?") for word in words]
    separate = " ".join(alone)
    position = [len(phonemes)] * (len(separate) + 1)
    matcher = SequenceMatcher(None, separate, phonemes, autojunk=False)
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        for offset in range(end - start):
            stretched = offset * (other_end - other_start) // (end - start)
            position[start + offset] = other_start + stretched
    spans, start = [], 0
    for part in alone:
        end = position[start + len(part) - 1] + 1 if part else position[start]
        spans.append((position[start], min(end, len(phonemes))))
        start += len(part) + 1
    return spans
