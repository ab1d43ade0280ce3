"""Gives each block of a phrase's audio its mouth shapes: the voice's own, or else estimates."""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ..engines.phonemes import phonemize
from ..postprocess import ONSET_LEVEL
from ..text.scripts import language_of
from ..timing import Span
from ..voice import Phrase, Samples, VoiceError
from .shapes import SILENCE, Viseme, merged, visemes_of

FRAME_S = 0.04  # An estimate shuts the mouth during each frame that is silent.
_ESPEAK_VOICES = {"en": "en-us", "zh": "cmn"}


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
    """Return each word's IPA, as English or as Mandarin. It blocks."""
    with suppress(VoiceError):
        return [phonemize(word, _ESPEAK_VOICES[language_of(word)]) for word in phrase.words]
    return ["a"] * len(phrase.words)


def estimated(
    phonemes: Sequence[str], spans: Sequence[Span], pcm: Samples, rate: int, start_s: float
) -> list[Viseme]:
    """Spread each word's phonemes evenly over its span. Return those of `pcm`, from `start_s`."""
    spread = list[Viseme]()
    for word, (first_s, last_s) in zip(phonemes, spans, strict=True):
        if last_s > start_s and first_s < start_s + len(pcm) / rate:
            sounds = [letter for letter in word if letter.isalpha() and letter not in "ˈˌː"]
            spread += visemes_of(sounds, np.linspace(first_s, last_s, len(sounds) + 1).tolist())
    visemes, size = list[Viseme](), round(FRAME_S * rate)
    for at in range(0, len(pcm), size):
        frame = pcm[at : at + size]
        span = start_s + at / rate, start_s + (at + len(frame)) / rate
        if np.abs(frame).max() > ONSET_LEVEL:
            visemes += within(spread, *span, other="aa")
        else:  # Closed lips are silent too.
            visemes += within((one for one in spread if one.shape == "PP"), *span, other=SILENCE)
    return merged(visemes)
