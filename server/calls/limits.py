"""The limits that the operator sets, and the rate at which a client may send events."""

import time
from dataclasses import dataclass

DEFAULT_MAX_CALLS, MAX_CONNECTING = 100, 64
# An event costs 1, and 1 more for each 1,000 characters that are not audio.
EVENTS_PER_S, EVENT_BURST = 500, 5000


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The fields are flags of `voxline serve`. Raises ValueError."""

    max_calls: int | None = None
    """By default, the estimated capacity, up to DEFAULT_MAX_CALLS."""
    max_call_minutes: float = 240
    idle_minutes: float = 15
    drain_seconds: float = 30

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if (name, value) == ("max_calls", None):
                continue
            if not (value > 0 or (value == 0 and name == "drain_seconds")):
                raise ValueError(f"--{name.replace('_', '-')} must be more than 0.")


class TokenBucket:
    def __init__(self) -> None:
        self._left, self._at = float(EVENT_BURST), time.monotonic()

    @property
    def wait_s(self) -> float:
        """How long until another event may come."""
        now = time.monotonic()
        self._left, self._at = min(self._left + (now - self._at) * EVENTS_PER_S, EVENT_BURST), now
        return max(0, -self._left) / EVENTS_PER_S

    def spend(self, chars: int) -> None:
        self._left -= 1 + chars / 1000
