"""Sets the silence that ends a turn, from the log-odds that the caller goes on.

The lengths of pauses have a long tail, so the wait that runs the same risk in every case grows by a
factor with each step in those log-odds. Above even odds it grows by equal steps, since a caller who
has finished after all would otherwise wait too long.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

from .thresholds import MS

Eagerness = Literal["low", "medium", "high", "auto"]

# The wait at even odds, the power of the odds that it grows with, and what a step above adds.
EVEN_WAIT, GROWTH = 1750 * MS, 0.45
WAIT_PER_ODDS = 500 * MS
MIN_WAIT, MAX_WAIT = 260 * MS, 3500 * MS
WAIT_FACTORS: dict[Eagerness, float] = {"low": 1.6, "medium": 1.0, "auto": 1.0, "high": 0.6}
USUAL_SILENCE_MS = 500  # This is Realtime's default `silence_duration_ms`.
MAX_SILENCE_MS, SILENCE_FACTORS = 10_000, (0.7, 1.5)
# A caller's pauses inside turns count between these lengths, and this many are remembered.
MIN_PAUSE, MAX_PAUSE, PAUSES = 150 * MS, 3500 * MS, 6
# Whoever has hesitated in this turn is apt to add to it, even after words that sound final. They
# get as much more as their longest pause was beyond MIN_PAUSE, up to this.
MAX_FOR_HESITATION = 400 * MS
DOUBTFUL_ODDS = -1.0  # Above these, a slow speaker gets a little more than their longest pause.
# The turn model hears a background's voice go on after the caller's, which adds about these odds.
BACKGROUND_ODDS = 1.5


@dataclass(frozen=True)
class Patience:
    """How an agent or a client has moved the balance between a quick answer and a whole turn."""

    eagerness: Eagerness = "auto"
    silence_ms: int | None = None
    """No turn ends on less silence than this. It also scales every wait, within SILENCE_FACTORS."""


class Endpointer:
    """Turns log-odds into a wait, for one caller."""

    def __init__(self) -> None:
        self.patience = Patience()
        self.has_background = False
        self._pauses = deque[int](maxlen=PAUSES)
        self._longest_in_turn = MIN_PAUSE

    def note_pause(self, samples: int) -> None:
        """Remember a silence after which the caller went on."""
        if MIN_PAUSE <= samples <= MAX_PAUSE:
            self._pauses.append(samples)
            self._longest_in_turn = max(self._longest_in_turn, samples)

    def note_background(self, is_present: bool) -> None:
        if is_present and not self.has_background:  # The pauses may have been somebody else's.
            self._pauses.clear()
            self._longest_in_turn = MIN_PAUSE
        self.has_background = is_present

    def note_turn_end(self) -> None:
        self._longest_in_turn = MIN_PAUSE

    def wait(self, goes_on: float) -> int:
        """Return the silence, in samples, that ends a turn with these log-odds of going on."""
        wait = EVEN_WAIT * math.exp(GROWTH * min(goes_on, 0)) + WAIT_PER_ODDS * max(goes_on, 0)
        wait += min(self._longest_in_turn - MIN_PAUSE, MAX_FOR_HESITATION)
        wait = min(max(wait, MIN_WAIT), MAX_WAIT)
        if goes_on > DOUBTFUL_ODDS:
            wait = max(wait, 1.2 * max(self._pauses, default=0))
        wait *= WAIT_FACTORS[self.patience.eagerness]
        if (silence_ms := self.patience.silence_ms) is None:
            return round(wait)
        factor = min(max(silence_ms / USUAL_SILENCE_MS, min(SILENCE_FACTORS)), max(SILENCE_FACTORS))
        return round(max(silence_ms * MS, wait * factor))
