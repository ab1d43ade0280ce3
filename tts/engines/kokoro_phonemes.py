"""Converts words to Kokoro's phonemes, with Misaki for Mandarin and eSpeak for English."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from ..text.scripts import HAN
from .phonemes import phonemize, word_spans

# Kokoro has one symbol for each diphthong and affricate. Longer keys come first.
_SYMBOLS = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "ɔɪ": "Y", "dʒ": "ʤ", "tʃ": "ʧ", "ɚ": "əɹ", "ɐ": "ə"}
_SYMBOLS |= {"r": "ɹ", "x": "k", "ɬ": "l", "ʲ": "", "n̩": "ᵊn", "l̩": "ᵊl"}
_US = {"oʊ": "O", "ɜːɹ": "ɜɹ", "ɜː": "ɜɹ", **_SYMBOLS, "ː": "", "o": "ɔ", "ɾ": "T", "ʔ": "t"}
_GB = {"əʊ": "Q", "eə": "ɛː", **_SYMBOLS}
_ACCENTS = {"en-us": _US, "en-gb": _GB}
_MARKS = str.maketrans("。，、！？；：", ".,,!?;:")


def english(words: Sequence[str], accent: str) -> list[str]:
    """Return each word's phonemes, with its punctuation and the space after it."""
    to_phonemes = partial(phonemize, espeak_voice=accent)
    whole = to_phonemes(" ".join(words))
    starts = [0, *(start for start, _ in word_spans(words, whole, to_phonemes)[1:])]
    ends = [*starts[1:], len(whole)]
    return [_respelled(whole[start:end], accent) for start, end in zip(starts, ends, strict=True)]


def mandarin_phonemizer() -> Callable[[Sequence[str]], list[str]]:
    """Return a function like `english`, for Mandarin mixed with English. Raises ImportError."""
    from misaki.zh import ZHG2P  # pyright: ignore[reportMissingImports]

    def to_phonemes(part: str) -> str:
        if re.match(f"[{HAN}]", part):
            try:
                return ZHG2P.word2ipa(part)
            except ValueError:  # A rare character with no known reading.
                return "".join(map(to_phonemes, part)) if len(part) > 1 else ""
        part = part.translate(_MARKS)
        has_words = any(map(str.isalnum, part))
        return f" {_respelled(phonemize(part, 'en-us'), 'en-us')} " if has_words else part

    def mandarin(words: Sequence[str]) -> list[str]:
        parts = (re.findall(f"[{HAN}]+|[^{HAN}]+", word) for word in words)
        return [" ".join("".join(map(to_phonemes, word)).split()) + " " for word in parts]

    return mandarin


def _respelled(phonemes: str, accent: str) -> str:
    table = _ACCENTS[accent]
    return re.sub("|".join(table), lambda found: table[found[0]], phonemes)
