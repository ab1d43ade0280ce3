"""Decides which lost packets the sender is asked to send again (NACK, RFC 4585)."""

from collections.abc import Callable

# Opus's FEC restores a single packet, and audio that is half a second old is not worth a wait.
MIN_BURST, MAX_BURST = 2, 25
TIMEOUT_FRAMES = 12
REPEAT_FRAMES = 2  # A request can be lost too. Chromium answers at most one in a round trip.
# A sender that lets this many bursts in a row time out is too far away, or does not retransmit.
MAX_TIMEOUTS, RETRY_AFTER_FRAMES = 3, 1500


class NackTracker:
    """Asks for one stream's lost packets until they arrive or it is too late."""

    def __init__(self, send: Callable[[list[int]], None]) -> None:
        self._send = send
        self._asked_at: dict[int, int] = {}  # The tick of the first request, by sequence number.
        self._now = self._timeouts = self._paused_until = 0

    def awaits(self, sequence: int) -> bool:
        return sequence in self._asked_at

    def note_lost(self, burst: list[int]) -> None:
        if MIN_BURST <= len(burst) <= MAX_BURST and self._now >= self._paused_until:
            self._asked_at.update(dict.fromkeys(burst, self._now))
            self._send(burst)

    def note_arrived(self, sequence: int) -> None:
        if self._asked_at.pop(sequence, None) is not None:
            self._timeouts = 0

    def clear(self) -> None:
        self._asked_at.clear()

    def tick(self) -> None:
        """Advance by 20 ms."""
        self._now += 1
        if not self._asked_at:
            return
        waiting = {n: at for n, at in self._asked_at.items() if self._now - at < TIMEOUT_FRAMES}
        if len(waiting) < len(self._asked_at):
            self._asked_at, self._timeouts = waiting, self._timeouts + 1
            if self._timeouts >= MAX_TIMEOUTS:
                self._paused_until = self._now + RETRY_AFTER_FRAMES
        if due := [n for n, at in waiting.items() if (self._now - at) % REPEAT_FRAMES == 0]:
            self._send(due)
