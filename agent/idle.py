"""Counts how long neither side of a call has spoken."""

from ..media.audio import FRAME_MS
from . import events


class IdleTimer:
    def __init__(self) -> None:
        self.idle_ms = 0

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.TurnStarted | events.TextReceived):
            self.idle_ms = 0

    def tick(self, is_active: bool) -> None:
        self.idle_ms = 0 if is_active else self.idle_ms + FRAME_MS

    def is_due(self, period_ms: float | None) -> bool:
        """Tell whether the last frame has completed one more period of silence."""
        return bool(period_ms and self.idle_ms and self.idle_ms % period_ms < FRAME_MS)
