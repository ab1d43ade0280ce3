"""The name of `--stt-model` chooses the engine."""

import contextvars
import sys
from types import SimpleNamespace

import pytest

from voxline.runtime.hardware import DEVICE
from voxline.runtime.models.files import ModelError
from voxline.stt import load
from voxline.stt.engines.whisper import files as whisper_files


@pytest.mark.parametrize(
    ("model", "engine"),
    [("acme/Toy-2", "toy"), ("small", "whisper"), ("toys/whisper-base", "whisper")],
)
def test_an_engine_takes_one_module_and_one_line(monkeypatch, model, engine):
    monkeypatch.setitem(load.ENGINES, "toy", "toy")
    for name, module in load.ENGINES.items():
        stand_in = SimpleNamespace(load=lambda *given, name=name: (name, *given))
        monkeypatch.setitem(sys.modules, f"voxline.stt.engines.{module}", stand_in)
    assert load.load_stt(None, model, "en", None) == (engine, model, "en", None)


@pytest.mark.parametrize(
    ("language", "memory_gb", "device", "downloads", "model"),
    [
        ("en", 4.0, "cpu", True, "nvidia/parakeet-tdt-0.6b-v3"),
        ("uk", 4.0, "cpu", True, "nvidia/parakeet-tdt-0.6b-v3"),
        ("zh", 4.0, "cpu", True, "openai/whisper-base"),
        (None, 4.0, "cpu", True, "openai/whisper-base"),
        ("en", 2.0, "cpu", True, "openai/whisper-base.en"),
        ("en", 4.0, "cuda", True, "openai/whisper-base.en"),
        ("en", 4.0, "cpu", False, "openai/whisper-base.en"),
    ],
)
def test_the_default_suits_the_language_and_the_machine(
    monkeypatch, caplog, language, memory_gb, device, downloads, model
):
    def load_local(name, *_):
        if "parakeet" in name and not downloads:
            raise ModelError("No network.")
        return name

    monkeypatch.setattr(load, "load_local", load_local)
    monkeypatch.setattr(load, "memory_gb", lambda: memory_gb)
    monkeypatch.setattr(whisper_files, "locate", lambda *_: None)
    (context := contextvars.copy_context()).run(DEVICE.set, device)
    assert context.run(load.load_stt, None, None, language, None) == model
    assert ("No network." in caplog.text) != downloads
