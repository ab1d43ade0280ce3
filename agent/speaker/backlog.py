"""Holds what waits for the present reply to end: other replies, and the hang-up."""

from collections.abc import AsyncGenerator, Callable

from ..config import MAX_QUEUED_REPLIES, ResponseConfig
from ..events import RequestError
from .reply import Reply

LAST_WORD_FRAMES = 20  # Before hanging up: the caller's jitter buffer still holds the goodbye.

Writer = Callable[[ResponseConfig], AsyncGenerator[str, None]]


class Backlog:
    """The turn machine orders the replies, so one leaves here only on its decision."""

    def __init__(self) -> None:
        self.replies: dict[Reply, Writer | None] = {}
        """Each has its text already, or a writer that runs only when its turn has come."""
        self._hang_up_in: int | None = None

    @property
    def is_hanging_up(self) -> bool:
        return self._hang_up_in is not None

    def has_more(self) -> bool:
        return bool(self.replies) or self.is_hanging_up

    def check_room(self) -> None:
        if len(self.replies) >= MAX_QUEUED_REPLIES:
            raise RequestError("queue_full", f"{MAX_QUEUED_REPLIES} texts are already waiting.")

    def hang_up(self) -> None:
        if self._hang_up_in is None:
            self._hang_up_in = LAST_WORD_FRAMES

    def close(self) -> None:
        """Note that the call has ended, and needs no hang-up any more."""
        self._hang_up_in = 0

    def count_down(self) -> bool:
        """Take a frame in which nothing was left to say. Return True when it is time to hang up."""
        if not self._hang_up_in:
            return False
        self._hang_up_in -= 1
        return not self._hang_up_in
