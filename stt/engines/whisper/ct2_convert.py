"""Converts a Whisper checkpoint to CTranslate2 int8. CTranslate2's own converter needs torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from ....runtime.models.weights import Weights, open_weights
from .config import read_config


def convert(weights: Path, folder: Path) -> None:
    source = weights.parent
    config = read_config(source)
    read, _ = open_weights(weights)
    spec: Any = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _stack(spec.encoder, read, "model.encoder")
    _stack(spec.decoder, read, "model.decoder")
    _linear(spec.encoder.conv1, read, "model.encoder.conv1")
    _linear(spec.encoder.conv2, read, "model.encoder.conv2")
    spec.decoder.embeddings.weight = read("model.decoder.embed_tokens.weight")
    spec.decoder.projection.weight = read("model.decoder.embed_tokens.weight")

    generation = json.loads((source / "generation_config.json").read_bytes())
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    # One token is the empty string, by which CTranslate2 knows a multilingual model.
    tokens = map(tokenizer.id_to_token, range(config["vocab_size"]))
    spec.register_vocabulary([f"<|{i}|>" if t is None else t for i, t in enumerate(tokens)])
    spec.validate()
    spec.optimize("int8")
    spec.save(str(folder))
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")


def _stack(spec: Any, read: Weights, stack: str) -> None:
    spec.position_encodings.encodings = read(f"{stack}.embed_positions.weight")
    _norm(spec.layer_norm, read, f"{stack}.layer_norm")
    for index, layer in enumerate(spec.layer):
        name = f"{stack}.layers.{index}"
        _attention(layer.self_attention, read, f"{name}.self_attn", ["q k v", "out"])
        if hasattr(layer, "attention"):
            _attention(layer.attention, read, f"{name}.encoder_attn", ["q", "k v", "out"])
        _norm(layer.ffn.layer_norm, read, f"{name}.final_layer_norm")
        _linear(layer.ffn.linear_0, read, f"{name}.fc1")
        _linear(layer.ffn.linear_1, read, f"{name}.fc2")


def _attention(spec: Any, read: Weights, name: str, fused: list[str]) -> None:
    _norm(spec.layer_norm, read, f"{name}_layer_norm")
    for linear, parts in zip(spec.linear, fused, strict=True):
        _linear(linear, read, *(f"{name}.{part}_proj" for part in parts.split()))


def _linear(spec: Any, read: Weights, *names: str) -> None:
    matrices = [read(f"{name}.weight") for name in names]
    biases = [
        np.zeros(len(matrix), np.float32) if name.endswith("k_proj") else read(f"{name}.bias")
        for name, matrix in zip(names, matrices, strict=True)
    ]
    spec.weight, spec.bias = np.concatenate(matrices), np.concatenate(biases)


def _norm(spec: Any, read: Weights, name: str) -> None:
    spec.gamma, spec.beta = read(f"{name}.weight"), read(f"{name}.bias")
