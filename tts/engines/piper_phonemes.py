"""Turns text into a Piper voice's phonemes and ids, for each kind of voice config."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
from piper.config import PhonemeType, PiperConfig

from ...languages.scripts import HAN
from ..espeak import as_espeak, phonemize
from ..text.tokens import Pronunciation
from ..visemes.shapes import PAUSE, Viseme, visemes_of

# For their mouth shapes, the other initials can be taken for IPA as they are.
_INITIALS_IN_IPA = {"Ø": "ˈ", "zh": "ʂ", "ch": "ʂ", "sh": "ʂ", "c": "s", "h": "x", "y": "j"}
_INITIALS_IN_IPA |= dict.fromkeys("jqx", "ɕ")


class Alphabet:
    """The symbols of a voice that reads plain letters. A symbol may be several characters."""

    gap_before = 1
    """How many ids of a gap stand before each symbol."""

    def __init__(self, config: PiperConfig) -> None:
        self.ids: Mapping[str, Sequence[int]] = config.phoneme_id_map
        long = sorted(self._long_symbols(config), key=len, reverse=True)
        self._symbol = re.compile("|".join([*map(re.escape, long), "."]), re.DOTALL)

    def phonemize(self, text: str) -> str:
        return unicodedata.normalize("NFD", text.casefold())

    def as_phonemes(self, given: Pronunciation) -> str:
        """Write a pronunciation in this alphabet, or return "" if that can't be done."""
        return ""

    def encode(self, phonemes: str) -> tuple[list[int], list[int]]:
        """Return the ids, and the index of each character's first id and of the end."""
        ids, first_ids = [*self.ids["^"], *self._gap_after("^")], list[int]()
        for symbol in self._symbol.findall(phonemes):
            first_ids += [len(ids)] * len(symbol)
            if symbol in self.ids:
                ids += [*self.ids[symbol], *self._gap_after(symbol)]
        return [*ids, *self.ids["$"]], [*first_ids, len(ids)]

    def visemes(self, phonemes: str, starts_s: np.ndarray) -> list[Viseme]:
        """`starts_s` holds each character's start, and the end."""
        symbols = [*self._symbol.finditer(phonemes)]
        edges_s = starts_s[[*(symbol.start() for symbol in symbols), len(phonemes)]].tolist()
        return visemes_of([self._as_ipa(symbol[0]) for symbol in symbols], edges_s)

    def _long_symbols(self, config: PiperConfig) -> list[str]:
        return []

    def _gap_after(self, symbol: str) -> Sequence[int]:
        return self.ids["_"]

    def _as_ipa(self, symbol: str) -> str:
        return symbol


class EspeakAlphabet(Alphabet):
    def __init__(self, config: PiperConfig) -> None:
        super().__init__(config)
        self._voice = config.espeak_voice

    def phonemize(self, text: str) -> str:
        return phonemize(text, self._voice)

    def as_phonemes(self, given: Pronunciation) -> str:
        return as_espeak(given, self._voice)

    def _long_symbols(self, config: PiperConfig) -> list[str]:
        return ["".join(vowels) for vowels in config.vowel_clusters or ()]


class PinyinAlphabet(Alphabet):
    """Each syllable is an initial, a final and a tone. It has no sounds for other scripts.

    piper-tts finds the readings with g2pW, a BERT that would delay first audio. This uses the
    dictionary of pypinyin.
    """

    gap_before = 0
    _MARKS = "。？！.?!—…、，：；,:;"

    def __init__(self, config: PiperConfig) -> None:
        from pypinyin import Style, lazy_pinyin  # Its dictionaries take 50 MB.

        super().__init__(config)
        self._readings = functools.partial(
            lazy_pinyin, style=Style.TONE3, errors="ignore", neutral_tone_with_five=True
        )

    def phonemize(self, text: str) -> str:
        parts = re.findall(f"[{HAN}]+|[{self._MARKS}]", text)
        return "".join(p if p in self._MARKS else _spelled(self._readings(p)) for p in parts)

    def as_phonemes(self, given: Pronunciation) -> str:
        return _spelled(given.sounds.split()) if given.alphabet == "pinyin" else ""

    def _long_symbols(self, config: PiperConfig) -> list[str]:
        return [symbol for symbol in config.phoneme_id_map if len(symbol) > 1]

    def _gap_after(self, symbol: str) -> Sequence[int]:
        return self.ids["_"] if symbol in f"12345{self._MARKS}" else ()

    def _as_ipa(self, symbol: str) -> str:
        if symbol in self._MARKS:
            return PAUSE
        return _INITIALS_IN_IPA.get(symbol) or symbol.replace("ng", "ŋ").replace("v", "y")


ALPHABETS = {
    PhonemeType.ESPEAK: EspeakAlphabet,
    PhonemeType.TEXT: Alphabet,
    PhonemeType.PINYIN: PinyinAlphabet,
}


def _spelled(syllables: Sequence[str]) -> str:
    """Mark each missing initial. A hum such as 嗯 has no final, so it is read as "en"."""
    with_finals = (re.sub(r"^(n|ng|m)(?=\d)", "en", syllable) for syllable in syllables)
    return "".join("Ø" * (syllable[0] in "aeo") + syllable for syllable in with_finals)
