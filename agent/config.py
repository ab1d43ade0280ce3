"""How a call's answers are to be given. A client may change it, for good or for one answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..llm.protocol import ToolChoice
from ..tts.speech import SpeechOptions


@dataclass(frozen=True)
class ResponseConfig:
    speech_options: SpeechOptions
    instructions: str
    tools: Sequence[dict[str, Any]] = ()
    """Those that the client runs, as in OpenAI's chat API."""
    tool_choice: ToolChoice = "auto"
    spoken: bool = True
