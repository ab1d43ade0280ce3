import contextvars
from types import SimpleNamespace

import numpy as np
import pytest

from voxline.runtime.hardware import DEVICE
from voxline.runtime.models.files import ModelError
from voxline.stt.engines.whisper import ct2_runtime


def test_a_missing_cublas_is_named_with_the_cuda_that_is_needed(tmp_path, monkeypatch):
    def encode(*_, **__):
        raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")

    def load():
        DEVICE.set("cuda")
        ct2_runtime.Ct2Runtime(tmp_path).learn_silence(np.zeros((1, 80, 3000), np.float32))

    model = SimpleNamespace(n_mels=80, is_multilingual=False, encode=encode)
    monkeypatch.setattr(ct2_runtime, "Whisper", lambda *_, **__: model)
    with pytest.raises(ModelError, match=r"libcublas.so.12.*needs CUDA 12"):
        contextvars.copy_context().run(load)
