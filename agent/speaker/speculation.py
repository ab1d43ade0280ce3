"""Holds an answer that was begun before the caller's turn had ended."""

from .reply import Reply

MAX_DISCARDED = 3  # In one turn. After that the answer waits for the turn's end.


class Speculation:
    """Keeps at most one such answer, and bounds how many are thrown away."""

    def __init__(self) -> None:
        self._reply: Reply | None = None
        self._text, self._begun = "", 0

    def start_turn(self) -> None:
        self._begun = 0

    def wants(self, text: str) -> bool:
        """Tell whether to begin the answer to `text`. One to another text is discarded."""
        if self._reply and text == self._text:
            return False
        self.discard()
        return self._begun < MAX_DISCARDED

    def keep(self, reply: Reply, text: str) -> None:
        self._reply, self._text = reply, text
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
