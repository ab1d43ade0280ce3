"""Converts Kokoro's ONNX export into an encoder and a vocoder that streams, both in int8.

`reference.onnx` is the export's own vocoder, with the means and deviations of its normalisations
as outputs. Each voice is calibrated against it.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, helper, numpy_helper

from ....runtime.models.checks import require_same
from ....runtime.models.graphs import MICROSOFT, Builder, int8_weights, save_part, upstream
from .export import DURATIONS, INPUTS, refusing_other_exports
from .layout import STYLE_SIZE
from .model import StreamingModel
from .reference import ReferenceVocoder
from .vocoder_graph import GENERATOR, VocoderGraph

PITCH = "/decoder/decoder/Unsqueeze_output_0"
FEATURES = "/decoder/decoder/decode.3/Div_4_output_0"
SOURCE = f"{GENERATOR}Reshape_3_output_0"
SPECTRUM = f"{GENERATOR}Concat_3_output_0"
_SOURCE_SHAPE = helper.make_tensor_value_info(SOURCE, onnx.TensorProto.FLOAT, [1, None])
_MIN_INT8_WEIGHTS = 100_000  # Smaller layers take no time.


def convert(weights: Path, folder: Path) -> None:
    """The cuts are found by name, so the parts are tried before they are kept."""
    export = onnx.load(weights)
    with refusing_other_exports():
        export.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        export.graph.output.append(_SOURCE_SHAPE)
        vocoder = _save_vocoder(export, folder)
        _save_reference(export, vocoder, folder)
        _save_encoder(export, vocoder, folder)
        del export, vocoder
        _check(folder)


def _save_vocoder(export: ModelProto, folder: Path) -> VocoderGraph:
    vocoder = VocoderGraph(export)
    vocoder.build(SPECTRUM)
    stft = upstream([*export.graph.node], [SPECTRUM], stop=[SOURCE])
    used = {name for node in stft for name in node.input}
    constants = [*vocoder.constants, *(one for one in export.graph.initializer if one.name in used)]
    nodes, (inputs, outputs) = [*stft, *vocoder.nodes], vocoder.inputs_and_outputs()
    graph = helper.make_graph(nodes, "vocoder", [_SOURCE_SHAPE, *inputs], outputs, constants)
    model = helper.make_model(graph, opset_imports=export.opset_import)
    model.ir_version = export.ir_version
    onnx.save(model, folder / "vocoder.onnx")
    (folder / "tails.json").write_text(json.dumps(vocoder.tails))
    return vocoder


def _save_reference(export: ModelProto, vocoder: VocoderGraph, folder: Path) -> None:
    made_by = {output: node for node in export.graph.node for output in node.output}
    means, deviations = [], []
    for name in vocoder.norms:
        node = made_by[f"{GENERATOR}{name}/Conv_output_0"]
        for side in (0, 0, 0, 1):  # This goes back past Snake's sum, the offset and the gain.
            node = made_by[node.input[side]]
        centred, deviation = node.input
        means.append(made_by[centred].input[1])
        deviations.append(deviation)
    joined = helper.make_node("Concat", [*means, *deviations], ["statistics"], axis=1)
    inputs, outputs = [SOURCE, FEATURES, "style"], ["waveform", "statistics"]
    nodes = upstream([*export.graph.node, joined], outputs, stop=inputs)
    save_part(export, nodes, inputs, outputs, folder / "reference.onnx")


def _save_encoder(export: ModelProto, vocoder: VocoderGraph, folder: Path) -> None:
    graph, outputs = _EncoderGraph(export), [DURATIONS, PITCH, FEATURES, SOURCE]
    for node in upstream([*export.graph.node], outputs, stop=[]):
        graph.copy(node)
    graph.add_style_layers(vocoder.style_layers)
    export.graph.initializer.extend(graph.constants)
    save_part(export, graph.nodes, INPUTS, [*outputs, "adain"], folder / "encoder.onnx")


class _EncoderGraph(Builder):
    """Copies the export's nodes, and turns its large layers into int8."""

    def __init__(self, export: ModelProto) -> None:
        super().__init__()
        self._weights = {tensor.name: tensor for tensor in export.graph.initializer}
        self._quantized: dict[str, list[str]] = {}  # The layers of ALBERT share their weights.

    def copy(self, node: NodeProto) -> None:
        weights = self._weights.get(node.input[1]) if node.op_type in ("Conv", "MatMul") else None
        # A shortcut reads the pitch in hertz, beside which its other inputs would round to zero.
        if not weights or np.prod(weights.dims) < _MIN_INT8_WEIGHTS or "conv1x1" in node.name:
            return self.nodes.append(node)
        x, kernel = node.input[0], numpy_helper.to_array(weights)
        if node.op_type == "MatMul":
            self.op("Identity", self._multiply(x, kernel, weights.name), outputs=[*node.output])
            return
        taps, x = kernel.shape[2], self.op("Transpose", self.op("Squeeze", x, [0]))
        x = self.op("Pad", x, [taps // 2, 0, taps // 2, 0])
        shifted = [self.op("Slice", x, [tap], [tap + 1 - taps or 2**31]) for tap in range(taps)]
        x, matrix = self.op("Concat", *shifted, axis=1), kernel.T.reshape(-1, len(kernel))
        y = self.op("Add", self._multiply(x, matrix, weights.name), node.input[2])
        self.op("Unsqueeze", self.op("Transpose", y), [0], outputs=[*node.output])

    def add_style_layers(self, layers: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """Add `adain`: what the style makes of the vocoder's gains, and then of its offsets."""
        matrix = np.hstack([weights.reshape(2, -1, STYLE_SIZE // 2) for weights, _ in layers])
        bias = np.hstack([bias.reshape(2, -1) for _, bias in layers]) + np.array([[1.0], [0.0]])
        style = self.op("Slice", "style", [0], [STYLE_SIZE // 2], [1])
        y = self.op("Gemm", style, matrix.reshape(-1, STYLE_SIZE // 2).T, bias.ravel())
        self.op("Reshape", y, [1, 2, -1], outputs=["adain"])

    def _multiply(self, x: str, matrix: np.ndarray, name: str) -> str:
        if name not in self._quantized:
            self._quantized[name] = [*map(self.constant, int8_weights(matrix))]
        peaks = self.op("ReduceMax", self.op("Abs", x), [-1])
        return self.multiply_int8(x, peaks, *self._quantized[name])


def _check(folder: Path) -> None:
    """With the true statistics, the windows have to be as loud as the export's audio."""
    model, style = StreamingModel(folder), np.zeros((1, STYLE_SIZE), np.float32)
    encoded = model.encode([50, 83, 54, 57], style)
    whole, statistics = ReferenceVocoder(folder).run(encoded, style)
    windows = np.concatenate([*model.windows(encoded, statistics, 0, encoded.steps)])
    require_same([windows.std() / whole[: len(windows)].std()], [np.ones(1)], within=0.2)
