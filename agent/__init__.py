"""The public agent API, and a conversation with its turns, replies, history and tools."""

from ..runtime import hardware as _  # noqa: F401  Before any module here imports onnxruntime.
from .api import Agent, Call, Turn

__all__ = ["Agent", "Call", "Turn"]
