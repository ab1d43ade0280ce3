"""Turns Silero's graph from many windows of one stream into one window each of many streams."""

from pathlib import Path

import onnx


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
