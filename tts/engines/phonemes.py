"""Turns words into eSpeak phonemes, and finds where each word lies among them."""

import functools
import threading
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from piper import espeakbridge  # pyright: ignore[reportAttributeAccessIssue]
from piper.phonemize_espeak import EspeakPhonemizer

from ..voice import VoiceError

LOCK_TIMEOUT_S = 5.0  # A phrase takes milliseconds, so a longer wait means that eSpeak has hung.

_lock = threading.Lock()  # eSpeak keeps its voice and its buffers in globals.
_espeak = functools.cache(EspeakPhonemizer)
# piper-tts sets the voice for every text, and eSpeak leaks 1.4 kB each time. Only a change is
# passed on. That is done in Piper's module, since a user's own voice may set another through it.
espeakbridge.set_voice = functools.lru_cache(maxsize=1)(espeakbridge.set_voice)


def phonemize(text: str, espeak_voice: str) -> str:
    if not _lock.acquire(timeout=LOCK_TIMEOUT_S):
        raise VoiceError("eSpeak, which reads the text for this voice, has hung.")
    try:
        sentences = _espeak().phonemize(espeak_voice, text)
    finally:
        _lock.release()
    return " ".join("".join(sentence) for sentence in sentences)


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
