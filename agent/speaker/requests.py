"""What the speaker asks of the turn machine, and what it tells it."""

from dataclasses import dataclass

from .reply import Reply


@dataclass(frozen=True)
class QueueSpeech:
    reply: Reply
    interruptible: bool = True
    is_urgent: bool = False
    """It does not wait for the answer to what the caller is saying."""


@dataclass(frozen=True)
class SpeakWithin:
    """A queued text should be spoken now, as part of the reply that waits for a tool."""

    waiting: Reply
    queued: Reply


@dataclass(frozen=True)
class RequestAnswer:
    has_new_words: bool


@dataclass(frozen=True)
class Played:
    """A frame of the reply went out."""

    is_ending: bool


@dataclass(frozen=True)
class Waiting:
    """The reply is silent because it waits for a tool, and has not stalled."""


@dataclass(frozen=True)
class Finished:
    """The reply is over, so the next may start."""


FloorRequest = QueueSpeech | SpeakWithin | RequestAnswer | Played | Waiting | Finished
