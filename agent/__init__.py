"""The public agent API, and a conversation with its turns, replies, history and tools."""

from ..runtime import hardware as _  # noqa: F401  Before any module here imports onnxruntime.
from .api import Agent, Call, CallRefusedError, Event, Turn
from .tools.mcp import McpServer
from .tools.tool import tool

__all__ = ["Agent", "Call", "CallRefusedError", "Event", "McpServer", "Turn", "tool"]
