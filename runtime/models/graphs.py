"""Builds ONNX graphs, finds their parts, and saves one as a model of its own."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper, parser

MICROSOFT = "com.microsoft"  # The domain of onnxruntime's own operators.
# x86 processors without VNNI add two products in 16 bits, which larger weights could overflow.
MAX_INT8_WEIGHT = 64


class Builder:
    """Accumulates a graph. Each method returns the name of the tensor that it has made."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind: str, *inputs: Any, outputs: list[str] | None = None, **options: Any) -> str:
        """Add an operator. Each input is a tensor's name, or a value that becomes a constant."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        outputs = outputs or [f"v{len(self.nodes)}"]
        self.nodes.append(helper.make_node(kind, names, outputs, **options))
        return outputs[0]

    def multiply(self, x: str, matrix: np.ndarray) -> str:
        """Multiply in int8, with a scale for each output and for each row of `x`.

        With one scale for all rows, a token's result would depend on the others in its run.
        """
        peaks = self.op("ReduceMax", self.op("Abs", x), axes=[-1])
        return self.multiply_int8(x, peaks, *int8_weights(matrix.T))

    def multiply_int8(self, x: str, peaks: str, levels: Any, scales: Any) -> str:
        """Multiply by `int8_weights`. Each row of `x` is scaled by its own peak."""
        peaks, step, zero = self.op("Max", peaks, 1e-12), 1 / 127, np.uint8(128)
        x = self.op("QuantizeLinear", self.op("Div", x, peaks), step, zero)
        y = self.op("MatMulIntegerToFloat", x, levels, step, scales, zero, domain=MICROSOFT)
        return self.op("Mul", y, peaks)

    def save(self, inputs: list[str], outputs: list[str], path: Path) -> None:
        model = parser.parse_model(f"""
            <ir_version: 9, opset_import: ["": 17, "{MICROSOFT}": 1]>
            {path.stem} ({", ".join(inputs)}) => ({", ".join(f"float[] {o}" for o in outputs)}) {{}}
        """)
        model.graph.node.extend(self.nodes)
        model.graph.initializer.extend(self.constants)
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.bin")


def int8_weights(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix's levels, and a scale for each of its columns."""
    scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / MAX_INT8_WEIGHT
    return np.rint(matrix / scales).astype(np.int8), scales


def downstream(nodes: list[NodeProto], sources: list[str]) -> set[str]:
    """Return `sources` and every tensor that is computed from them."""
    tensors = set(sources)
    for node in nodes:
        if tensors.intersection(node.input):
            tensors.update(node.output)
    return tensors


def upstream(nodes: list[NodeProto], outputs: list[str], stop: list[str]) -> list[NodeProto]:
    """Return the nodes that are needed to compute `outputs`, given the tensors in `stop`."""
    needed, given, found = set(outputs), set(stop), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            found.append(node)
            needed.update(name for name in node.input if name and name not in given)
    return found[::-1]


def save_part(
    model: ModelProto, nodes: list[NodeProto], inputs: list[str], outputs: list[str], path: Path
) -> None:
    """Save `nodes` as a model of their own, with only the weights that they use."""
    declared = {value.name: value for value in (*model.graph.input, *model.graph.output)}

    def describe(name: str) -> onnx.ValueInfoProto:
        unknown = helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None])
        return declared.get(name, unknown)

    used = {name for node in nodes for name in node.input}
    weights = [tensor for tensor in model.graph.initializer if tensor.name in used]
    sources, results = [*map(describe, inputs)], [*map(describe, outputs)]
    graph = helper.make_graph(nodes, path.stem, sources, results, weights)
    stage = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    onnx.save(stage, path)
