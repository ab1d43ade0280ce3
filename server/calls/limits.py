"""The limits that the operator sets, and the rate at which a client may send events."""

from dataclasses import dataclass

from ...runtime.token_bucket import TokenBucket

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


class EventRate(TokenBucket):
    def __init__(self) -> None:
        super().__init__(EVENTS_PER_S, EVENT_BURST)

    def count(self, chars: int) -> None:
        self.spend(1 + chars / 1000)
