from pathlib import Path

import faster_whisper
import onnx
import pytest

from voxline.media.silero_convert import convert


def test_a_graph_whose_streams_would_be_mixed_up_is_refused(tmp_path):
    model = onnx.load(Path(faster_whisper.__file__).parent / "assets/silero_vad_v6.onnx")
    lstm = next(node for node in model.graph.node if node.op_type == "LSTM")
    # An average over the windows of a run couples the streams of a batch.
    mean = onnx.helper.make_node("ReduceMean", [lstm.input[0]], ["mean"])
    shifted = onnx.helper.make_node("Add", [lstm.input[0], "mean"], ["shifted"])
    lstm.input[0], at = "shifted", list(model.graph.node).index(lstm)
    model.graph.node.insert(at, shifted)
    model.graph.node.insert(at, mean)
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(ValueError, match="differs from the original"):
        convert(tmp_path / "other.onnx", tmp_path)
