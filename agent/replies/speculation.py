"""Holds an answer that was begun before the caller's turn had ended."""

from collections.abc import Callable

from .reply import Reply

MAX_DISCARDED = 3  # In one turn. After that the answer waits for the turn's end.


class Speculation:
    """Keeps at most one such answer, and bounds how many are thrown away."""

    def __init__(self, begin: Callable[[str, str | None], Reply]) -> None:
        self._begin = begin
        self._reply: Reply | None = None
        self._text, self._begun = "", 0

    def start_turn(self) -> None:
        self._begun = 0

    def answer(self, text: str, speaker: str | None) -> None:
        """Begin the answer to `text`, unless that is the one under way."""
        if self._reply and text == self._text:
            return
        self.discard()
        if self._begun < MAX_DISCARDED:
            self._reply, self._text = self._begin(text, speaker), text
            self._begun += 1

    def take(self, is_current: bool) -> Reply | None:
        """Hand the answer over if it still fits the conversation, and else discard it."""
        if not is_current:
            self.discard()
        reply, self._reply = self._reply, None
        return reply

    def discard(self) -> None:
        if self._reply:
            self._reply.end("turn_detected")
            self._reply = None
