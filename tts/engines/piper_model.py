"""Runs a Piper voice's network: in windows if its graph can be split, or else whole."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from onnxruntime import InferenceSession

from ...runtime.models.convert import converted
from ...runtime.models.sessions import open_session
from ..voice import Samples

log = logging.getLogger(__name__)

# Sizes are in the model's frames, about 12 ms each. The first window has to outlast a voice's
# leading silence; the usual size bounds how long another call's first audio waits.
FIRST_WINDOW, WINDOW = 11, 24
MAX_WINDOW = 48  # This is for a voice that would fall behind with smaller windows.
# The earlier stages are light and their context is wide, so they work up to this far ahead.
FLOW_AHEAD, COARSE_AHEAD = 144, 96
LIGHT_VOCODER_BYTES = 4_000_000  # The fine stage is 1 MB in a medium voice, 13 MB in a high one.
# A window may take this share of the audio already made, so that a busy core leaves no gap.
HEADROOM = 0.5

_PRIOR = "prior"

Inputs = dict[str, np.ndarray]
Plan = dict[str, Any]
Opener = Callable[..., InferenceSession]


class _Stage:
    """A part of the network after the encoder, which can compute any window of its output."""

    def __init__(self, folder: Path, name: str, plan: Plan, opener: Opener) -> None:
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

    def __init__(self, stage: _Stage, source: "_StageOutput | None") -> None:
        """Without a `source`, the stage reads the prior."""
        self._stage, self._source = stage, source
        self._frames, self.output = 0, np.zeros(0, np.float32)

    def extend(self, encoded: Inputs, needed: int, ahead: int) -> Iterator[None]:
        """Compute up to frame `needed`, or `ahead` more frames if further. Yield after each run."""
        stage, up, total = self._stage, self._stage.upsampling, encoded[_PRIOR].shape[-1]
        if min(needed, total) <= self._frames:
            return
        end = min(max(needed, self._frames + min(ahead, stage.ahead)), total)
        if self._source:
            yield from self._source.extend(encoded, end + stage.context, ahead)
        source = self._source.output if self._source else encoded[_PRIOR]
        new = stage.window(source, encoded, self._frames, end)
        if self.output.shape[-1] != total * up:
            done, self.output = self.output, np.zeros((*new.shape[:-1], total * up), np.float32)
            self.output[..., : self._frames * up] = done[..., : self._frames * up]
        self.output[..., self._frames * up : end * up], self._frames = new, end
        yield

    def keep(self, start: int, end: int) -> None:
        """Forget all but the frames from `start` to `end`, and count from `start`."""
        up, last = self._stage.upsampling, min(end, self._frames)
        self.output, self._frames = self.output[..., start * up : last * up], last - start
        if self._source:
            self._source.keep(start, end)


# It runs in float32 on onnxruntime: int8 saves only 2 to 18%, with errors just 17 to 32 dB down.
# Windows are not batched: in a batch of four each takes 0.71 to 1.17 of the time, and first audio
# would wait for all four.
class WindowedModel:
    """Runs the encoder once for a phrase, then the later stages one window at a time."""

    def __init__(self, encoder: Path, folder: Path, plan: Plan, rate: int, opener: Opener) -> None:
        if (folder / "fine.onnx").stat().st_size < LIGHT_VOCODER_BYTES:
            # A second thread would start a sentence 5 ms sooner, for a quarter more CPU.
            opener = partial(opener, threads=1)
        self._encoder = opener(encoder)
        self._encoded = [_PRIOR, *(output.name for output in self._encoder.get_outputs()[2:])]
        self.per_frame = {_PRIOR, *(name for stage in plan.values() for name in stage["per_frame"])}
        *self.flow, self.coarse, self.fine = (_Stage(folder, name, plan, opener) for name in plan)
        self.frame_samples = self.coarse.upsampling * self.fine.upsampling
        self.frame_s = self.frame_samples / rate
        self.rtf = 0.0  # A moving average of the real-time factor.

    def encode(self, inputs: Inputs) -> tuple[np.ndarray, Inputs]:
        """Return each id's duration in frames, and what the later stages read."""
        durations, *outputs = cast(list[np.ndarray], self._encoder.run(None, inputs))
        return durations.ravel().astype(int), dict(zip(self._encoded, outputs, strict=True))

    def start(self) -> "WindowedRendering":
        return WindowedRendering(self)


class WindowedRendering:
    """Renders one phrase, whose frames may come from several runs of the encoder.

    All after the encoder is convolution, so frames that are joined come out as one sound.
    """

    def __init__(self, model: WindowedModel) -> None:
        self._model, source = model, None
        for layer in model.flow:
            source = _StageOutput(layer, source)
        self._coarse = _StageOutput(model.coarse, source)
        self._sizes = window_sizes(model.rtf, model.coarse.context)
        self._margin = math.ceil(model.fine.context / model.coarse.upsampling)
        self._context = max(stage.context for stage in (*model.flow, model.coarse)) + self._margin
        self._encoded: Inputs = {}
        self._frame_of_id = np.zeros(0, int)
        self._forgotten = self._spoken = self._final = 0  # The last two count from the first.

    def encode(self, inputs: Inputs, first_id: int = 0) -> np.ndarray:
        """Append the frames from `first_id` on. Return the sample at which each id starts.

        They replace the frames that the last call of `windows` did not reach.
        """
        durations, encoded = self._model.encode(inputs)
        starts = np.concatenate([[0], np.cumsum(durations)])
        if self._encoded:
            start, first = max(0, self._spoken - self._context), starts[first_id]
            for name in self._model.per_frame:
                parts = self._encoded[name][..., start : self._final], encoded[name][..., first:]
                encoded[name] = np.concatenate(parts, axis=-1)
            self._coarse.keep(start, self._final)
            self._forgotten += start
            self._spoken, self._final = self._spoken - start, self._final - start
        self._encoded, self._frame_of_id = encoded, starts - starts[first_id] + self._final
        return (self._frame_of_id + self._forgotten) * self._model.frame_samples

    def windows(self, end_id: int | None = None) -> Iterator[Samples]:
        """Yield the audio up to `end_id`, or to the end. The frames after it are only context."""
        model, encoded, up = self._model, self._encoded, self._model.coarse.upsampling
        self._final = int(self._frame_of_id[-1 if end_id is None else end_id])
        # The last samples depend on the next frames, and so wait for the real ones.
        last = self._final - (0 if end_id is None else self._margin)
        while (start := self._spoken) < last:
            end, done = min(start + next(self._sizes), last), self._forgotten + start
            began, has_slack = time.perf_counter(), done > WINDOW
            ahead = min(done * has_slack, self._final - start)
            for _ in self._coarse.extend(encoded, end + self._margin, ahead):
                if has_slack:  # Yield after each run, so that another call waits for only one.
                    yield np.zeros(0, np.float32)
            pcm = model.fine.window(self._coarse.output, encoded, start * up, end * up).ravel()
            if not has_slack:
                frames = end - start + 2 * model.coarse.context
                rtf = (time.perf_counter() - began) / model.frame_s / frames
                model.rtf += (rtf - model.rtf) * (0.2 if model.rtf else 1)
            self._spoken = end
            yield pcm


def _fastest_encoder(folder: Path, voice: str) -> Path:
    export = folder / "encoder.onnx"
    rebuilt = converted(f"{__package__}.piper_encoder", export, f"{voice}-encoder")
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

    def start(self) -> "WholeRendering":
        return WholeRendering(self._session, self._rate)


class WholeRendering:
    def __init__(self, session: InferenceSession, rate: int) -> None:
        self._session, self._rate = session, rate
        self._pcm: Samples = np.zeros(0, np.float32)

    def encode(self, inputs: Inputs, first_id: int = 0) -> np.ndarray:
        self._pcm = cast(Samples, self._session.run(None, inputs)[0]).ravel()
        return np.linspace(0, len(self._pcm), inputs["input"].size + 1)

    def windows(self, end_id: int | None = None) -> Iterator[Samples]:
        pcm, rate = self._pcm, self._rate
        return (pcm[start : start + rate] for start in range(0, len(pcm), rate))


@cache  # The speakers of one voice share its model.
def load_model(path: Path, rate: int, threads: int, device: str) -> WindowedModel | WholeModel:
    opener = partial(open_session, threads=threads, device=device, spins=False)
    folder = converted(f"{__package__}.piper_split", path, path.stem)
    plan = json.loads((folder / "plan.json").read_text())
    if reason := plan.get("unsplittable"):
        log.warning("%s can't be streamed (%s): synthesising whole sentences", path.stem, reason)
        return WholeModel(path, rate, opener)
    return WindowedModel(_fastest_encoder(folder, path.stem), folder, plan, rate, opener)
