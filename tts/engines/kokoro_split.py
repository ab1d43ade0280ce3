"""Splits Kokoro's ONNX graph in two, so that its vocoder need not work on silence.

Kokoro surrounds a phrase with over a second of silence, which is a third of the work on a short
one, and shortening it makes the model swallow syllables. The first part therefore runs whole and
gives durations and pitch; the vocoder gets only the frames that hold speech. It normalises by
averages over time, so each average becomes a weighted one, in which the silence that is kept
stands for all of it.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from ...runtime.models.checks import outputs_of
from ...runtime.models.graphs import downstream, save_part, upstream

DURATIONS = "/encoder/Clip_output_0"
PITCH = "/decoder/decoder/Unsqueeze_output_0"
FEATURES = "/decoder/decoder/decode.3/Div_4_output_0"
_COARSE_BLOCKS = "resblocks.0/", "resblocks.1/", "resblocks.2/", "noise_res.0/"


def convert(weights: Path, folder: Path) -> None:
    """The cuts are found by name, so the parts are tried before they are kept."""
    model = onnx.load(weights)
    try:
        _split(model, folder)
        del model
        _check(folder)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # onnxruntime's errors share no base class.
        cause = str(error).partition("\n")[0]
        raise ValueError(f"it is not onnx-community's export of Kokoro 1.0 ({cause})") from error


def _split(model: onnx.ModelProto, folder: Path) -> None:
    nodes = list(model.graph.node)
    handed_on = [DURATIONS, PITCH, FEATURES]
    if not {output for node in nodes for output in node.output} >= set(handed_on):
        raise ValueError("its tensors have other names")
    inputs = [value.name for value in model.graph.input]
    save_part(model, upstream(nodes, handed_on, []), inputs, handed_on, folder / "encoder.onnx")

    vocoder = upstream(nodes, ["waveform"], [PITCH, FEATURES])
    over_time = downstream(vocoder, [PITCH, FEATURES])
    for node in vocoder:
        if node.op_type == "ReduceMean" and node.input[0] in over_time:
            is_coarse = any(block in node.name for block in _COARSE_BLOCKS)
            shares = "coarse_shares" if is_coarse else "fine_shares"
            node.CopyFrom(helper.make_node("MatMul", [node.input[0], shares], node.output))
    inputs = [PITCH, FEATURES, "style", "coarse_shares", "fine_shares"]
    save_part(model, vocoder, inputs, ["waveform"], folder / "vocoder.onnx")


def _check(folder: Path) -> None:
    """Run both parts. Each tensor and each weighted average has to have the expected length.

    Their audio is not compared with the whole model's, because its phase magnifies any rounding.
    """
    inputs = {"input_ids": np.array([[0, 50, 83, 54, 57, 0]]), "speed": np.ones(1, np.float32)}
    inputs["style"] = np.zeros((1, 256), np.float32)
    durations, inputs[PITCH], inputs[FEATURES] = outputs_of(folder / "encoder.onnx", inputs)
    steps = 2 * int(durations.sum())
    for name, count in (("coarse_shares", 10 * steps), ("fine_shares", 60 * steps + 1)):
        inputs[name] = np.full((1, count, 1), 1 / count, np.float32)
    [audio] = outputs_of(folder / "vocoder.onnx", inputs)
    lengths = durations.size, inputs[PITCH].size, inputs[FEATURES].shape[-1], audio.size
    if lengths != (inputs["input_ids"].size, steps, steps, 300 * steps):
        raise ValueError("its tensors have other lengths")
