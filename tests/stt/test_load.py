"""The name of `--stt-model` chooses the engine."""

import sys
from types import SimpleNamespace

import pytest

from voxline.stt import load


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
