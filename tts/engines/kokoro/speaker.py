"""Turns a phrase into Kokoro's inputs for one voice, and its durations into times."""

import functools
import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ....media.audio import Samples
from ....runtime.models.files import ModelError
from ...visemes.shapes import TimedAudio, visemes_of
from ...voice import Phrase, PhraseTooLongError
from . import phonemes
from .layout import MAX_PHONEMES, STEP_S, STYLE_SIZE

EARLY_STEPS = 5  # The sound runs this far ahead of the durations.
_PAUSE_AT_END = re.compile("[.,;:!?…—]+ ?$")


@dataclass(frozen=True)
class Reading:
    """A phrase as the model reads it."""

    words: list[str]
    """Each word's phonemes."""
    ids: list[int]
    style: Samples

    def timed(self, pcm: Samples, durations: np.ndarray, start: int, end: float) -> TimedAudio:
        """Return the phrase's first audio, which begins at the step `start`, with all its times.

        The sound is over by the step `end`, though the last phoneme's duration takes in a pause.
        """
        steps = np.minimum(2 * np.cumsum(durations[:-1]) - EARLY_STEPS, end)
        edges = ((steps - start) * STEP_S).tolist()
        firsts = itertools.accumulate(map(len, self.words), initial=0)
        word_times = [
            (edges[first], edges[first + len(_PAUSE_AT_END.sub("", word))])
            for first, word in zip(firsts, self.words, strict=False)
        ]
        return TimedAudio(pcm, word_times, visemes_of("".join(self.words), edges))


class KokoroSpeaker:
    """A voice file's styles, and its language's phonemes."""

    def __init__(self, path: Path, language: str, ids: dict[str, int]) -> None:
        if language == "zh_CN":
            self._phonemize = phonemes.mandarin_phonemizer()
        else:
            accent = language.lower().replace("_", "-")
            self._phonemize = functools.partial(phonemes.english, accent=accent)
        try:
            self._styles = np.fromfile(path, np.float32).reshape(MAX_PHONEMES, 1, STYLE_SIZE)
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} is not a Kokoro voice file: {error}") from error
        self._ids = ids

    def read(self, phrase: Phrase) -> Reading:
        """Raises PhraseTooLongError."""
        words = ["".join(filter(self._ids.get, word)) for word in self._phonemize(phrase)]
        given = phrase.pronunciations
        kept = {at: one for at, one in given.items() if words[at].strip(" ˈˌː.,;:!?")}
        if kept != given:  # The model has none of a word's sounds, so it is read as it is written.
            return self.read(replace(phrase, pronunciations=kept))
        words[-1] = words[-1].rstrip()
        ids = [self._ids[phoneme] for word in words for phoneme in word]
        if len(ids) > MAX_PHONEMES:
            raise PhraseTooLongError
        return Reading(words, ids, self._styles[len(ids) - 1])
