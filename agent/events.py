"""What a conversation tells its transport. `server/` puts these into a wire dialect."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..llm.protocol import Message, ToolCall
from .turns.decisions import CancelReason

Outcome = Literal["completed", "failed"] | CancelReason


@dataclass(frozen=True)
class TurnStarted:
    turn: int
    at_ms: int
    under_reply: bool
    """A reply goes on nonetheless."""


@dataclass(frozen=True)
class TurnEnded:
    turn: int
    at_ms: int
    message: Message
    """The history's own, empty until the turn is transcribed."""


@dataclass(frozen=True)
class Transcribed:
    turn: int
    text: str
    seconds: float


@dataclass(frozen=True)
class TranscriptionFailed:
    turn: int
    message: str


@dataclass(frozen=True)
class ReplyStarted:
    """The events below are this reply's, up to ReplyEnded."""

    message: Message
    """The history's own."""
    is_answer: bool
    spoken: bool


@dataclass(frozen=True)
class ToolCalled:
    """The client is to run this."""

    call: ToolCall


@dataclass(frozen=True)
class ReplyText:
    delta: str


@dataclass(frozen=True)
class ReplyAudible:
    stages_ms: dict[str, int]
    """Where the silence before it went."""


@dataclass(frozen=True)
class WordPlayed:
    text: str
    start_ms: int
    end_ms: int
    text_end: int


@dataclass(frozen=True)
class ReplyHeld:
    paused: bool


@dataclass(frozen=True)
class ReplyYielded:
    after_ms: int
    """From the start of the caller's sound."""


@dataclass(frozen=True)
class ReplyFailed:
    code: str
    message: str
    lost: bool = True
    """False if the reply is whole nonetheless."""


@dataclass(frozen=True)
class ReplyEnded:
    outcome: Outcome
    played_text: str
    played_ms: int
    starved_ms: int = 0


@dataclass(frozen=True)
class HungUp:
    """The agent has had its last word: the transport should end the call."""


Event = (
    TurnStarted
    | TurnEnded
    | Transcribed
    | TranscriptionFailed
    | ReplyStarted
    | ToolCalled
    | ReplyText
    | ReplyAudible
    | WordPlayed
    | ReplyHeld
    | ReplyYielded
    | ReplyFailed
    | ReplyEnded
    | HungUp
)
Emit = Callable[[Event], None]


class RequestError(ValueError):
    """The client, or the agent, asked for something that can't be done. The call goes on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
