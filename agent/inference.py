"""Builds the Ray Serve application for a voice or a recogniser. It needs the extra `ray`."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, model_validator

from ..languages.scripts import base_language
from ..runtime.hardware import Device
from ..stt.ray_replica import SttReplica
from ..tts.ray_replica import VoiceReplica
from ..tts.spec import VoiceSpec

if TYPE_CHECKING:
    from ray.serve import Application

__all__ = ["build"]

# A Serve config can change each of these.
_DEPLOYMENT: dict[str, Any] = {
    # A replica runs one job at a time: with one request on average, it is busy half the time.
    "autoscaling_config": {"min_replicas": 1, "max_replicas": 16, "target_ongoing_requests": 1},
    # Well above that, since a replica's queue goes by deadline and Serve's does not.
    "max_ongoing_requests": 16,
    "max_queued_requests": 256,
    "logging_config": {"enable_access_log": False},
}


class Arguments(BaseModel, extra="forbid"):
    """The application's `args`, named after the flags of `voxline serve`."""

    voice: str | None = None
    stt_model: str | None = None
    language: str = "en"
    device: Device = "cpu"

    @model_validator(mode="after")
    def _names_one_model(self) -> Self:
        if bool(self.voice) == bool(self.stt_model):
            raise ValueError("Give either voice or stt_model: each is an application of its own.")
        if self.voice:
            VoiceSpec.parse(self.voice)
        return self


def build(arguments: Arguments) -> "Application":
    """Return the application for Serve's `import_path`. Configs name its deployment."""
    from ray import serve

    if arguments.voice:
        speech = serve.deployment(name="Speech", **_DEPLOYMENT)(VoiceReplica)
        return speech.bind(arguments.voice, arguments.language, arguments.device)
    stt = serve.deployment(name="Transcription", **_DEPLOYMENT)(SttReplica)
    return stt.bind(arguments.stt_model, base_language(arguments.language), arguments.device)
