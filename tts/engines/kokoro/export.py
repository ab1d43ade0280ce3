"""Makes a copy of Kokoro's ONNX export that also gives the phonemes' durations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx

from ....runtime.models.graphs import save_part

INPUTS = ["input_ids", "style", "speed"]
DURATIONS = "/encoder/Clip_output_0"


def convert(weights: Path, folder: Path) -> None:
    export = onnx.load(weights)
    with refusing_other_exports():
        nodes, outputs = [*export.graph.node], ["waveform", DURATIONS]
        if not any(DURATIONS in node.output for node in nodes):
            raise ValueError("its tensors have other names")
        save_part(export, nodes, INPUTS, outputs, folder / "model.onnx")


@contextmanager
def refusing_other_exports() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # onnxruntime's errors share no base class.
        cause = str(error).partition("\n")[0]
        raise ValueError(f"it is not onnx-community's export of Kokoro 1.0 ({cause})") from error
