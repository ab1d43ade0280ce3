"""Tells when a call was last in use, so that an abandoned one can be ended."""

import time

from ...agent import events

_CallersEvent = events.TurnStarted | events.TextReceived | events.MessageReceived


class Activity:
    def __init__(self) -> None:
        self.last_at = time.monotonic()
        """When somebody last spoke, or a client asked for something."""
        self._is_caller_idle = False

    def note(self) -> None:
        self.last_at, self._is_caller_idle = time.monotonic(), False

    def follow(self, event: events.Event) -> None:
        # What an agent sends, or says after each silence, must not keep an abandoned call open.
        if isinstance(event, events.WentIdle):
            self._is_caller_idle = True
        elif isinstance(event, _CallersEvent) or not (
            self._is_caller_idle or isinstance(event, events.MessageSent)
        ):
            self.note()
