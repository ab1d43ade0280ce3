"""Turns words into eSpeak phonemes, and finds where each word lies among them."""

import functools
import re
import threading
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher

from piper import espeakbridge  # pyright: ignore[reportAttributeAccessIssue]
from piper.phonemize_espeak import EspeakPhonemizer

from ..languages.scripts import CJK_MARKS, HAN, join
from .text.tokens import Pronunciation
from .voice import VoiceError

LOCK_TIMEOUT_S = 5.0  # A phrase takes milliseconds, so a longer wait means that eSpeak has hung.

_PUNCTUATION = f".,;:!?{CJK_MARKS}"
_MARKS = str.maketrans(dict(zip("。，、！？；：", (f"{mark} " for mark in ".,,!?;:"), strict=True)))
_IPA = str.maketrans({"g": "ɡ", "'": "ˈ", ":": "ː", "ʧ": "tʃ", "ʤ": "dʒ", "ɝ": "ɜː", "ɫ": "l"})
_VOWELS = "aeiouyæɐɑɒɔəɘɚɛɜɤɨɪɯɵʉʊʌʏøœᵻ"

_lock = threading.Lock()  # eSpeak keeps its voice and its buffers in globals.
_espeak = functools.cache(EspeakPhonemizer)
# piper-tts sets the voice for every text, and eSpeak leaks 1.4 kB each time. Only a change is
# passed on. That is done in Piper's module, since a user's own voice may set another through it.
espeakbridge.set_voice = _set_voice = functools.lru_cache(maxsize=1)(espeakbridge.set_voice)
_initialize = espeakbridge.initialize


@functools.lru_cache(maxsize=1)
def _initialize_on_change(data_folder: str) -> None:
    """Start eSpeak unless it has this data. A start frees the tables that its voice points to."""
    _initialize(data_folder)
    _set_voice.cache_clear()


espeakbridge.initialize = _initialize_on_change


def phonemize(text: str, espeak_voice: str) -> str:
    if not _lock.acquire(timeout=LOCK_TIMEOUT_S):
        raise VoiceError("eSpeak, which reads the text for this voice, has hung.")
    try:
        sentences = _espeak().phonemize(espeak_voice, ascii_marks(text))
    finally:
        _lock.release()
    return " ".join("".join(sentence) for sentence in sentences)


def ascii_marks(text: str) -> str:
    """Replace Chinese punctuation, which eSpeak would leave out, as it does without a space."""
    return re.sub(f"(?<=[.,;:!?])(?=[{HAN}])", " ", text.translate(_MARKS))


def as_espeak(given: Pronunciation, espeak_voice: str) -> str:
    """Write a pronunciation as eSpeak would, or return "" if its language can't have it."""
    if given.alphabet == "pinyin":
        return phonemize(given.sounds, espeak_voice) if espeak_voice.startswith("cmn") else ""
    sounds = re.sub("[.()‿\u0361\u035c]", "", given.sounds).translate(_IPA)
    if espeak_voice.startswith("en"):
        sounds = sounds.replace("r", "ɹ")
    # Dictionaries put the stress before the syllable, and eSpeak puts it before the vowel.
    return re.sub(f"([ˈˌ])([^{_VOWELS} ]*)", r"\2\1", unicodedata.normalize("NFD", sounds))


class PhonemizedWords:
    """The phonemes of words that are read together. `given` replaces some words', by index."""

    def __init__(
        self, words: Sequence[str], to_phonemes: Callable[[str], str], given: Mapping[int, str]
    ) -> None:
        self._words, self._to_phonemes = [*words], to_phonemes
        given = {index: sounds for index, sounds in given.items() if sounds}
        for index in given:
            # A plain syllable holds the word's place. eSpeak reads an acronym differently in a
            # sentence, and then it could not be found among the phonemes.
            marks = words[index][len(words[index].rstrip(_PUNCTUATION)) :]
            self._words[index] = next(filter(to_phonemes, ["mim", "妈"]), "") + marks
        self.phonemes = to_phonemes(join(self._words))
        for index, sounds in given.items():
            self._replace(index, sounds)

    @functools.cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Each word's slice of the phonemes. Finding them takes milliseconds."""
        return word_spans(self._words, self.phonemes, self._to_phonemes)

    def _replace(self, index: int, sounds: str) -> None:
        start, end = self.spans[index]
        self.phonemes = self.phonemes[:start] + sounds + self.phonemes[end:]
        growth = len(sounds) - (end - start)
        later = [(first + growth, last + growth) for first, last in self.spans[index + 1 :]]
        self.spans[index:] = [(start, end + growth), *later]


def word_spans(
    words: Sequence[str], phonemes: str, to_phonemes: Callable[[str], str]
) -> list[tuple[int, int]]:
    """Return each word's slice of `phonemes`, which is the phonemized text of all the words.

    Counting spaces would not do: eSpeak joins "of the" into one word and makes four of "1912". So
    each word is also phonemized alone, and the two versions are aligned.
    """
    alone = [to_phonemes(word).strip(f" {_PUNCTUATION}") for word in words]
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
