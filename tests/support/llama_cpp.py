"""llama.cpp's server, running the default local model with a chat template of the test's choice."""

import contextlib
import json
import subprocess

import gguf
from gguf import GGMLQuantizationType as Quantization
from sfus import find

from support.process import missing
from voxline.llm.engines.local import DEFAULT_LLM
from voxline.runtime.models.files import locate
from voxline.runtime.models.weights import open_weights


def write_gguf(path):
    folder = locate(DEFAULT_LLM, ["config.json", "tokenizer.json", "model.safetensors"])
    config = json.loads((folder / "config.json").read_bytes())
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary, special = tokenizer["model"]["vocab"], len(tokenizer["added_tokens"])
    kinds = [gguf.TokenType.CONTROL, gguf.TokenType.NORMAL]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([kinds[at >= special] for at in range(len(vocabulary))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    read, names = open_weights(folder / "model.safetensors")
    renamed = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name in sorted(names):
        weights = read(name)
        # llama.cpp rotates neighbouring rows of a head, where the checkpoint pairs its two halves.
        if count := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            by_half = weights.reshape(count, 2, -1, weights.shape[1])
            weights = by_half.swapaxes(1, 2).reshape(weights.shape)
        # With float16, conda-forge's build takes over twice as long, and nears the stall limit.
        kind = Quantization.Q8_0 if weights.ndim > 1 else Quantization.F32
        packed = gguf.quantize(weights, kind)
        writer.add_tensor(renamed.get_name(name, [".weight"]), packed, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def llama_server(folder, port, template):
    """Gives its URL at once, while it is still loading."""
    if not (program := find("llama-server")):
        missing("llama.cpp's llama-server")
    write_gguf(model := folder / "model.gguf")
    flags = ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--ctx-size", "4096"]
    command = [program, "--model", model, "--offline", "--jinja", "--chat-template", template]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([*command, *flags], stdout=log, stderr=log)
    try:
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()
        model.unlink()
