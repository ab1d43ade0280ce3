"""Speech recognition: one streaming protocol, and the engines behind it."""

from ..runtime import hardware as _  # noqa: F401  Before any module here imports onnxruntime.
from .protocol import Stt, SttContext, SttError, SttStream, Transcript
from .utterance import UtteranceStt

__all__ = ["Stt", "SttContext", "SttError", "SttStream", "Transcript", "UtteranceStt"]
