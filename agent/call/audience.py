"""Passes a conversation's events to all who follow it."""

from .. import events
from .hooks import Hooks
from .transcript import CallTranscript


class Audience:
    """The transcript comes first, then the agent's `on_event`, and then the `observers`."""

    def __init__(self, transcript: CallTranscript, hooks: Hooks) -> None:
        self._transcript, self._hooks = transcript, hooks
        self.observers: list[events.Emit] = []

    def emit(self, event: events.Event) -> None:
        if public := self._transcript.follow(event):
            self._hooks.report(public)
        for observe in self.observers:
            observe(event)
