"""Chooses and loads the recogniser that `--stt-url` and `--stt-model` name."""

from importlib import import_module
from pathlib import Path

from ..runtime.keys import api_key
from ..runtime.ray_serve import RAY
from ..runtime.scheduler import Scheduler
from .protocol import Stt

# A word in the model's name, and the module in `engines/` whose `load` runs such a model. A name
# with none of these words, such as "small", is Whisper's.
ENGINES = {
    "whisper": "whisper.recogniser",
}


def load_stt(url: str | None, model: str | None, language: str | None, scheduler: Scheduler) -> Stt:
    """Download, load and warm up a recogniser. Blocks. Raises ModelError."""
    if url and url.startswith(RAY):
        from .engines.ray_stt import RayStt

        return RayStt(url, language)
    if url:
        from .engines.remote import RemoteStt

        return RemoteStt(url, model or "", api_key("stt"), language)
    from .engines.whisper.files import default_whisper

    model = model or default_whisper(language)
    kind = next((word for word in ENGINES if word in Path(model).name.lower()), "whisper")
    return import_module(f".engines.{ENGINES[kind]}", __package__).load(model, language, scheduler)
