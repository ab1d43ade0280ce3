"""Text-to-speech: turns text into PCM audio with word times."""

from ..runtime import hardware as _  # noqa: F401  Before any module here imports onnxruntime.
from .voice import Audio, Phrase, Voice, VoiceError

__all__ = ["Audio", "Phrase", "Voice", "VoiceError"]
