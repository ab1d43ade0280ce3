"""The settings of one call, which its client may change while it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..llm.protocol import ToolChoice
from ..tts.options import SpeechOptions
from .turns.endpointing import Patience

MAX_TEXT_CHARS = 10_000  # Over ten minutes of speech, and still within one data channel message.
MAX_NOTICE_CHARS = 200
MAX_QUEUED_REPLIES = 64


@dataclass(frozen=True)
class ResponseConfig:
    """How a reply is written and spoken."""

    speech: SpeechOptions
    instructions: str
    tools: Sequence[dict[str, Any]] = ()
    """The tools that the client runs, as in OpenAI's chat API."""
    tool_choice: ToolChoice = "auto"
    spoken: bool = True


@dataclass(frozen=True)
class CallConfig:
    """All of a call's settings. Its `Conversation` holds the only copy."""

    response: ResponseConfig
    interruptible: bool = True
    ducks: bool = False
    """A sound lowers the reply's volume instead of pausing it."""
    auto_answer: bool = True
    push_to_talk: bool = False
    patience: Patience = field(default_factory=Patience)
    transcription_prompt: str = ""
    """Words that this caller may use, besides the server's vocabulary."""
    idle_timeout_ms: int | None = None
    """After this much silence on both sides, the agent speaks up."""
