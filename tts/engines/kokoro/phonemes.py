"""Converts words to Kokoro's phonemes, by way of pinyin for Mandarin and eSpeak for English."""

import itertools
import re
from collections.abc import Callable
from functools import partial

from ....languages.scripts import HAN
from ...espeak import PhonemizedWords, as_espeak, ascii_marks, phonemize
from ...text.tokens import Pronunciation
from ...voice import Phrase

# Kokoro has one symbol for each diphthong and affricate. Longer keys come first.
_SYMBOLS = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "ɔɪ": "Y", "dʒ": "ʤ", "tʃ": "ʧ", "ɚ": "əɹ", "ɐ": "ə"}
_SYMBOLS |= {"r": "ɹ", "x": "k", "ɬ": "l", "ʲ": "", "n̩": "ᵊn", "l̩": "ᵊl"}
_US = {"oʊ": "O", "ɜːɹ": "ɜɹ", "ɜː": "ɜɹ", **_SYMBOLS, "ː": "", "o": "ɔ", "ɾ": "T", "ʔ": "t"}
_GB = {"əʊ": "Q", "eə": "ɛː", **_SYMBOLS}
# Its Mandarin has arrows for the tones, and one vowel for that of "si" and "shi".
_ZH = {"˧˩˧": "↓", "˧˥": "↗", "˥˩": "↘", "˥": "→", "ɻ̩": "ɨ", "ɹ̩": "ɨ"}
_ZH |= {"ts": "ʦ", "tɕ": "ʨ", "ʈʂ": "ꭧ"}
_ACCENTS = {"en-us": _US, "en-gb": _GB, "zh": _ZH}


def english(phrase: Phrase, accent: str) -> list[str]:
    """Return each word's phonemes, with its punctuation and the space after it."""
    given = {at: as_espeak(sounds, accent) for at, sounds in phrase.pronunciations.items()}
    read = PhonemizedWords(phrase.words, partial(phonemize, espeak_voice=accent), given)
    edges = [0, *(start for start, _ in read.spans[1:]), len(read.phonemes)]
    return [_respelled(read.phonemes[a:b], accent) for a, b in itertools.pairwise(edges)]


def mandarin_phonemizer() -> Callable[[Phrase], list[str]]:
    """Return a function like `english`, for Mandarin mixed with English."""
    from pinyin_to_ipa import pinyin_to_ipa  # These two load dictionaries of 50 MB.
    from pypinyin import Style, lazy_pinyin

    def from_pinyin(syllables: list[str]) -> str:
        """Raises ValueError for a syllable that Mandarin lacks."""
        return "".join(_respelled(sound, "zh") for s in syllables for sound in pinyin_to_ipa(s)[0])

    def to_phonemes(part: str) -> str:
        if re.match(f"[{HAN}]", part):
            return from_pinyin(
                lazy_pinyin(part, Style.TONE3, errors="ignore", neutral_tone_with_five=True)
            )
        part = ascii_marks(part)
        has_words = any(map(str.isalnum, part))
        return f" {_respelled(phonemize(part, 'en-us'), 'en-us')} " if has_words else part

    def as_given(word: str, given: Pronunciation) -> str:
        try:
            if given.alphabet == "pinyin":
                sounds = from_pinyin(given.sounds.split())
            else:
                sounds = _respelled(as_espeak(given, "en-us"), "en-us")
        except ValueError:  # Mandarin has no such syllable.
            return as_written(word)
        return sounds + ascii_marks(re.sub(r"^.*\w", "", word))

    def as_written(word: str) -> str:
        return "".join(map(to_phonemes, re.findall(f"[{HAN}]+|[^{HAN}]+", word)))

    def mandarin(phrase: Phrase) -> list[str]:
        given = phrase.pronunciations
        words = (
            as_given(word, given[at]) if at in given else as_written(word)
            for at, word in enumerate(phrase.words)
        )
        return [" ".join(word.split()) + " " for word in words]

    return mandarin


def _respelled(phonemes: str, accent: str) -> str:
    table = _ACCENTS[accent]
    return re.sub("|".join(table), lambda found: table[found[0]], phonemes)
