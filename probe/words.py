"""Compares a transcript with what was said, whichever way each writes its numbers."""

import functools
import re
import unicodedata
import warnings

from rapidfuzz.distance import Levenshtein
from whisper_normalizer.english import EnglishTextNormalizer

_HAN = "\u3400-\u4dbf\u4e00-\u9fff"
_TOKEN = re.compile(rf"[{_HAN}]|\d|[^\W\d_{_HAN}]+")
_MONEY = re.compile(r"([$£€])(\d+(?:\.\d+)?)")
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
# Whisper's normaliser leaves these spellings apart.
_SAME = {
    "one": "1",
    "ok": "okay",
    "alright": "all right",
    "oz": "ounce",
    "ounces": "ounce",
    "lb": "pound",
    "lbs": "pound",
    **{f"{name}s": name for name in _CURRENCIES.values()},
}


def tokens(text: str) -> list[str]:
    """Return the units that are compared: words, single digits and Chinese characters."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    if re.search(f"[{_HAN}]", text):
        text = _chinese_numbers_as_digits(text)
    text = _spell_symbols(re.sub(r"(?<=\d),(?=\d{3})", "", text))
    # The normaliser is kept from digits, since it would read "0787" as 787, and "700 two" as 702.
    parts = re.split(r"(\d+)", text)
    text = " ".join(part if part.isdecimal() else _normalizer()(part) for part in parts)
    words: list[str] = _TOKEN.findall(_spell_symbols(text))
    return " ".join(_SAME.get(word, word) for word in words).split()


def word_errors(said: str, heard: str) -> tuple[int, int]:
    """Return the substitutions, deletions and insertions in `heard`, and the words in `said`."""
    expected = tokens(said)
    return Levenshtein.distance(expected, tokens(heard)), len(expected)


def has_phrase(heard: str, phrase: str) -> bool:
    return f" {' '.join(tokens(phrase))} " in f" {' '.join(tokens(heard))} "


@functools.cache
def _normalizer() -> EnglishTextNormalizer:
    return EnglishTextNormalizer()


def _spell_symbols(text: str) -> str:
    text = _MONEY.sub(lambda m: f"{m[2].removesuffix('.00')} {_CURRENCIES[m[1]]} ", text)
    return text.replace("%", " percent ")


def _chinese_numbers_as_digits(text: str) -> str:
    import cn2an  # It is slow to import, and most runs have no Chinese.

    with warnings.catch_warnings(action="ignore"):  # It warns of each number that it leaves alone.
        return cn2an.transform(text, "cn2an")
