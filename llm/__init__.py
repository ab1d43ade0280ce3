"""Language models: one protocol, and the engines behind it."""

from ..runtime import hardware as _  # noqa: F401  Before any module here imports onnxruntime.
from .engines.remote import RemoteLlm
from .protocol import ContextFullError, CutOff, Llm, LlmError, Message, ToolCall, Usage

__all__ = [
    "ContextFullError",
    "CutOff",
    "Llm",
    "LlmError",
    "Message",
    "RemoteLlm",
    "ToolCall",
    "Usage",
]
