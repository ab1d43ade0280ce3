"""Finds a Whisper model, and loads it on the runtime that suits it."""

import logging
from pathlib import Path

from ....languages.known import language_for
from ....languages.language import MULTILINGUAL_WHISPER
from ....runtime.hardware import DEVICE
from ....runtime.models.convert import converted
from ....runtime.models.files import ModelError, locate
from .runtime import Runtime

log = logging.getLogger(__name__)

_FILES = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]


def default_whisper(language: str | None) -> str:
    """Return the name of the best Whisper for `language` that is here or can be downloaded."""
    model = language_for(language).whisper
    if model == MULTILINGUAL_WHISPER:
        return model
    try:
        locate(model, _FILES)
    except ModelError as error:
        name = language_for(language).name
        log.warning(
            "Using %s, which makes more errors in %s. %s", MULTILINGUAL_WHISPER, name, error
        )
        return MULTILINGUAL_WHISPER
    return model


def load_runtime(model: str) -> tuple[Runtime, Path]:
    """Load `model`, a size such as `base`, a hub name or a folder. Return its folder too."""
    if DEVICE.get() == "cuda" or _is_ct2(model):
        from .ct2_runtime import Ct2Runtime

        return Ct2Runtime(folder := ct2_folder(model)), folder
    from .onnx_runtime import OnnxRuntime

    return OnnxRuntime(folder := _converted(model, "onnx_convert")), folder


def ct2_folder(model: str) -> Path:
    """Return a folder that holds `model` in CTranslate2's format."""
    if _is_ct2(model):
        return locate(model, ["config.json", "tokenizer.json"])
    return _converted(model, "ct2_convert")


def _is_ct2(model: str) -> bool:
    return (Path(model).expanduser() / "model.bin").is_file()


def _converted(model: str, converter: str) -> Path:
    if "/" not in model and not Path(model).expanduser().is_dir():
        model = f"openai/whisper-{model.removeprefix('whisper-')}"
    weights = locate(model, _FILES) / _FILES[-1]
    return converted(f"{__package__}.{converter}", weights, model, _FILES[:-1])
