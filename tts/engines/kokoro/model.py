"""Runs the converted Kokoro: the encoder once for a phrase, then the vocoder in windows."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from ....media.audio import Samples
from ....runtime.models.sessions import open_session
from . import layout
from .layout import LAG_STEPS, STEP_SAMPLES

# Sizes are in steps. The first window holds 100 ms beyond the leading silence, and the next ones
# are small, so that each is ready in time on any machine that is faster than real time.
FIRST_WINDOWS, WINDOW = (LAG_STEPS + 19, 8, 8, 12), 16


@dataclass(frozen=True)
class Encoded:
    """The encoder's result for one phrase."""

    durations: np.ndarray
    """In frames of two steps, for each phoneme and for the silence at each end."""
    pitch: Samples
    features: Samples
    """This has a row for each step."""
    source: Samples
    """The harmonic source, a sum of sines that follows the pitch."""
    adain: Samples
    """The gains and the offsets that the style gives to the vocoder's normalised channels."""

    @property
    def steps(self) -> int:
        return len(self.features)


def encoder_inputs(ids: list[int], style: Samples) -> dict[str, np.ndarray]:
    return {"input_ids": np.array([[0, *ids, 0]]), "style": style, "speed": np.ones(1, np.float32)}


class StreamingModel:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        self._encoder = open_session(folder / "encoder.onnx", threads, spins=False)
        self._vocoder = open_session(folder / "vocoder.onnx", threads, spins=False)
        self._source_name = self._vocoder.get_inputs()[0].name
        shapes = json.loads((folder / "tails.json").read_bytes())
        self._first_tails = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}

    def encode(self, ids: list[int], style: Samples) -> Encoded:
        outputs = cast(list[np.ndarray], self._encoder.run(None, encoder_inputs(ids, style)))
        durations, pitch, features, source, adain = (output[0] for output in outputs)
        return Encoded(durations, pitch.ravel(), features.T, source, adain)

    def windows(
        self, encoded: Encoded, statistics: Samples, start: int, end: int
    ) -> Iterator[Samples]:
        """Yield the audio from step `start` to about `end`, both of which should lie in silence.

        `statistics` holds the mean of each normalised channel, and then its deviation's logarithm.
        """
        gains = encoded.adain[0] / np.exp(statistics[1])
        inputs = {"gains": gains, "offsets": encoded.adain[1] - statistics[0] * gains}
        source = np.pad(encoded.source, (layout.SOURCE_LEAD, 0), "edge")[None]
        tails, lead, end = self._first_tails, layout.AUDIO_LEAD, min(end + LAG_STEPS, encoded.steps)
        sizes = itertools.chain(FIRST_WINDOWS, itertools.repeat(WINDOW))
        while start < end:
            stop = min(start + next(sizes), end)
            last_sample = stop * STEP_SAMPLES + layout.SOURCE_WINDOW - layout.SOURCE_HOP
            inputs[self._source_name] = source[:, start * STEP_SAMPLES : last_sample]
            inputs["features"] = encoded.features[start:stop]
            pcm, *next_tails = cast(list[Samples], self._vocoder.run(None, inputs | tails))
            yield pcm.ravel()[lead:]
            start, tails, lead = stop, dict(zip(tails, next_tails, strict=True)), 0
