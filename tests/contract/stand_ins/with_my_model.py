"""This program is `voxline`, with the `my_model` that the docs' own voice leaves to its reader."""

import builtins
import runpy
from types import SimpleNamespace

import numpy as np


def speak(text):
    return 0.3 * np.sin(2 * np.pi * 600 * np.arange(1000 * len(text)) / 24_000)


builtins.my_model = SimpleNamespace(speak=speak)
runpy.run_module("voxline.cli", run_name="__main__")
