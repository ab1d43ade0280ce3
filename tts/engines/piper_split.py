"""Splits a Piper voice's ONNX graph into the text encoder and a chain of stages.

The encoder looks at the whole sentence, but the flow and the vocoder are convolutions over time:
given enough context, a window of their output is exactly that part of the whole. Each layer of the
flow is a stage, and so are the vocoder's coarse and fine part, since a stage then pays only for its
own context. Tensor names differ between exports, so the cuts and the context are found from the
graph's structure.
"""

import itertools
import json
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from ...runtime.models.graphs import downstream, save_part, upstream


class UnsplittableError(Exception):
    """The graph is not shaped like the VITS model that Piper exports."""


def convert(weights: Path, folder: Path) -> None:
    """Write the parts and `plan.json`, or only a plan that says why it can't be done."""
    model = onnx.load(weights)
    try:
        plan = _split(model, folder)
    except UnsplittableError as reason:
        plan = {"unsplittable": str(reason)}
    (folder / "plan.json").write_text(json.dumps(plan))


def _split(model: onnx.ModelProto, folder: Path) -> dict[str, object]:
    nodes = list(model.graph.node)  # ONNX keeps these in topological order.
    inputs = [value.name for value in model.graph.input]
    audio = model.graph.output[0].name
    durations = _first(nodes, "Ceil", downstream(nodes, inputs)).output[0]
    per_frame = downstream(nodes, [durations])
    noise = _first(nodes, "RandomNormalLike", per_frame).output[0]
    prior = _first(nodes, "Add", downstream(nodes, [noise])).output[0]
    after_prior = downstream(nodes, [prior])
    upsampler = _first(nodes, "ConvTranspose", after_prior)
    before = upstream(nodes, [upsampler.input[0]], stop=[])
    latent = _first(reversed(before), "Conv", after_prior).input[0]
    upsampled = downstream(nodes, [upsampler.output[0]]) - {upsampler.output[0]}
    coarse = _first(nodes, "ConvTranspose", upsampled).input[0]

    # The mask, and in some voices the speaker, reach past the cuts: the encoder hands them on.
    from_encoder = downstream(nodes, inputs) - after_prior
    plan: dict[str, object] = {}
    handed_on: list[str] = []
    layers = _layers(upstream(nodes, [latent], stop=[prior, *from_encoder]), prior)
    names = [*(f"flow{number}" for number in range(len(layers))), "coarse", "fine"]
    cuts = itertools.pairwise([*layers, latent, coarse, audio])
    for name, (start, end) in zip(names, cuts, strict=True):
        stage = upstream(nodes, [end], stop=[start, *from_encoder])
        sides = sorted({tensor for node in stage for tensor in node.input} & from_encoder)
        context, upsampling = _receptive_field(stage, start, end)
        save_part(model, stage, [start, *sides], [end], folder / f"{name}.onnx")
        plan[name] = {
            "input": start,
            "per_frame": [side for side in sides if side in per_frame],
            "fixed": [side for side in sides if side not in per_frame],
            "context": context,
            "upsampling": upsampling,
        }
        handed_on += [side for side in sides if side not in handed_on]
    _as_images(folder / "fine.onnx")
    outputs = [durations, prior, *handed_on]
    save_part(model, upstream(nodes, outputs, stop=[]), inputs, outputs, folder / "encoder.onnx")
    return plan


def _layers(flow: list[NodeProto], start: str) -> list[str]:
    """Return each layer's input: the only live tensor at a point between two convolutions."""
    last_use = {name: index for index, node in enumerate(flow) for name in node.input}
    moving = downstream(flow, [start])
    inputs, alive, has_convolved = [start], {start}, False
    for index, node in enumerate(flow):
        alive = {name for name in (*alive, *node.output) if last_use.get(name, 0) > index} & moving
        has_convolved |= node.op_type == "Conv" and node.output[0] in moving
        is_followed = any(later.op_type == "Conv" for later in flow[index + 1 :])
        if node.op_type == "Concat" and alive == {*node.output} and has_convolved and is_followed:
            inputs.append(node.output[0])
            has_convolved = False
    return inputs


def _as_images(path: Path) -> None:
    """Rewrite 1-D convolutions as 2-D ones on an image one row high. Those are onnxruntime's
    fastest, and give the same result in a sixth less time."""
    graph = (model := onnx.load(path)).graph
    *body, last = graph.node
    by_element = {"Add", "Constant", "Div", "LeakyRelu", "Tanh"}
    is_plain = all(node.op_type in ("Conv", "ConvTranspose", *by_element) for node in body)
    if not is_plain or last.op_type != "Unsqueeze" or len(graph.input) > 1:
        return
    for weights in graph.initializer:
        if len(weights.dims) == 3:
            weights.dims.insert(2, 1)
    source = graph.input[0].name
    for node in body:
        node.input[:] = ["image" if name == source else name for name in node.input]
        for size in node.attribute:
            if size.name == "pads":
                size.ints[:] = 0, size.ints[0], 0, size.ints[1]
            elif size.ints:
                size.ints.insert(0, 1)
    last.CopyFrom(helper.make_node("Identity", last.input[:1], last.output))  # It has four axes.
    graph.initializer.append(numpy_helper.from_array(np.array([0, 0, 1, -1]), "one_row"))
    graph.node.insert(0, helper.make_node("Reshape", [source, "one_row"], ["image"]))
    onnx.save(model, path)


def _first(nodes: Iterable[NodeProto], kind: str, among: set[str]) -> NodeProto:
    for node in nodes:
        if node.op_type == kind and node.output[0] in among:
            return node
    raise UnsplittableError(f"no {kind} node where one is expected")


def _receptive_field(stage: list[NodeProto], start: str, end: str) -> tuple[int, int]:
    """Return how many inputs on each side an output depends on, and the upsampling factor."""
    reach = {start: (0.0, 1)}
    for node in stage:
        known = [reach[name] for name in node.input if name in reach]
        if not known or node.op_type == "Shape":
            continue
        if node.op_type in ("MatMul", "Softmax", "LSTM", "GRU", "Resize", "RandomNormalLike"):
            raise UnsplittableError(f"a {node.op_type} node follows the text encoder")
        frames, rate = max(known)
        if node.op_type in ("Conv", "ConvTranspose"):
            sizes = {a.name: a.ints[0] for a in node.attribute if a.ints}
            if "kernel_shape" not in sizes:
                raise UnsplittableError("a convolution does not state its size")
            if node.op_type == "ConvTranspose":
                rate *= sizes.get("strides", 1)
            frames += (sizes["kernel_shape"] - 1) * sizes.get("dilations", 1) / 2 / rate
        reach.update(dict.fromkeys(node.output, (frames, rate)))
    if end not in reach:
        raise UnsplittableError("the audio does not come from the flow")
    return math.ceil(reach[end][0]), reach[end][1]
