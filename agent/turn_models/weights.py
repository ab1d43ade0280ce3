"""Reads the weights that `training/fit.py` writes."""

import functools
import json
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("fitted")
OTHER_LANGUAGES = "other"


@functools.cache
def cue_weights() -> dict[str, dict[str, float]]:
    """Return each cue's log-odds, for every language that has written turns, and for the rest."""
    files = FOLDER.glob("words-*.json")
    return {file.stem.partition("-")[2]: json.loads(file.read_bytes()) for file in files}


@functools.cache
def heads() -> dict[str, np.ndarray]:
    """Return the weights of each logistic regression on Parakeet's features, with its bias last."""
    with np.load(FOLDER / "heads.npz") as stored:
        return dict(stored)
