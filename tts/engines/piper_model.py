"""Runs a Piper voice's network: in windows if its graph can be split, or else whole."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from onnxruntime import InferenceSession

from ...runtime.models.convert import converted
from ...runtime.models.files import ModelError
from ...runtime.models.sessions import open_session
from ..voice import Samples

log = logging.getLogger(__name__)

# Sizes are in the model's frames, about 12 ms each. The first window has to outlast a voice's
# leading silence; the usual size bounds how long another call's first audio waits.
FIRST_WINDOW, WINDOW = 11, 24
MAX_WINDOW = 48  # This is for a voice that would fall behind with smaller windows.
# The earlier stages are light and their context is wide, so they work up to this far ahead.
FLOW_AHEAD, COARSE_AHEAD = 144, 48
LIGHT_VOCODER_BYTES = 4_000_000  # The fine stage is 1 MB in a medium voice, 13 MB in a high one.
# A window may take this share of the audio already made, so that a busy core leaves no gap.
HEADROOM = 0.5

Inputs = dict[str, np.ndarray]
Opener = Callable[..., InferenceSession]


class Rendering(NamedTuple):
    """One phrase's phoneme durations, and its audio, which is computed as it is read."""

    samples_per_id: np.ndarray
    windows: Iterator[Samples]


class _Stage:
    """A part of the network after the encoder, which can compute any window of its output."""

    def __init__(self, folder: Path, name: str, plan: dict[str, Any], opener: Opener) -> None:
        self._session = opener(folder / f"{name}.onnx")
        self._plan = plan[name]
        self.context: int = self._plan["context"]
        self.upsampling: int = self._plan["upsampling"]
        self.ahead = COARSE_AHEAD if name == "coarse" else FLOW_AHEAD

    def window(self, source: np.ndarray, encoded: Inputs, start: int, end: int) -> Samples:
        """Compute the output for the input frames from `start` to `end`."""
        left, right = max(0, start - self.context), min(source.shape[-1], end + self.context)
        inputs = {name: encoded[name] for name in self._plan["fixed"]}
        inputs |= {name: encoded[name][..., left:right] for name in self._plan["per_frame"]}
        inputs[self._plan["input"]] = source[..., left:right]
        output = cast(Samples, self._session.run(None, inputs)[0])
        return output[..., (start - left) * self.upsampling : (end - left) * self.upsampling]


class _StageOutput:
    """A stage's output for one phrase, as far as it has been computed."""

    def __init__(self, stage: _Stage, source: "_StageOutput | np.ndarray", encoded: Inputs) -> None:
        self._stage, self._source, self._encoded = stage, source, encoded
        self.total: int = source.total if isinstance(source, _StageOutput) else source.shape[-1]
        self._frames, self.output = 0, np.zeros(0, np.float32)

    def extend(self, needed: int, ahead: int) -> Iterator[None]:
        """Compute up to frame `needed`, or `ahead` more frames if further. Yield after each run."""
        if min(needed, self.total) <= self._frames:
            return
        stage, source, up = self._stage, self._source, self._stage.upsampling
        end = min(max(needed, self._frames + min(ahead, stage.ahead)), self.total)
        if isinstance(source, _StageOutput):
            yield from source.extend(end + stage.context, ahead)
            source = source.output
        new = stage.window(source, self._encoded, self._frames, end)
        if not self._frames:
            self.output = np.zeros((*new.shape[:-1], self.total * up), np.float32)
        self.output[..., self._frames * up : end * up], self._frames = new, end
        yield


# It runs in float32 on onnxruntime: int8 saves only 2 to 18%, with errors just 17 to 32 dB down.
# Windows are not batched: in a batch of four each takes 0.71 to 1.17 of the time, and first audio
# would wait for all four.
class WindowedModel:
    """Runs the encoder once for a phrase, then the later stages one window at a time."""

    def __init__(self, folder: Path, plan: dict[str, Any], rate: int, opener: Opener) -> None:
        if (folder / "fine.onnx").stat().st_size < LIGHT_VOCODER_BYTES:
            # A second thread would start a sentence 5 ms sooner, for a quarter more CPU.
            opener = partial(opener, threads=1)
        self._encoder = opener(_fastest_encoder(folder))
        self._encoded = [output.name for output in self._encoder.get_outputs()]
        *self._flow, self._coarse, self._fine = (_Stage(folder, n, plan, opener) for n in plan)
        self._frame_samples = self._coarse.upsampling * self._fine.upsampling
        self._frame_s = self._frame_samples / rate
        self._rtf = 0.0  # A moving average of the real-time factor.

    def render(self, inputs: Inputs) -> Rendering:
        outputs = cast(list[np.ndarray], self._encoder.run(None, inputs))
        durations, prior = outputs[:2]
        windows = self._windows(prior, dict(zip(self._encoded, outputs, strict=True)))
        return Rendering(durations.ravel() * self._frame_samples, windows)

    def _windows(self, prior: np.ndarray, encoded: Inputs) -> Iterator[Samples]:
        total, context, up = prior.shape[-1], self._coarse.context, self._coarse.upsampling
        source, start = prior, 0
        for layer in self._flow:
            source = _StageOutput(layer, source, encoded)
        coarse = _StageOutput(self._coarse, source, encoded)
        margin = math.ceil(self._fine.context / up)
        for size in window_sizes(self._rtf, context):
            end, has_slack = min(start + size, total), start > WINDOW
            began = time.perf_counter()
            for _ in coarse.extend(end + margin, ahead=start * has_slack):
                if has_slack:  # Yield after each run, so that another call waits for only one.
                    yield np.zeros(0, np.float32)
            pcm = self._fine.window(coarse.output, encoded, start * up, end * up).ravel()
            if not has_slack:
                rtf = (time.perf_counter() - began) / self._frame_s / (end - start + 2 * context)
                self._rtf += (rtf - self._rtf) * (0.2 if self._rtf else 1)
            yield pcm
            if (start := end) == total:
                return


def _fastest_encoder(folder: Path) -> Path:
    export = folder / "encoder.onnx"
    rebuilt = converted(f"{__package__}.piper_encoder", export, f"{folder.name}-encoder")
    if (rebuilt / export.name).exists():
        return rebuilt / export.name
    log.info("The voice's encoder runs as it was exported: %s says why", rebuilt / "kept.txt")
    return export


def window_sizes(rtf: float, context: int) -> Iterator[int]:
    """Yield growing window sizes, each of which can be computed before the audio runs out.

    Every window pays for `context` frames a side, so a slow voice must start with a larger one.
    """
    rtf = min(max(rtf, 0.01), HEADROOM * 0.9)
    smallest = round(2 * context * rtf / (HEADROOM - rtf))
    size = ahead = smallest = min(max(smallest, FIRST_WINDOW), MAX_WINDOW)
    while True:
        yield size
        affordable = int(ahead * HEADROOM / rtf) - 2 * context
        size = max(min(affordable, 3 * size, WINDOW), smallest)
        ahead += size - round((size + 2 * context) * rtf)


class WholeModel:
    """Runs a graph that can't be split. It gives no durations, so ids share the time evenly."""

    def __init__(self, path: Path, rate: int, opener: Opener) -> None:
        self._session = opener(path)
        self._rate = rate

    def render(self, inputs: Inputs) -> Rendering:
        pcm = cast(Samples, self._session.run(None, inputs)[0]).ravel()
        ids = inputs["input"].size
        seconds = (pcm[start : start + self._rate] for start in range(0, len(pcm), self._rate))
        return Rendering(np.full(ids, len(pcm) / ids), seconds)


@cache  # The speakers of one voice share its model.
def load_model(path: Path, rate: int, threads: int, device: str) -> WindowedModel | WholeModel:
    opener = partial(open_session, threads=threads, device=device, spins=False)
    folder = converted(f"{__package__}.piper_split", path, path.stem)
    try:
        plan = json.loads((folder / "plan.json").read_text())
    except (OSError, ValueError) as error:
        raise ModelError(f"{folder} is damaged: delete it and start again.") from error
    if reason := plan.get("unsplittable"):
        log.warning("%s can't be streamed (%s): synthesising whole sentences", path.stem, reason)
        return WholeModel(path, rate, opener)
    return WindowedModel(folder, plan, rate, opener)
