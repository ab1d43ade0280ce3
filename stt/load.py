"""Chooses and loads the recogniser that `--stt-url` and `--stt-model` name."""

import logging
from importlib import import_module
from pathlib import Path

from ..runtime.hardware import DEVICE, memory_gb
from ..runtime.keys import api_key
from ..runtime.models.files import ModelError
from ..runtime.ray_serve import RAY
from ..runtime.scheduler import Scheduler
from .engines.parakeet import capabilities as parakeet
from .protocol import Stt
from .utterance import UtteranceStt

log = logging.getLogger(__name__)

# A word in the model's name, and the module in `engines/` whose `load` runs such a model. A name
# with none of these words, such as "small", is Whisper's.
ENGINES = {
    "whisper": "whisper.recogniser",
    "parakeet": "parakeet.recogniser",
}
PARAKEET_MEMORY_GB = 3.5  # A machine of "4 GB" has a little less, and holds all the defaults.


def load_stt(url: str | None, model: str | None, language: str | None, scheduler: Scheduler) -> Stt:
    """Download, load and warm up a recogniser. Blocks. Raises ModelError."""
    if url and url.startswith(RAY):
        from .engines.ray_stt import RayStt

        return RayStt(url, language)
    if url:
        from .engines.remote import RemoteStt

        return RemoteStt(url, model or "", api_key("stt"), language)
    if not model and _suits_parakeet(language):
        try:
            return load_local(parakeet.MODEL, language, scheduler)
        except ModelError as error:
            log.warning("Using Whisper, which makes more errors than Parakeet. %s", error)
    from .engines.whisper.files import default_whisper

    return load_local(model or default_whisper(language), language, scheduler)


def load_local(model: str, language: str | None, scheduler: Scheduler) -> UtteranceStt:
    kind = next((word for word in ENGINES if word in Path(model).name.lower()), "whisper")
    return import_module(f".engines.{ENGINES[kind]}", __package__).load(model, language, scheduler)


def _suits_parakeet(language: str | None) -> bool:
    """Parakeet runs only on the CPU, and can't tell when a caller speaks a language it lacks."""
    if language not in parakeet.LANGUAGES or DEVICE.get() != "cpu":
        return False
    if is_small := memory_gb() < PARAKEET_MEMORY_GB:
        log.info("Using Whisper, since Parakeet needs 4 GB of memory for each process")
    return not is_small
