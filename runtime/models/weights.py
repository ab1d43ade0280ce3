"""Reads a safetensors checkpoint without torch."""

from collections.abc import Callable
from pathlib import Path

import ml_dtypes  # noqa: F401  Importing it teaches numpy bfloat16.
import numpy as np
from safetensors import safe_open

Weights = Callable[[str], np.ndarray]


def open_weights(path: Path) -> tuple[Weights, set[str]]:
    """Return a function that reads one tensor as float32, and the tensors' names."""
    checkpoint = safe_open(path, "numpy")
    return lambda name: checkpoint.get_tensor(name).astype(np.float32), set(checkpoint.keys())
