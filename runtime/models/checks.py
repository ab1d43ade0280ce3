"""Lets a converter check that what it has made computes the same as the original."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike


def outputs_of(path: Path, inputs: Mapping[str, ArrayLike]) -> list[np.ndarray]:
    """Run a model once, on those of `inputs` that it takes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    given = {one.name: np.asarray(inputs[one.name]) for one in session.get_inputs()}
    return [np.asarray(output) for output in session.run(None, given)]


def require_same(got: Sequence[np.ndarray], expected: Sequence[np.ndarray], within: float) -> None:
    """Raise ValueError unless each pair of outputs differs by at most `within`."""
    for one, other in zip(got, expected, strict=True):
        if one.size != other.size or not np.allclose(one.ravel(), other.ravel(), atol=within):
            raise ValueError("the converted model's output differs from the original's")
