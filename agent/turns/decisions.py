"""What the turn machine can decide. Times are in the caller's samples."""

from dataclasses import dataclass
from typing import Literal

CancelReason = Literal["turn_detected", "client_cancelled"]


@dataclass(frozen=True)
class Hold:
    """Have the reply give way to a sound, or go on."""

    yielding: bool


@dataclass(frozen=True)
class Transcribe:
    """Make a draft of the sound so far. It may never become a turn."""

    turn: int
    start: int
    end: int
    voice: int
    contested: bool
    """The sound came over a reply, and the draft decides whether it interrupts."""


@dataclass(frozen=True)
class Discard:
    """The draft is out of date: the caller went on, or the sound meant nothing."""

    turn: int


@dataclass(frozen=True)
class Prepare:
    """An answer to this text will probably be wanted: begin it, unseen and unheard."""

    text: str


@dataclass(frozen=True)
class OpenTurn:
    turn: int
    start: int


@dataclass(frozen=True)
class CloseTurn:
    turn: int
    voice_end: int


@dataclass(frozen=True)
class Accept:
    """This is what the closed turn said. None if its transcript came too late."""

    turn: int
    text: str | None


@dataclass(frozen=True)
class Start:
    """Start an answer to the conversation, or else the oldest queued speech."""

    answer: bool


@dataclass(frozen=True)
class Cancel:
    """End the reply, if there is one, and what is queued: for a turn, what is interruptible."""

    reason: CancelReason


@dataclass(frozen=True)
class Abandon:
    """End the reply, which has stalled."""


Decision = (
    Hold | Transcribe | Discard | Prepare | OpenTurn | CloseTurn | Accept | Start | Cancel | Abandon
)
