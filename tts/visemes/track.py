"""Gives each block of a phrase's audio its mouth shapes: the voice's own, or else estimates."""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ...languages.known import language_of
from ..espeak import phonemize
from ..postprocess import ONSET_LEVEL
from ..timing import Span
from ..voice import Phrase, Samples, VoiceError
from .shapes import SILENCE, Viseme, merged, visemes_of

FRAME_S = 0.04
_NEVER_SILENT = {"aa", "E", "ih", "oh", "ou", "nn", "RR"}
_ESPEAK_VOICES = {"zh": "cmn"}


def within(visemes: Iterable[Viseme], start_s: float, end_s: float, other: str) -> list[Viseme]:
    """Cut visemes to a span, and fill it with the shape `other` where there are none."""
    cut, at_s = list[Viseme](), start_s
    for shape, first_s, last_s in itertools.takewhile(lambda one: one.start_s < end_s, visemes):
        if last_s > at_s:
            first_s, last_s = max(first_s, at_s), min(last_s, end_s)
            cut += Viseme(other, at_s, first_s), Viseme(shape, first_s, last_s)
            at_s = last_s
    return merged([*cut, Viseme(other, at_s, end_s)])


def shifted(visemes: Iterable[Viseme], by_s: float, speed: float = 1) -> list[Viseme]:
    return [Viseme(shape, a / speed + by_s, b / speed + by_s) for shape, a, b in visemes]


def word_phonemes(phrase: Phrase) -> list[str]:
    """Return each word's IPA, as English unless its writing shows another language. It blocks."""
    with suppress(VoiceError):
        return [phonemize(word, _espeak_voice(word)) for word in phrase.words]
    return ["a"] * len(phrase.words)


def _espeak_voice(word: str) -> str:
    return _ESPEAK_VOICES.get(language_of(word).code, "en-us")


def estimated(
    phonemes: Sequence[str], spans: Sequence[Span], start_s: float, end_s: float
) -> list[Viseme]:
    """Spread each word's phonemes evenly over its span. Return those between the two times."""
    spread = list[Viseme]()
    for word, (first_s, last_s) in zip(phonemes, spans, strict=True):
        if last_s > start_s and first_s < end_s:
            sounds = [letter for letter in word if letter.isalpha() and letter not in "ˈˌː"]
            spread += visemes_of(sounds, np.linspace(first_s, last_s, len(sounds) + 1).tolist())
    return within(spread, start_s, end_s, other="aa")


def shut_in_pauses(visemes: list[Viseme], pcm: Samples, rate: int) -> list[Viseme]:
    """Rest the mouth wherever `pcm`, which the visemes cover, is silent in a voiced sound."""
    result, size = list[Viseme](), round(FRAME_S * rate)
    for at in range(0, len(pcm) if visemes else 0, size):
        frame, start_s = pcm[at : at + size], visemes[0].start_s + at / rate
        is_silent = np.abs(frame).max() < ONSET_LEVEL
        for viseme in within(visemes, start_s, start_s + len(frame) / rate, SILENCE):
            is_pause = is_silent and viseme.shape in _NEVER_SILENT
            result.append(Viseme(SILENCE, *viseme[1:]) if is_pause else viseme)
    return merged(result)
