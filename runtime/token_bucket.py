"""Bounds a rate, and allows a burst above it."""

import asyncio
import time


class TokenBucket:
    """Starts with `burst` tokens, and earns `per_s` back each second. It may run into debt."""

    def __init__(self, per_s: float, burst: float) -> None:
        self._per_s, self._burst = per_s, burst
        self._left, self._at = burst, time.monotonic()

    @property
    def wait_s(self) -> float:
        """How long until it is out of debt, and more may be spent."""
        self._refill()
        return max(0, -self._left) / self._per_s

    def spend(self, tokens: float = 1) -> None:
        self._refill()
        self._left -= tokens

    async def take(self) -> None:
        """Spend one token as soon as that is allowed. A wait that is cancelled costs nothing."""
        while wait_s := self.wait_s:
            await asyncio.sleep(wait_s)
        self.spend()

    def _refill(self) -> None:
        now = time.monotonic()
        self._left, self._at = min(self._left + (now - self._at) * self._per_s, self._burst), now
