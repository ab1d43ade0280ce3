"""Runs Whisper on CTranslate2, for a GPU or for a model that has been converted to it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from ctranslate2 import StorageView
from ctranslate2.models import Whisper

from ....runtime.hardware import CUDA_ADVICE, DEVICE, load_at_low_priority, most_threads
from ....runtime.models.files import ModelError
from ....runtime.models.sessions import RunOptions
from .runtime import MAX_POSITIONS, Decoded


class Ct2Runtime:
    can_stop = False

    def __init__(self, folder: Path) -> None:
        # float32 takes 1.4 times as long as int8.
        load = partial(Whisper, str(folder), DEVICE.get(), compute_type="int8")
        try:
            self._model = load_at_low_priority(partial(load, intra_threads=most_threads()))
        except (RuntimeError, ValueError) as error:
            raise _failure(f"load {folder}", error) from error
        self.n_mels: int = self._model.n_mels
        self.is_multilingual: bool = self._model.is_multilingual

    def learn_silence(self, features: np.ndarray) -> None:
        try:
            self._silence = self._encode(features)
        except RuntimeError as error:  # cuBLAS is loaded only when it is first used.
            raise _failure("run Whisper", error) from error

    def encode(self, features: np.ndarray, run: RunOptions | None) -> StorageView:
        heard = self._encode(features)
        filled = np.concatenate([heard, self._silence[:, heard.shape[1] :]], axis=1)
        return StorageView.from_array(filled)

    def detect_language(self, encoded: StorageView, run: RunOptions | None) -> str:
        return str(self._model.detect_language(encoded)[0][0][0]).strip("<|>")

    def decode(
        self,
        encoded: StorageView,
        prompt: list[int],
        draft: Sequence[int],
        most: int,
        run: RunOptions | None,
    ) -> Decoded:
        [result] = self._model.generate(
            encoded,
            [prompt],
            beam_size=1,
            max_length=min(2 * (len(prompt) + most), MAX_POSITIONS),  # It writes half at most.
            return_no_speech_prob=True,
            return_scores=True,
        )
        return Decoded(result.sequences_ids[0], result.scores[0], result.no_speech_prob)

    def _encode(self, features: np.ndarray) -> np.ndarray:
        return np.array(self._model.encode(StorageView.from_array(features), to_cpu=True))


def _failure(action: str, error: Exception) -> ModelError:
    if DEVICE.get() == "cuda":
        return ModelError(f"--device cuda: could not {action} ({error}). {CUDA_ADVICE}")
    return ModelError(f"Could not {action}: {error}")
