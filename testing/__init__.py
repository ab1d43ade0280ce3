"""Holds a call with an agent by text, for a user's own tests. It needs no audio and no model."""

from .scripted_llm import ScriptedLlm
from .text_call import TextCall

__all__ = ["ScriptedLlm", "TextCall"]
