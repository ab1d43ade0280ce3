"""Rebuilds the slow parts of a Piper voice's text encoder, for which first audio waits.

The export is thousands of small steps, which mask a padding that one sentence never has, and weigh
every relative position though only nine count. Here each phoneme is a row, and the same result
takes two thirds of the work. A voice that does not come out the same keeps its export.
"""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...runtime.models.checks import outputs_of, require_same
from ...runtime.models.graphs import MICROSOFT, Builder, save_part, upstream

_POINTS = np.array([0, 1, -1, 2, -0.5])  # These give `_Graph.three_taps` the least rounding error.


def _powers(terms: int) -> np.ndarray:
    """Return the matrix that evaluates a polynomial at `_POINTS` and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


class _Graph(Builder):
    """Builds the encoder's layers. `name` is a VITS module, the prefix of its weights' names."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.weights = weights

    def rows(self, length: str, step: int = 1) -> str:
        return self.op("Range", 0, self.op("Squeeze", length), step)

    def linear(self, x: str, name: str, scale: float = 1) -> str:
        matrix, bias = (scale * self.weights[f"{name}.{part}"] for part in ("weight", "bias"))
        return self.op("Gemm", x, matrix[..., 0].T, bias)

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.gamma"], self.weights[f"{name}.beta"]
        return self.op("LayerNormalization", x, gain, bias)

    def three_taps(self, x: str, name: str, length: str) -> str:
        """Convolve with Winograd's F(4, 3), which makes four rows from six products, not twelve."""
        kernel = self.weights[f"{name}.weight"]
        sixes = self.op("Add", self.rows(length, step=4), np.arange(6)[:, None])
        tiles = self.op("Gather", self.op("Pad", x, [1, 0, 4, 0]), sixes)
        tiles = self.op("MatMul", np.linalg.inv(_powers(6)).T, self.op("Reshape", tiles, [6, -1]))
        parts = [f"{tiles}.{point}" for point in range(6)]
        self.op("Split", self.op("Reshape", tiles, [-1, kernel.shape[1]]), outputs=parts)
        matrices = np.einsum("pk,oik->pio", _powers(3), kernel)
        products = [self.op("MatMul", *pair) for pair in zip(parts, matrices, strict=True)]
        y = self.op("Reshape", self.op("Concat", *products, axis=1), [0, 6, -1])
        y = self.op("Reshape", self.op("MatMul", _powers(4).T, y), [-1, len(kernel)])
        return self.op("Add", self.op("Slice", y, [0], length), self.weights[f"{name}.bias"])

    def attention(self, x: str, name: str, length: str) -> str:
        """Add relative attention: each of `near` neighbours has a key and value by distance."""
        near_keys, near_values = (self.weights[f"{name}.emb_rel_{part}"][0] for part in "kv")
        (near, size), reach = near_keys.shape, len(near_keys) // 2

        def heads(part: str, order: list[int], scale: float = 1) -> str:
            y = self.op("Reshape", self.linear(x, f"{name}.conv_{part}", scale), [0, -1, size])
            return self.op("Transpose", y, perm=order)

        def pick(y: str, columns: str) -> str:
            each_head = [self.weights[f"{name}.conv_q.bias"].size // size, 1, 1]
            return self.op("GatherElements", y, self.op("Expand", columns, each_head), axis=2)

        queries, across = heads("q", [1, 0, 2], size**-0.5), self.rows(length)
        down = self.op("Reshape", across, [-1, 1])
        # More distant phonemes get the key of zeros at either end.
        by_distance = self.op("MatMul", queries, np.pad(near_keys.T, [(0, 0), (1, 1)]))
        distance = self.op("Sub", self.op("Add", across, reach + 1), down)
        distance = self.op("Clip", distance, 0, near + 1)
        scores = self.op("MatMul", queries, heads("k", [1, 2, 0]))
        shares = self.op("Softmax", self.op("Add", scores, pick(by_distance, distance)))
        padded = self.op("Pad", shares, [0, 0, reach, 0, 0, reach])
        near_shares = pick(padded, self.op("Add", down, np.arange(near)))
        y = self.op("MatMul", shares, heads("v", [1, 0, 2]))
        y = self.op("Add", y, self.op("MatMul", near_shares, near_values))
        y = self.op("Flatten", self.op("Transpose", y, perm=[1, 0, 2]))
        return self.linear(y, f"{name}.conv_o")

    def transformer(self, x: str, name: str) -> str:
        length = self.op("Shape", x, end=1)
        for layer in self._layers(f"{name}.attn_layers.{{}}.conv_q.bias"):
            y = self.attention(x, f"{name}.attn_layers.{layer}", length)
            x = self.norm(self.op("Add", x, y), f"{name}.norm_layers_1.{layer}")
            y = self.op("Relu", self.three_taps(x, f"{name}.ffn_layers.{layer}.conv_1", length))
            y = self.three_taps(y, f"{name}.ffn_layers.{layer}.conv_2", length)
            x = self.norm(self.op("Add", x, y), f"{name}.norm_layers_2.{layer}")
        return x

    def separable(self, x: str, name: str) -> str:
        """Add the dilated convolutions of which the duration predictor is made."""
        for layer in self._layers(f"{name}.convs_sep.{{}}.bias"):
            step, y = 3**layer, self.constant(self.weights[f"{name}.convs_sep.{layer}.bias"])
            padded = self.op("Pad", x, [step, 0, step, 0])
            for tap, gains in enumerate(self.weights[f"{name}.convs_sep.{layer}.weight"][:, 0].T):
                shifted = self.op("Slice", padded, [tap * step], [(tap - 2) * step or 2**31])
                y = self.op("Add", y, self.op("Mul", shifted, gains))
            y = self.op("Gelu", self.norm(y, f"{name}.norms_1.{layer}"), domain=MICROSOFT)
            y = self.norm(self.linear(y, f"{name}.convs_1x1.{layer}"), f"{name}.norms_2.{layer}")
            x = self.op("Add", x, self.op("Gelu", y, domain=MICROSOFT))
        return x

    def _layers(self, weight: str) -> list[int]:
        return [*itertools.takewhile(lambda n: weight.format(n) in self.weights, itertools.count())]


def convert(weights: Path, folder: Path) -> None:
    """Rebuild `piper_split`'s encoder as `encoder.onnx`, or write the reason in `kept.txt`."""
    rebuilt = folder / "encoder.onnx"
    try:
        _rebuild(onnx.load(weights), rebuilt)
        require_same(_sample_outputs(rebuilt), _sample_outputs(weights), within=1e-4)
    except (OSError, MemoryError):  # These say nothing about the graph, so must not be cached.
        raise
    except Exception as error:  # A graph can differ in any way, and its export still works.
        rebuilt.unlink(missing_ok=True)
        (folder / "kept.txt").write_text(repr(error), encoding="utf-8")


def _rebuild(model: onnx.ModelProto, path: Path) -> None:
    graph = _Graph({one.name: numpy_helper.to_array(one) for one in model.graph.initializer})
    nodes = list(model.graph.node)

    def input_of(convolution: str) -> str:
        return next(node.input[0] for node in nodes if f"{convolution}.weight" in node.input)

    def replace(part: Callable[[str, str], str], name: str, first: str, following: str) -> None:
        start, end, made = input_of(f"{name}.{first}"), input_of(following), len(graph.nodes)
        y = part(graph.op("Transpose", graph.op("Squeeze", start, [0])), name)
        graph.op("Unsqueeze", graph.op("Transpose", y), [0], outputs=[end])
        at = next(index for index, node in enumerate(nodes) if end in node.output)
        nodes[at : at + 1] = graph.nodes[made:]

    replace(graph.transformer, "enc_p.encoder", "attn_layers.0.conv_q", "enc_p.proj")
    for name in graph.weights:
        if (block := name.removesuffix(".convs.convs_sep.0.weight")) != name:
            replace(graph.separable, f"{block}.convs", "convs_sep.0", f"{block}.proj")
    model.graph.initializer.extend(graph.constants)
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    inputs, outputs = ([v.name for v in side] for side in (model.graph.input, model.graph.output))
    save_part(model, upstream(nodes, outputs, stop=[]), inputs, outputs, path)


def _sample_outputs(path: Path) -> list[np.ndarray]:
    inputs = {"input": np.arange(30)[None], "input_lengths": [30], "sid": [0]}
    return outputs_of(path, inputs | {"scales": np.array([0, 1, 0], np.float32)})  # No noise.
