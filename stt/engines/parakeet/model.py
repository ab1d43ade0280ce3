"""Loads Parakeet, and runs it on one window of audio."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ....media.audio import HEAR_RATE, Samples
from ....runtime.models.convert import converted
from ....runtime.models.files import locate, reading
from ....runtime.models.sessions import ElasticSession, RunOptions
from ...protocol import HeardWord
from .decoder import Transducer
from .gaps import passed_over
from .mels import log_mels
from .phantoms import without_phantoms
from .pieces import Vocabulary

_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
MAX_GAPS = 3  # In one window, this many gaps are heard again.
DOUBTFUL = -0.6  # With less confidence, the words of a gap are a cough or a laugh.


@dataclass(frozen=True)
class Recognition:
    words: list[HeardWord]
    features: np.ndarray


class ParakeetModel:
    """Constructing it downloads, converts and loads `model`. Raises ModelError."""

    def __init__(self, model: str, language: str | None) -> None:
        weights = locate(model, _FILES) / _FILES[-1]
        folder = converted(f"{__package__}.convert", weights, model, _FILES[:-1])
        self._encoder = ElasticSession(folder / "encoder.onnx", looks=5)
        with reading(folder):
            self._decoder = Transducer(folder, language)

    def recognize(
        self,
        pcm: Samples,
        vocabulary: Vocabulary,
        start_s: float = 0,
        run: RunOptions | None = None,
    ) -> Recognition:
        """Recognise up to 20 s of audio, which begin `start_s` into the utterance. Blocks."""
        frames, taps = self._encoder.run({"mels": log_mels(pcm)}, run)
        words = self._decoder.decode(frames, vocabulary, start_s, run)
        for gap in list(passed_over(pcm, words, start_s))[:MAX_GAPS]:
            frames, its_taps = self._encoder.run({"mels": log_mels(pcm[gap])}, run)
            more = self._decoder.decode(frames, vocabulary, start_s + gap.start / HEAR_RATE, run)
            if more and fmean(word.confidence for word in more) > DOUBTFUL:
                words = sorted(words + more, key=lambda word: word.start_s)
                taps = its_taps if gap.stop >= len(pcm) else taps
        return Recognition(without_phantoms(words), _pooled(taps))


def _pooled(taps: np.ndarray) -> np.ndarray:
    """Sum the frames up as their means over the very end, over what led to it, and over all."""
    padded = np.pad(taps, [(max(0, 10 - len(taps)), 0), (0, 0)], "edge")
    parts = padded[-2:], padded[-5:-2], padded[-10:-5], taps
    return np.concatenate([part.mean(axis=0) for part in parts])
