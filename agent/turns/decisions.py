"""What the turn machine can decide. Times are in the caller's samples."""

from dataclasses import dataclass
from typing import Any, Literal

from .turn_end import TurnEnd

CancelReason = Literal["turn_detected", "client_cancelled"]


@dataclass(frozen=True)
class Hold:
    """Pause or duck the reply for a sound, or let it go on."""

    yielding: bool


@dataclass(frozen=True)
class Follow:
    """Give the recogniser the newest frame, as part of the sound `turn`. 0 is no sound."""

    turn: int
    start: int
    has_floor: bool
    """The sound is a turn, so its words are wanted while it is spoken. A backchannel's are not."""
    looks_again: bool = False
    """The turn's end is in doubt, and the silence so far is worth hearing too."""
    glimpses: bool = False
    """A reply waits for the sound, whose beginning may already show it to be a backchannel."""


@dataclass(frozen=True)
class Transcribe:
    """Make a draft transcript of the sound so far. It may never become a turn."""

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
class Withdraw:
    """The caller went on after a stable partial, so its answer will not be wanted."""


@dataclass(frozen=True)
class OpenTurn:
    turn: int
    start: int
    cuts_reply: bool = False
    """A `Cancel` follows."""


@dataclass(frozen=True)
class CloseTurn:
    turn: int
    voice_end: int
    end: TurnEnd


@dataclass(frozen=True)
class Accept:
    """This is what the closed turn said. None if its transcript failed or came too late."""

    turn: int
    text: str | None


@dataclass(frozen=True)
class Apologize:
    """A turn's words were lost, and no answer will follow, not even one that was requested."""


@dataclass(frozen=True)
class StartAnswer:
    """Start an answer to the conversation so far."""


@dataclass(frozen=True)
class StartSpeech:
    """Start the oldest queued reply."""

    reply: Any


@dataclass(frozen=True)
class Cancel:
    """End the reply that is playing, if any, and the queued replies that are `dropped`."""

    reason: CancelReason
    dropped: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Abandon:
    """End the reply, which has stalled."""


_ForInput = Follow | Transcribe | Discard | OpenTurn | CloseTurn | Accept | Apologize
_ForReply = Hold | Prepare | Withdraw | StartAnswer | StartSpeech | Cancel | Abandon
Decision = _ForInput | _ForReply
