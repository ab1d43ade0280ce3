"""Compares each model's time with the least that this machine's arithmetic or memory allows.

It also measures what streaming a sentence costs over synthesising it whole.
"""

import itertools
import json
import math
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import voxline.cli  # It sets numpy's threads as a server has them.
import voxline.runtime  # noqa: F401  It turns onnxruntime's telemetry off.

# isort: split
import numpy as np
import onnx
import onnxruntime
import piper
import soxr
from markdown import head, row
from onnx import helper, numpy_helper

from voxline.languages.english import ENGLISH
from voxline.llm.engines.local import DEFAULT_LLM, LocalLlm
from voxline.media.audio import HEAR_RATE
from voxline.media.vad import SileroModel, VadState
from voxline.probe import script
from voxline.runtime.hardware import cores
from voxline.runtime.models.convert import converted
from voxline.runtime.models.files import locate
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.whisper import MIN_WINDOW_S, Whisper
from voxline.stt.engines.whisper_onnx import SILENCE_STRIDE
from voxline.tts import Phrase
from voxline.tts.engines.piper import PiperVoice, find_voice
from voxline.tts.engines.piper_model import FIRST_WINDOW

SENTENCES = list(itertools.islice(script.sentences(random.Random(0)), 24))
VOICE = find_voice(ENGLISH.voices[0])


def median_s(job: Callable[[], object], runs: int = 15) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def matmul_s(rows: int, size: int, int8: bool = False) -> float:
    """Times one large matrix multiplication in onnxruntime, on all cores."""
    x = np.ones((rows, size), np.uint8 if int8 else np.float32)
    weights = numpy_helper.from_array(np.ones((size, size), np.int8 if int8 else np.float32), "w")
    node = helper.make_node("MatMulInteger" if int8 else "MatMul", ["x", "w"], ["y"])
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    graph = helper.make_graph([node], "g", [given], [onnx.ValueInfoProto(name="y")], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return median_s(partial(session.run, None, {"x": x}))


def products(path: Path) -> int:
    """Counts the multiplications in a graph's convolutions, for each step of its input."""
    graph, total, rate = onnx.load(path).graph, 0, 1
    sizes = {weights.name: math.prod(weights.dims) for weights in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Conv", "ConvTranspose"):
            total += sizes.get(node.input[1], 0) * rate
            rate *= next((a.ints[-1] for a in node.attribute if a.name == "strides"), 1)
    return total


def speak(voice: PiperVoice, text: str) -> np.ndarray:
    return np.concatenate([audio.pcm for audio in voice.synthesize(Phrase(text.split()))])


def against_floors(voice: PiperVoice) -> None:
    floats, ints = (1024**3 / matmul_s(1024, 1024, int8) for int8 in (False, True))
    bytes_per_s = 4 * 8192**2 / matmul_s(1, 8192)
    print(f"{cores()} cores: {floats / 1e9:.0f} G products a second in float32, ", end="")
    print(f"{ints / 1e9:.0f} G in int8, and {bytes_per_s / 1e9:.0f} GB a second from memory.")
    head("Stages", "ms", "takes", "floor", "over the floor")

    def report(stage: str, seconds: float, floor_s: float) -> None:
        row(stage, f"{1000 * seconds:.0f}", f"{1000 * floor_s:.0f}", f"{seconds / floor_s:.1f}")

    folder, text = converted("voxline.tts.engines.piper_split", VOICE, VOICE.stem), SENTENCES[0]
    plan = json.loads((folder / "plan.json").read_text())
    encoder, *stages, fine = (products(folder / f"{name}.onnx") for name in ("encoder", *plan))
    up, ids = plan["coarse"]["upsampling"], voice.inputs(voice._phonemize(text))[0]["input"].size
    frames = FIRST_WINDOW + plan["fine"]["context"] / up
    first = ids * encoder + frames * up * fine
    for name, each in reversed(list(zip(plan, stages, strict=False))):
        frames += plan[name]["context"]
        first += frames * each
    took = median_s(lambda: next(voice.synthesize(Phrase(text.split()))))
    report("voice: the encoder and the first window", took, first / floats)
    frames = len(speak(voice, text)) / up / plan["fine"]["upsampling"]
    whole = ids * encoder + frames * (sum(stages) + up * fine)
    report("voice: a sentence", median_s(partial(speak, voice, text)), whole / floats)

    question = soxr.resample(speak(voice, script.QUESTIONS[0]), voice.rate, HEAR_RATE)
    whisper = Whisper(ENGLISH.recogniser, "en", Scheduler("stt"))
    shape = json.loads((locate(ENGLISH.recogniser, ["config.json"]) / "config.json").read_text())
    width, layers, full = shape["d_model"], shape["encoder_layers"], shape["max_source_positions"]
    heard = 50 * MIN_WINDOW_S
    rows = heard + (full - heard) // SILENCE_STRIDE
    encoding = layers * width**2 * (12 * heard + 2 * rows)
    # A token reads the decoder's weights, in int8, and the keys and values of the audio.
    token = layers * width * (14 * width + 2 * 4 * rows) + shape["vocab_size"] * width
    tokens = len(whisper._tokenizer.encode(whisper.recognize(question).text).ids)
    floor_s = encoding / ints + tokens * token / bytes_per_s
    report("Whisper: a question", median_s(partial(whisper.recognize, question)), floor_s)

    cache = LocalLlm(DEFAULT_LLM, Scheduler("llm"), "Be brief.")._free[0]
    weights = locate(DEFAULT_LLM, ["model.safetensors"]) / "model.safetensors"
    floor_s = weights.stat().st_size / 2 / bytes_per_s  # They come in 16 bits, and run in 8.
    report("local LLM: a token", median_s(lambda: cache.advance([*cache.tokens, 99])), floor_s)


def vad_batches() -> None:
    model = SileroModel()
    head("Silero", "calls at once", "µs for each")
    for calls in (1, 4, 32):
        job = partial(model.score, [VadState()] * calls, np.zeros((calls, 576), np.float32))
        row(calls, round(1e6 * median_s(job, 200) / calls))


def streaming_cost(voice: PiperVoice) -> None:
    default, single = piper.PiperVoice.load(VOICE), piper.PiperVoice.load(VOICE)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    single.session = onnxruntime.InferenceSession(VOICE, options)

    def whole(theirs: piper.PiperVoice, text: str) -> np.ndarray:
        return np.concatenate([chunk.audio_float_array for chunk in theirs.synthesize(text)])

    synthesizers = {
        "Voxline, streamed": partial(speak, voice),
        "Piper, whole, at its defaults": partial(whole, default),
        "Piper, whole, on one thread": partial(whole, single),
    }
    costs = {name: list[float]() for name in synthesizers}
    for name, text in itertools.product(synthesizers, SENTENCES):
        began = time.process_time()
        seconds = len(synthesizers[name](text)) / voice.rate
        costs[name].append(1000 * (time.process_time() - began) / seconds)
    head("Synthesis", "", "ms of CPU for a second of audio", "Voxline's over this")
    medians = {name: statistics.median(ms) for name, ms in costs.items()}
    for name, ms in medians.items():
        row(name, round(ms), f"{medians['Voxline, streamed'] / ms:.2f}")


if __name__ == "__main__":
    against_floors(default_voice := PiperVoice(ENGLISH.voices[0]))
    vad_batches()
    streaming_cost(default_voice)
