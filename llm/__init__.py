"""Language models: one protocol, and the engines behind it."""

from ..runtime import hardware as _  # noqa: F401  Before any module here imports onnxruntime.
from .engines.remote import RemoteLlm
from .protocol import Llm, LlmError, Message, ToolCall, Usage

__all__ = ["Llm", "LlmError", "Message", "RemoteLlm", "ToolCall", "Usage"]
