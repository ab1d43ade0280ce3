"""Builds Parakeet's encoder and decoder as int8 ONNX graphs, from a safetensors checkpoint.

The encoder is a Conformer, and takes a window of any length. The decoder takes one token, and
scores what may follow it at each of several frames.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from ....runtime.models.graphs import MICROSOFT, Builder
from ....runtime.models.weights import open_weights
from .shape import MAX_FRAMES, MELS, TAPPED_LAYERS

BATCH_NORM_EPSILON = 1e-5
V3_TOKENS = 8193  # Other versions know other languages, and the turn model is not fitted to them.


class _Graph(Builder):
    """Builds Parakeet's layers, with a row for each frame. `name` is a checkpoint's module."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self._weights = weights

    def read(self, name: str) -> np.ndarray:
        """The file is opened anew, since what has been read of an open one stays in memory."""
        return open_weights(self._weights)[0](name)

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.read(f"{name}.weight"), self.read(f"{name}.bias")
        return self.op("LayerNormalization", x, gain, bias)

    def project(self, x: str, *names: str, gain: float = 1) -> str:
        """Apply several layers without a bias to `x`, and put their outputs side by side."""
        matrix = np.concatenate([self.read(f"{name}.weight") for name in names])
        return self.multiply(x, gain * matrix.reshape(len(matrix), -1))

    def linear(self, x: str, name: str) -> str:
        return self.op("Add", self.project(x, name), self.read(f"{name}.bias"))

    def silu(self, x: str) -> str:
        return self.op("QuickGelu", x, domain=MICROSOFT, alpha=1.0)

    def split(self, x: str, count: int, axis: int) -> list[str]:
        parts = [f"{x}.{index}" for index in range(count)]
        self.op("Split", x, outputs=parts, axis=axis)
        return parts

    def subsample(self, mels: str) -> str:
        """Turn eight rows of mels into one frame."""
        x = self.op("Unsqueeze", mels, [0, 1])
        for index in (0, 2, 3, 5, 6):
            name = f"encoder.subsampling.layers.{index}"
            kernel, is_depthwise = self.read(f"{name}.weight"), index in (2, 5)
            halves: dict[str, Any] = (
                {"pads": [1] * 4, "strides": [2, 2]} if kernel.shape[-1] > 1 else {}
            )
            groups = len(kernel) if is_depthwise else 1
            x = self.op("Conv", x, kernel, self.read(f"{name}.bias"), group=groups, **halves)
            x = x if is_depthwise else self.op("Relu", x)
        x = self.op("Flatten", self.op("Transpose", x, perm=[0, 2, 1, 3]), axis=2)
        return self.linear(x, "encoder.subsampling.linear")

    def feed_forward(self, x: str, name: str) -> str:
        y = self.silu(self.project(x, f"{name}.linear1"))
        return self.project(y, f"{name}.linear2", gain=0.5)

    def measure_distances(self, x: str, heads: int) -> None:
        """Find the rows of `_sinusoids` that these frames need, and which each pair of them has."""
        count = self.op("Shape", x, end=1)
        self.op("Sub", [MAX_FRAMES], count, outputs=["least_distance"])
        self.op("Add", [MAX_FRAMES], count, outputs=["end_of_distances"])
        places = self.op("Range", 0, self.op("Squeeze", count), 1)
        rows = self.op("Add", self.op("Sub", self.op("Unsqueeze", places, [1]), places), count)
        self.op("Expand", rows, [heads, 1, 1], outputs=["distances"])

    def attend(self, x: str, name: str) -> str:
        """Attend by content and by distance, as Transformer-XL does."""
        by_content, by_distance = (self.read(f"{name}.bias_{one}")[:, None] for one in "uv")
        heads, _, size = by_content.shape
        y = self.project(x, *(f"{name}.{part}_proj" for part in "qkv"))
        y = self.op("Transpose", self.op("Reshape", y, [0, -1, size]), perm=[1, 0, 2])
        query, key, value = self.split(y, 3, axis=0)
        table = _sinusoids(heads * size) @ self.read(f"{name}.relative_k_proj.weight").T
        table = table.reshape(-1, heads, size).transpose(1, 0, 2)
        distances = self.op("Slice", table, "least_distance", "end_of_distances", [1])

        def scores(bias: np.ndarray, keys: str) -> str:
            biased = self.op("Add", query, bias)
            return self.op(
                "FusedMatMul", biased, keys, domain=MICROSOFT, transB=1, alpha=size**-0.5
            )

        near = self.op("GatherElements", scores(by_distance, distances), "distances", axis=2)
        shares = self.op("Softmax", self.op("Add", scores(by_content, key), near))
        y = self.op("Transpose", self.op("MatMul", shares, value), perm=[1, 0, 2])
        return self.project(self.op("Flatten", y), f"{name}.o_proj")

    def convolve(self, x: str, name: str) -> str:
        signal, gate = self.split(self.project(x, f"{name}.pointwise_conv1"), 2, axis=1)
        y = self.op("Mul", signal, self.op("Sigmoid", gate))
        gain, bias, mean, variance = (
            self.read(f"{name}.norm.{one}")
            for one in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        kernel = self.read(f"{name}.depthwise_conv.weight")[..., None] * gain[:, None, None, None]
        # onnxruntime is quick at a depthwise convolution only if it has two dimensions.
        y = self.op("Unsqueeze", self.op("Transpose", y), [0, 3])
        pads = [kernel.shape[2] // 2, 0] * 2
        y = self.op("Conv", y, kernel, bias - mean * gain, group=len(kernel), pads=pads)
        y = self.op("Transpose", self.op("Squeeze", y, [0, 3]))
        return self.project(self.silu(y), f"{name}.pointwise_conv2")

    def conformer_layer(self, x: str, layer: int) -> str:
        name = f"encoder.layers.{layer}"
        y = self.norm(x, f"{name}.norm_feed_forward1")
        x = self.op("Add", x, self.feed_forward(y, f"{name}.feed_forward1"))
        y = self.norm(x, f"{name}.norm_self_att")
        x = self.op("Add", x, self.attend(y, f"{name}.self_attn"))
        y = self.norm(x, f"{name}.norm_conv")
        x = self.op("Add", x, self.convolve(y, f"{name}.conv"))
        y = self.norm(x, f"{name}.norm_feed_forward2")
        x = self.op("Add", x, self.feed_forward(y, f"{name}.feed_forward2"))
        return self.norm(x, f"{name}.norm_out")

    def lstm_layer(self, x: str, layer: int) -> str:
        def both(kind: str) -> list[np.ndarray]:
            return [self.read(f"decoder.lstm.{kind}_{part}_l{layer}") for part in ("ih", "hh")]

        by_input, by_state = map(self.multiply, (x, f"hidden{layer}"), both("weight"))
        gates = self.op("Sum", by_input, by_state, sum(both("bias")))
        write, keep, new, show = self.split(gates, 4, axis=1)
        kept = self.op("Mul", self.op("Sigmoid", keep), f"cell{layer}")
        written = self.op("Mul", self.op("Sigmoid", write), self.op("Tanh", new))
        cell = self.op("Add", kept, written, outputs=[f"new_cell{layer}"])
        shown = self.op("Sigmoid", show), self.op("Tanh", cell)
        return self.op("Mul", *shown, outputs=[f"new_hidden{layer}"])


def convert(weights: Path, folder: Path) -> None:
    config = json.loads(weights.with_name("config.json").read_bytes())
    if (config.get("model_type"), config.get("vocab_size")) != ("parakeet_tdt", V3_TOKENS):
        raise ValueError("this is not a checkpoint of Parakeet TDT 0.6B v3")
    _build_encoder(_Graph(weights), config["encoder_config"], folder / "encoder.onnx")
    _build_decoder(_Graph(weights), config, folder / "decoder.onnx")
    for name in ("config.json", "tokenizer.json"):
        shutil.copyfile(weights.with_name(name), folder / name)


def _build_encoder(graph: _Graph, config: dict[str, Any], path: Path) -> None:
    """Give the frames for the decoder, and the same frames as the tapped layers give them."""
    layers, taps = config["num_hidden_layers"], list[str]()
    x = graph.subsample("mels")
    graph.measure_distances(x, config["num_attention_heads"])
    for layer in range(layers):
        x = graph.conformer_layer(x, layer)
        taps += [x] * (layer + 1 in TAPPED_LAYERS)
        if (layer + 1) % 6 == 0:
            print(f"{100 * (layer + 1) // layers}%", flush=True)
    graph.op("Identity", graph.linear(x, "encoder_projector"), outputs=["encoded"])
    graph.op("Concat", *taps, axis=1, outputs=["taps"])
    graph.save([f"float[?, {MELS}] mels"], ["encoded", "taps"], path)


def _build_decoder(graph: _Graph, config: dict[str, Any], path: Path) -> None:
    """Give the logits of the next token and of its duration at each frame, then the new state."""
    table = graph.read("decoder.embedding.weight").astype(np.float16)
    x = graph.op("CastLike", graph.op("Gather", table, "token"), "encoded")
    states: list[str] = []
    for layer in range(config["num_decoder_layers"]):
        x = graph.lstm_layer(x, layer)
        states += [f"hidden{layer}", f"cell{layer}"]
    x = graph.op("Relu", graph.op("Add", "encoded", graph.linear(x, "decoder.decoder_projector")))
    graph.op("Identity", graph.linear(x, "joint.head"), outputs=["logits"])
    inputs = ["int64[1] token", *(f"float[?, ?] {name}" for name in ("encoded", *states))]
    graph.save(inputs, ["logits", *(f"new_{name}" for name in states)], path)


def _sinusoids(size: int) -> np.ndarray:
    """Return a row for each distance from a key to its query, from -MAX_FRAMES to MAX_FRAMES."""
    angles = np.arange(-MAX_FRAMES, MAX_FRAMES + 1)[:, None] / 1e4 ** (np.arange(0, size, 2) / size)
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(-1, size).astype(np.float32)
