"""Smart Turn, a model that judges from the audio whether the caller has finished."""

from pathlib import Path
from typing import cast

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor

from ...media.audio import HEAR_RATE, Samples
from ...runtime.models.files import ModelError, locate
from ...runtime.models.sessions import open_session

REPOSITORY, FILE = "pipecat-ai/smart-turn-v3", "smart-turn-v3.2-cpu.onnx"
_WINDOW = 8 * HEAR_RATE


class SmartTurn:
    """Constructing it loads and warms up the model. Raises ModelError."""

    def __init__(self, path: str | None) -> None:
        file = Path(path) if path else locate(REPOSITORY, [FILE]) / FILE
        self._session = open_session(file)
        if [spec.name for spec in self._session.get_inputs()] != ["input_features"]:
            raise ModelError(f"{file} is not a Smart Turn v3 model.")
        self._features = FeatureExtractor()
        self.finished(np.zeros(HEAR_RATE, np.float32))

    def finished(self, pcm: Samples) -> float:
        """Return the probability that the turn ends where `pcm` does. Blocks."""
        pcm = np.pad(pcm[-_WINDOW:], (max(0, _WINDOW - len(pcm)), 0))
        pcm = (pcm - pcm.mean()) / np.sqrt(pcm.var() + 1e-7)
        features = self._features(pcm, padding=0)[None].astype(np.float32)
        return cast(Samples, self._session.run(None, {"input_features": features})[0]).item()
