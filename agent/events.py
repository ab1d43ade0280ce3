"""The events that a conversation emits. Each protocol in `server/` translates them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ..llm.protocol import Message, ToolCall, Usage
from ..tts.visemes.shapes import Viseme
from .config import MAX_TEXT_CHARS, ResponseConfig
from .turns.decisions import CancelReason
from .turns.turn_end import TurnEnd

Outcome = Literal["completed", "incomplete", "failed"] | CancelReason
"""A reply is incomplete if it has played to its end, but a limit had cut its text off."""


@dataclass(frozen=True)
class TurnStarted:
    turn: int
    at_ms: int
    under_reply: bool
    """A reply that can't be interrupted goes on playing."""
    speaker: str | None = None
    ago_ms: int = 0
    """How long ago the speech began."""


@dataclass(frozen=True)
class TurnEnded:
    turn: int
    at_ms: int
    message: Message
    """The turn's message in the history, which is empty until it is transcribed."""
    end: TurnEnd
    ago_ms: int = 0
    """How long ago the speech ended."""


@dataclass(frozen=True)
class TurnJoined:
    """The turn goes on with an earlier one, and the two get one answer. Its transcript follows."""

    turn: int
    earlier: Message


@dataclass(frozen=True)
class TurnTyped:
    message: Message


@dataclass(frozen=True)
class TextReceived:
    """A client has added a user's message to the history, by any protocol."""

    text: str


@dataclass(frozen=True)
class PartlyTranscribed:
    turn: int
    text: str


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
    """The reply events that follow belong to this reply, up to ReplyEnded."""

    message: Message
    is_answer: bool
    config: ResponseConfig
    apology_for: str | None = None
    """If the reply is an apology, the code of its error. Its message is in no history."""


@dataclass(frozen=True)
class AnswerDropped:
    """An answer that a client had requested was cancelled before it started."""

    config: ResponseConfig


@dataclass(frozen=True)
class ClientToolCalled:
    """The model has called a tool that the client runs."""

    call: ToolCall


@dataclass(frozen=True)
class ReplyText:
    delta: str


@dataclass(frozen=True)
class ReplyAudible:
    stages_ms: dict[str, int]
    """How long each stage added to the silence before it."""
    turn_end: TurnEnd | None = None
    """The end of the spoken turn that it answers, if any."""


@dataclass(frozen=True)
class WordPlayed:
    text: str
    start_ms: int
    end_ms: int
    text_end: int


@dataclass(frozen=True)
class CuePlayed:
    name: str
    start_ms: int
    text_end: int


@dataclass(frozen=True)
class VisemesDue:
    visemes: list[Viseme]
    position_ms: int
    """Where the audio that is sent next begins in the reply."""


@dataclass(frozen=True)
class ReplyHeld:
    paused: bool


@dataclass(frozen=True)
class ReplyYielded:
    after_ms: int
    """The time from the start of the caller's sound to the reply's pause."""


@dataclass(frozen=True)
class ReplyFailed:
    code: str
    message: str
    lost: bool = True
    """False if no part of the reply was lost."""


@dataclass(frozen=True)
class ReplyEnded:
    outcome: Outcome
    played_text: str
    played_ms: int
    starved_ms: int = 0
    usage: Usage | None = None


@dataclass(frozen=True)
class ReplyUnheard:
    """The end of a reply was sent on a dead connection, and has been taken out of its message."""

    message: Message
    heard_ms: float


@dataclass(frozen=True)
class ReplyWithdrawn:
    """An answer that was cut off in its first words has been taken out of the history."""

    message: Message


@dataclass(frozen=True)
class WaitNoticed:
    """The caller has waited so long that they are told to wait on. That is no part of a reply."""

    text: str
    config: ResponseConfig


@dataclass(frozen=True)
class WaitNoticeEnded:
    pass


@dataclass(frozen=True)
class LlmAnswered:
    """A request to the language model has ended. Times are monotonic."""

    model: str
    began_at: float
    first_part_at: float | None
    ended_at: float
    text: str
    usage: Usage
    error: str | None
    """The name of the exception that ended it, if any."""


@dataclass(frozen=True)
class ToolStarted:
    """A tool has begun, on the server or on the client. Its ToolEnded has the same `key`."""

    key: object
    name: str
    arguments: str


@dataclass(frozen=True)
class ToolEnded:
    key: object
    result: str


@dataclass(frozen=True)
class HandedOff:
    """Another agent has the call now, by way of this tool."""

    tool: str


@dataclass(frozen=True)
class MessageSent:
    """The agent has a message for its front end."""

    data: Any


@dataclass(frozen=True)
class MessageReceived:
    data: Any


@dataclass(frozen=True)
class WentIdle:
    """Neither side has spoken between these times, which are in the caller's audio."""

    from_ms: int
    until_ms: int
    is_clients: bool
    """The client asked to know this, rather than the agent."""


@dataclass(frozen=True)
class HungUp:
    """The agent has hung up and its last words have played, so the call should end."""


@dataclass(frozen=True)
class Faulted:
    """A fault in the server has been logged, and the conversation can't be relied on to go on."""


_TurnEvent = TurnStarted | TurnEnded | TurnJoined | TurnTyped | TextReceived
_SttEvent = PartlyTranscribed | Transcribed | TranscriptionFailed
_ReplyEvent = ReplyStarted | ClientToolCalled | ReplyText | ReplyFailed | ReplyEnded | AnswerDropped
_PlayoutEvent = ReplyAudible | WordPlayed | CuePlayed | VisemesDue | ReplyHeld | ReplyYielded
_HistoryEvent = ReplyUnheard | ReplyWithdrawn
_AgentEvent = LlmAnswered | ToolStarted | ToolEnded | HandedOff | MessageSent | MessageReceived
_CallEvent = WaitNoticed | WaitNoticeEnded | WentIdle | HungUp | Faulted
Event = (
    _TurnEvent | _SttEvent | _ReplyEvent | _PlayoutEvent | _HistoryEvent | _AgentEvent | _CallEvent
)
Emit = Callable[[Event], None]


class RequestError(ValueError):
    """The client, or the agent, asked for something that can't be done. The call goes on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def check_length(chars: int) -> None:
    if chars > MAX_TEXT_CHARS:
        raise RequestError("text_too_long", f"A text may have {MAX_TEXT_CHARS} characters at most.")
