"""Runs the export's own vocoder on a whole phrase, to learn what the streaming one must guess."""

from pathlib import Path
from typing import cast

import numpy as np

from ....media.audio import Samples
from ....runtime.hardware import most_threads
from ....runtime.models.sessions import open_session
from .model import Encoded


class ReferenceVocoder:
    def __init__(self, folder: Path) -> None:
        self._session = open_session(folder / "reference.onnx", most_threads(), spins=False)

    def run(self, encoded: Encoded, style: Samples) -> tuple[Samples, Samples]:
        """Return the audio, and its true statistics as `StreamingModel.windows` takes them."""
        names = [spec.name for spec in self._session.get_inputs()]
        values = encoded.source[None], encoded.features.T[None], style
        outputs = self._session.run(None, dict(zip(names, values, strict=True)))
        pcm, statistics = cast(list[Samples], outputs)
        means, deviations = statistics.reshape(2, -1)
        return pcm.ravel(), np.stack([means, np.log(deviations)])
