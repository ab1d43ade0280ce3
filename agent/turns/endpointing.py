"""Sets the silence that ends a turn, from the log-odds that the caller goes on.

Long pauses are exponentially rare, so the wait that runs the same risk in every case grows in step
with those log-odds.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

from .thresholds import MS

Eagerness = Literal["low", "medium", "high", "auto"]

# The wait at even odds, and what each unit of log-odds adds to it.
EVEN_WAIT, WAIT_PER_ODDS = 750 * MS, 260 * MS
MIN_WAIT, MAX_WAIT = 260 * MS, 1800 * MS
WAIT_FACTORS: dict[Eagerness, float] = {"low": 1.6, "medium": 1.0, "auto": 1.0, "high": 0.6}
USUAL_SILENCE_MS = 500  # This is Realtime's default `silence_duration_ms`.
MAX_SILENCE_MS, SILENCE_FACTORS = 10_000, (0.7, 1.5)
# A caller's pauses inside turns count from this length, and this many are remembered.
MIN_PAUSE, PAUSES = 300 * MS, 6


@dataclass(frozen=True)
class Patience:
    """How a client has moved the balance between a quick answer and an uninterrupted turn."""

    eagerness: Eagerness = "auto"
    silence_ms: int | None = None
    """No turn ends on less silence than this. It also scales every wait, within SILENCE_FACTORS."""


class Endpointer:
    """Turns log-odds into a wait, for one caller."""

    def __init__(self) -> None:
        self.patience = Patience()
        self._pauses = deque[int](maxlen=PAUSES)

    def note_pause(self, samples: int) -> None:
        """Remember a silence after which the caller went on."""
        if MIN_PAUSE <= samples <= MAX_WAIT:
            self._pauses.append(samples)

    def wait(self, goes_on: float) -> int:
        """Return the silence, in samples, that ends a turn with these log-odds of going on."""
        wait = EVEN_WAIT + WAIT_PER_ODDS * goes_on
        # A slow speaker gets more time, as far as it is in doubt whether they have finished.
        slower_by = max(0, 1.2 * max(self._pauses, default=0) - EVEN_WAIT)
        wait += slower_by / (1 + math.exp(-goes_on))
        wait = min(max(wait, MIN_WAIT), MAX_WAIT) * WAIT_FACTORS[self.patience.eagerness]
        if (silence_ms := self.patience.silence_ms) is None:
            return round(wait)
        factor = min(max(silence_ms / USUAL_SILENCE_MS, min(SILENCE_FACTORS)), max(SILENCE_FACTORS))
        return round(max(silence_ms * MS, wait * factor))
