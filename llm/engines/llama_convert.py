"""Builds a quantised ONNX graph from a Llama-style checkpoint such as SmolLM2.

On onnxruntime a token takes about half of CTranslate2's time, and the key-value cache is ours
to keep between turns.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, parser

from ...runtime.models.graphs import MICROSOFT, Builder
from ...runtime.models.weights import open_weights

MAX_POSITIONS = 2048
BITS = 8  # 4 is a quarter faster, and answers noticeably worse.
BLOCK = 64


class _Graph(Builder):
    def linear(self, x: str, matrix: np.ndarray) -> str:
        """Add a matrix product that is quantised block by block, so that outliers do no harm."""
        rows, columns = matrix.shape
        blocks = matrix.reshape(rows, -1, BLOCK)
        middle = 2 ** (BITS - 1)
        scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1)[..., None], -1) / -middle
        scales[scales == 0] = 1
        levels = np.clip(np.rint(blocks / scales) + middle, 0, 2 * middle - 1).astype(np.uint8)
        weights = levels, scales[..., 0]
        shape = {"K": columns, "N": rows, "bits": BITS, "block_size": BLOCK}
        # Accuracy level 4 multiplies in int8.
        return self.op("MatMulNBits", x, *weights, domain=MICROSOFT, accuracy_level=4, **shape)


def convert(weights: Path, folder: Path) -> None:
    config = json.loads((weights.parent / "config.json").read_bytes())
    unusual = any(config.get(key) for key in ("rope_scaling", "attention_bias", "mlp_bias"))
    if config.get("model_type") != "llama" or unusual:
        raise ValueError("only plain Llama-style models run locally; serve it and use --llm-url")
    read, names = open_weights(weights)
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    graph = _Graph()

    def norm(x: str, name: str) -> str:
        gain = read(f"{name}.weight")
        return graph.op("SimplifiedLayerNormalization", x, gain, epsilon=config["rms_norm_eps"])

    def linear(x: str, *names: str) -> str:
        return graph.linear(x, np.concatenate([read(f"{name}.weight") for name in names]))

    theta = config.get("rope_parameters", config)["rope_theta"]
    angles = np.outer(range(MAX_POSITIONS), theta ** -(np.arange(0, head_size, 2) / head_size))
    rotary = [graph.constant(wave(angles)) for wave in (np.cos, np.sin)]
    table = read("model.embed_tokens.weight").astype(np.float16)
    x = graph.op("Cast", graph.op("Gather", table, "tokens"), to=TensorProto.FLOAT)
    caches: list[str] = []
    for index in range(config["num_hidden_layers"]):
        layer, cache = f"model.layers.{index}", [f"key{index}", f"value{index}"]
        caches += cache
        h = norm(x, f"{layer}.input_layernorm")
        qkv = linear(h, *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))
        attended = graph.op(
            "GroupQueryAttention",
            *(qkv, "", "", *cache, "last_position", "length", *rotary),
            outputs=[f"attended{index}", *(f"new_{name}" for name in cache)],
            domain=MICROSOFT,
            num_heads=heads,
            kv_num_heads=kv_heads,
            do_rotary=1,
        )
        x = graph.op("Add", x, linear(attended, f"{layer}.self_attn.o_proj"))
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate = linear(h, f"{layer}.mlp.gate_proj")
        gate = graph.op("Mul", gate, graph.op("Sigmoid", gate))
        h = graph.op("Mul", gate, linear(h, f"{layer}.mlp.up_proj"))
        x = graph.op("Add", x, linear(h, f"{layer}.mlp.down_proj"))
    last = norm(graph.op("Gather", x, [-1], axis=1), "model.norm")
    head = "lm_head" if "lm_head.weight" in names else "model.embed_tokens"
    graph.op("Identity", linear(last, head), outputs=["logits"])
    _save(graph, caches, f"float[1, {kv_heads}, positions, {head_size}]", folder / "model.onnx")


def _save(graph: _Graph, caches: list[str], cache_type: str, path: Path) -> None:
    past = ", ".join(f"{cache_type} {name}" for name in caches)
    present = ", ".join(f"{cache_type} new_{name}" for name in caches)
    model = parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17, "{MICROSOFT}": 1]>
        llama (int64[1, count] tokens, int32[1] last_position, int32 length, {past})
            => (float[] logits, {present}) {{}}""")
    model.graph.node.extend(graph.nodes)
    model.graph.initializer.extend(graph.constants)
    # onnxruntime memory-maps external weights, and reads embedded ones twice.
    onnx.save(model, path, save_as_external_data=True, location="weights.bin")
