"""Turns Silero's graph from many windows of one stream into one window each of many streams."""

from pathlib import Path

import numpy as np
import onnx

from ..runtime.models.checks import outputs_of, require_same


def convert(weights: Path, folder: Path) -> None:
    """Swap the LSTM's time and batch axes. All other layers already treat windows separately."""
    graph = (model := onnx.load(weights)).graph
    into_lstm, out_of_lstm = (node for node in graph.node if node.op_type == "Transpose")
    into_lstm.attribute[0].ints[:] = 2, 0, 1
    out_of_lstm.attribute[0].ints[:] = 1, 2, 0
    for state in (*graph.input[1:], *graph.output[1:]):
        state.type.tensor_type.shape.dim[1].dim_param = "streams"
    del graph.value_info[:]
    onnx.save(model, folder / "model.onnx")
    _check(weights, folder / "model.onnx")


def _check(original: Path, batched: Path) -> None:
    """The layers are found by their order, so check that each stream gets its own result."""
    random = np.random.default_rng(0)
    windows = random.normal(0, 0.1, (3, 576)).astype(np.float32)
    h, c = random.normal(0, 0.1, (2, 1, 3, 128)).astype(np.float32)
    scores, *states = outputs_of(batched, {"input": windows, "h": h, "c": c})
    for one in ([0], [2]):
        alone = outputs_of(original, {"input": windows[one], "h": h[:, one], "c": c[:, one]})
        require_same([scores[one], *(state[:, one] for state in states)], alone, within=1e-4)
