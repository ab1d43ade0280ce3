"""Builds Whisper's encoder and decoder as int8 ONNX graphs, from a safetensors checkpoint.

The encoder takes a window of any length. The decoder takes any number of tokens in one run, and
weighs each of the encoder's positions by a bias, so that one position can stand for several.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from ....runtime.models.graphs import MICROSOFT, Builder
from ....runtime.models.weights import Weights, open_weights
from .config import read_config

HEAD_SIZE = 64  # In every size of Whisper.


class _Graph(Builder):
    """Builds Whisper's layers, with a row for each position. `name` is a checkpoint's module."""

    def __init__(self, read: Weights) -> None:
        super().__init__()
        self.read = read

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.read(f"{name}.weight"), self.read(f"{name}.bias")
        return self.op("LayerNormalization", x, gain, bias)

    def linear(self, x: str, *names: str) -> str:
        """Apply several layers to `x` at once, and put their outputs side by side."""
        matrices = [self.read(f"{name}.weight") for name in names]
        biases = [
            np.zeros(len(matrix)) if name.endswith("k_proj") else self.read(f"{name}.bias")
            for name, matrix in zip(names, matrices, strict=True)
        ]
        return self.op("Add", self.multiply(x, np.concatenate(matrices)), np.concatenate(biases))

    def heads(self, x: str, *names: str) -> list[str]:
        """Return each layer's output as [head, position, HEAD_SIZE]."""
        y = self.op("Reshape", self.linear(x, *names), [0, -1, HEAD_SIZE])
        parts = [f"{y}.{index}" for index in range(len(names))]
        self.op("Split", self.op("Transpose", y, perm=[1, 0, 2]), outputs=parts)
        return parts

    def attend(self, query: str, key: str, value: str, bias: str | None, name: str) -> str:
        scale = HEAD_SIZE**-0.5
        scores = self.op("FusedMatMul", query, key, domain=MICROSOFT, transB=1, alpha=scale)
        shares = self.op("Softmax", self.op("Add", scores, bias) if bias else scores)
        y = self.op("Transpose", self.op("MatMul", shares, value), perm=[1, 0, 2])
        return self.linear(self.op("Flatten", y), f"{name}.out_proj")

    def self_attention_heads(self, x: str, layer: str) -> list[str]:
        x = self.norm(x, f"{layer}.self_attn_layer_norm")
        return self.heads(x, *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))

    def feed_forward(self, x: str, layer: str) -> str:
        y = self.linear(self.norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self.op("Add", x, self.linear(self.gelu(y), f"{layer}.fc2"))

    def gelu(self, x: str) -> str:
        return self.op("Gelu", x, domain=MICROSOFT)


def convert(weights: Path, folder: Path) -> None:
    source = weights.parent
    config = read_config(source)
    read, _ = open_weights(weights)
    _build_encoder(_Graph(read), config, folder / "encoder.onnx")
    _build_decoder(_Graph(read), config, folder / "decoder.onnx")
    for name in ("config.json", "generation_config.json", "tokenizer.json"):
        shutil.copyfile(source / name, folder / name)


def _build_encoder(graph: _Graph, config: dict[str, Any], path: Path) -> None:
    """Give the encoding, then the decoder's keys and values for it and for the rows of `fill`."""
    x = "features"
    for name, stride in (("model.encoder.conv1", 1), ("model.encoder.conv2", 2)):
        kernel, bias = graph.read(f"{name}.weight"), graph.read(f"{name}.bias")
        x = graph.gelu(graph.op("Conv", x, kernel, bias, pads=[1, 1], strides=[stride]))
    x = graph.op("Transpose", graph.op("Squeeze", x, [0]))
    places = graph.read("model.encoder.embed_positions.weight")
    x = graph.op("Add", x, graph.op("Slice", places, [0], graph.op("Shape", x, end=1)))
    for index in range(config["encoder_layers"]):
        layer = f"model.encoder.layers.{index}"
        query, key, value = graph.self_attention_heads(x, layer)
        x = graph.op("Add", x, graph.attend(query, key, value, None, f"{layer}.self_attn"))
        x = graph.feed_forward(x, layer)
    outputs = [graph.op("Identity", graph.norm(x, "model.encoder.layer_norm"), outputs=["encoded"])]
    x = graph.op("Concat", "encoded", "fill", axis=0)
    for index in range(config["decoder_layers"]):
        name = f"model.decoder.layers.{index}.encoder_attn"
        key, value = graph.heads(x, f"{name}.k_proj", f"{name}.v_proj")
        outputs.append(graph.op("Identity", key, outputs=[f"audio_key{index}"]))
        outputs.append(graph.op("Identity", value, outputs=[f"audio_value{index}"]))
    inputs = [f"float[1, {config['num_mel_bins']}, frames] features", "float[?, ?] fill"]
    graph.save(inputs, outputs, path)


def _build_decoder(graph: _Graph, config: dict[str, Any], path: Path) -> None:
    """Give the logits that follow the `wanted` tokens, then the keys and values of all so far."""
    table = graph.read("model.decoder.embed_tokens.weight")
    x = graph.op("Gather", table.astype(np.float16), "tokens")
    places = graph.op("Gather", graph.read("model.decoder.embed_positions.weight"), "positions")
    x = graph.op("Add", graph.op("Cast", x, to=TensorProto.FLOAT), places)
    caches: list[str] = []
    for index in range(config["decoder_layers"]):
        layer, cache = f"model.decoder.layers.{index}", [f"key{index}", f"value{index}"]
        caches += cache
        query, *new = graph.self_attention_heads(x, layer)
        key, value = (
            graph.op("Concat", past, one, axis=1, outputs=[f"new_{past}"])
            for past, one in zip(cache, new, strict=True)
        )
        x = graph.op("Add", x, graph.attend(query, key, value, "mask", f"{layer}.self_attn"))
        name = f"{layer}.encoder_attn"
        [query] = graph.heads(graph.norm(x, f"{name}_layer_norm"), f"{name}.q_proj")
        key, value = (f"audio_{past}" for past in cache)
        x = graph.op("Add", x, graph.attend(query, key, value, "audio_bias", name))
        x = graph.feed_forward(x, layer)
    x = graph.norm(graph.op("Gather", x, "wanted"), "model.decoder.layer_norm")
    graph.op("Identity", graph.multiply(x, table), outputs=["logits"])
    inputs = [
        *(f"int64[?] {name}" for name in ("tokens", "positions", "wanted")),
        "float[?, ?] mask",
        "float[?] audio_bias",
        *(f"float[?, ?, {HEAD_SIZE}] {kind}{name}" for kind in ("", "audio_") for name in caches),
    ]
    graph.save(inputs, ["logits", *(f"new_{name}" for name in caches)], path)
