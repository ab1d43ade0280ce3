"""Rebuilds Kokoro's vocoder as a graph that makes the next window of audio on each run.

The vocoder is convolutions, and normalisations by means over the whole phrase. Here each
normalisation is a gain and an offset that the caller gives. Each convolution hands the end of its
input to the next run as a tail, so nothing is computed twice. Tensors have a row for each instant.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ....runtime.models.graphs import MICROSOFT, Builder, int8_weights
from .layout import FEATURE_CHANNELS, SOURCE_HOP, SOURCE_WINDOW

GENERATOR = "/decoder/decoder/generator/"
_WEIGHTS = "decoder.decoder.generator."
_DILATIONS = 1, 3, 5
_END = 2**31


class VocoderGraph(Builder):
    """Builds the vocoder from the export's weights. `name` is a module of its generator."""

    def __init__(self, export: onnx.ModelProto) -> None:
        super().__init__()
        self._weights = {tensor.name: tensor for tensor in export.graph.initializer}
        self._exported = {node.name: node for node in export.graph.node}
        self.tails: dict[str, tuple[int, int]] = {}
        """The shape of the zeros with which each tail begins."""
        self.norms: dict[str, int] = {}
        """The name of the convolution that follows each normalisation, and its channels."""
        self.style_layers: list[tuple[np.ndarray, np.ndarray]] = []
        """The weights and the biases that turn the style into each one's gains and offsets."""

    def build(self, spectrum: str) -> None:
        """Add the layers from `features`, and from the source's `spectrum`, to `audio`."""
        source = self.op("Transpose", self.op("Squeeze", spectrum, [0]))
        # The first has a stride of six, which is two taps on rows that are six times as wide.
        kernel, bias = self._parameters("noise_convs.0/Conv")
        kernel = kernel.T.reshape(2, -1, len(kernel))
        coarse = self._taps(self.op("Reshape", source, [-1, kernel.shape[1]]), kernel, bias)
        # The second skips a row, since the export pads the other branch with one.
        kernel, bias = self._parameters("noise_convs.1/Conv")
        fine = self._taps(source, np.concatenate([0 * kernel.T, kernel.T]), bias)

        x = self._add(self._upsample("features", "ups.0"), self._block(coarse, "noise_res.0"), 256)
        x = self._blocks(x, range(3), 256)
        x = self._add(self._block(fine, "noise_res.1"), self._upsample(x, "ups.1"), 128)
        x = self._blocks(x, range(3, 6), 128)
        self._inverse_stft(self._convolve(self.op("LeakyRelu", x, alpha=0.01), "conv_post"))

        for kind in ("gains", "offsets"):  # All normalisations get their values from two inputs.
            parts = [f"{kind}.{name}" for name in self.norms]
            self.op("Split", kind, [*self.norms.values()], outputs=parts)
            self.nodes.insert(0, self.nodes.pop())

    def inputs_and_outputs(self) -> tuple[list[onnx.ValueInfoProto], list[onnx.ValueInfoProto]]:
        def tensor(name: str, *shape: int | None) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        channels, tails = sum(self.norms.values()), self.tails.items()
        inputs = [tensor("features", None, FEATURE_CHANNELS)]
        inputs += [tensor("gains", channels), tensor("offsets", channels)]
        inputs += [tensor(name, None, width) for name, (_, width) in tails]
        next_tails = [tensor(f"next_{name}", None, width) for name, (_, width) in tails]
        return inputs, [tensor("audio", None, 1), *next_tails]

    def _blocks(self, x: str, numbers: range, channels: int) -> str:
        """Average residual blocks. Each has wider kernels than the last, and so lags behind it."""
        total, *others = (self._block(x, f"resblocks.{number}") for number in numbers)
        for other in others:
            total = self._add(total, other, channels)
        return self.op("Div", total, float(len(numbers)))

    def _block(self, x: str, name: str) -> str:
        for layer, dilation in enumerate(_DILATIONS):
            y = self._layer(x, name, f"1.{layer}", dilation)
            y = self._layer(y, name, f"2.{layer}", 1)
            x = self._add(x, y, self.norms[f"{name}/convs2.{layer}"])
        return x

    def _layer(self, x: str, block: str, number: str, dilation: int) -> str:
        """Normalise, apply the activation Snake, and convolve."""
        name, prefix = f"{block}/convs{number}", f"{_WEIGHTS}{block}."
        alpha = self._weight(f"{prefix}alpha{number}").ravel()
        style = f"{prefix}adain{number}.fc"
        self.norms[name] = len(alpha)
        self.style_layers.append((self._weight(f"{style}.weight"), self._weight(f"{style}.bias")))
        x = self.op("Add", self.op("Mul", x, f"gains.{name}"), f"offsets.{name}")
        sine = self.op("Sin", self.op("Mul", x, alpha))
        x = self.op("Add", x, self.op("Mul", self.op("Mul", sine, sine), 1 / alpha))
        return self._convolve(x, name, dilation, int8=True)

    def _inverse_stft(self, x: str) -> None:
        self.op("Split", x, outputs=["log_magnitude", "angle"], axis=1, num_outputs=2)
        magnitude, phase = self.op("Exp", "log_magnitude"), self.op("Sin", "angle")
        parts = [self.op("Mul", magnitude, self.op(part, phase)) for part in ("Cos", "Sin")]
        [basis], [scale] = (self._parameters(f"istft/stft/{n}") for n in ("ConvTranspose", "Mul_4"))
        x, taps = self.op("Concat", *parts, axis=1), SOURCE_WINDOW // SOURCE_HOP
        x = self._transposed(x, basis * scale, np.zeros(1), taps)
        self.op("Identity", x, outputs=["audio"])

    def _upsample(self, x: str, name: str) -> str:
        kernel, bias = self._parameters(f"{name}/ConvTranspose")
        return self._transposed(self.op("LeakyRelu", x, alpha=0.1), kernel, bias, taps=2)

    def _transposed(self, x: str, kernel: np.ndarray, bias: np.ndarray, taps: int) -> str:
        """Apply a transposed convolution, as an ordinary one that makes several rows at once."""
        inputs, outputs, size = kernel.shape
        kernel = kernel.reshape(inputs, outputs, taps, -1).transpose(2, 0, 3, 1)[::-1]
        kernel, bias = kernel.reshape(taps, inputs, -1), np.tile(bias, size // taps)
        return self.op("Reshape", self._taps(x, kernel, bias, padding=taps - 1), [-1, outputs])

    def _convolve(self, x: str, name: str, dilation: int = 1, int8: bool = False) -> str:
        kernel, bias = self._parameters(f"{name}/Conv")
        return self._taps(x, kernel.T, bias, dilation, kernel.shape[2] // 2 * dilation, int8)

    def _taps(
        self,
        x: str,
        kernel: np.ndarray,
        bias: np.ndarray,
        dilation: int = 1,
        padding: int = 0,
        int8: bool = False,
    ) -> str:
        """Convolve as far as the input reaches. `kernel` is [tap, input, output]."""
        taps, channels, _ = kernel.shape
        reach, matrix = (taps - 1) * dilation, kernel.reshape(taps * channels, -1)
        x, next_tail = self._after_tail(x, padding, channels)
        self.op("Slice", x, [-reach], [_END], outputs=[next_tail])
        count = self.op("Sub", self.op("Squeeze", self.op("Shape", x, end=1)), reach)
        firsts = self.op("Unsqueeze", self.op("Range", 0, count, 1), [1])
        rows = self.op("Add", firsts, np.arange(taps) * dilation)
        if not int8:
            return self.op("Gemm", self.op("Flatten", self.op("Gather", x, rows)), matrix, bias)
        levels, step, zero = (f"{x}.{part}" for part in ("levels", "step", "zero"))
        self.op("DynamicQuantizeLinear", x, outputs=[levels, step, zero])
        x = self.op("Flatten", self.op("Gather", levels, rows))
        weights, scales = int8_weights(matrix)
        inputs = x, weights, step, scales, zero, "", bias
        return self.op("MatMulIntegerToFloat", *inputs, domain=MICROSOFT)

    def _add(self, ahead: str, behind: str, channels: int) -> str:
        """Add two branches. The rows that only the first has so far wait in a tail."""
        ahead, next_tail = self._after_tail(ahead, 0, channels)
        count = self.op("Shape", behind, end=1)
        self.op("Slice", ahead, count, [_END], outputs=[next_tail])
        return self.op("Add", self.op("Slice", ahead, [0], count), behind)

    def _after_tail(self, x: str, zeros: int, channels: int) -> tuple[str, str]:
        """Return `x` after the last run's tail, and the name that this run's tail must get."""
        name = f"tail{len(self.tails)}"
        self.tails[name] = zeros, channels
        return self.op("Concat", name, x, axis=0), f"next_{name}"

    def _parameters(self, node: str) -> list[np.ndarray]:
        return [*map(self._weight, self._exported[GENERATOR + node].input[1:])]

    def _weight(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._weights[name])
