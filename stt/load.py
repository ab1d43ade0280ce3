"""Chooses and loads the recogniser that `--stt-url` and `--stt-model` name."""

from ..runtime.keys import api_key
from ..runtime.ray_serve import RAY
from ..runtime.scheduler import Scheduler
from .protocol import Stt


def load_stt(url: str | None, model: str | None, language: str | None, scheduler: Scheduler) -> Stt:
    """Download, load and warm up a recogniser. Blocks. Raises ModelError."""
    if url and url.startswith(RAY):
        from .engines.ray_stt import RayStt

        return RayStt(url, language)
    if url:
        from .engines.remote import RemoteStt

        return RemoteStt(url, model or "", api_key("stt"), language)
    from .engines.whisper.files import default_whisper
    from .engines.whisper.recogniser import Whisper

    return Whisper(model or default_whisper(language), language, scheduler)
