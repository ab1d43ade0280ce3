"""Decides how long a phrase waits for a voice whose service has too many requests."""

import asyncio
import logging
import random
import time

from ..voice import VoiceBusyError

log = logging.getLogger(__name__)

# A phrase waits until its listener has heard nothing for the first of these, or for the second in
# all. Where nobody is on the line, that is long enough for a quota that counts minutes.
SILENCE_S, MAX_WAIT_S = 8.0, 65.0
LIMITS_WITH_FALLBACK_S = 0.5, 4.0
FIRST_WAIT_S = 0.05


class BusyWait:
    """Spaces one phrase's attempts, further and further apart."""

    def __init__(self, due: float, has_fallback: bool) -> None:
        """`due` is when the audio is needed, on `time.monotonic()`."""
        self._began, self._has_waited = time.monotonic(), False
        silence_s, most_s = LIMITS_WITH_FALLBACK_S if has_fallback else (SILENCE_S, MAX_WAIT_S)
        self._until = min(max(due, self._began) + silence_s, self._began + most_s)

    async def wait(self, busy: VoiceBusyError) -> None:
        """Wait until the next attempt. Raises `busy` if that would be too late."""
        now = time.monotonic()
        if now >= self._until or now + busy.retry_after_s > self._until:
            raise busy
        if not self._has_waited:
            log.warning("A voice's service has too many requests. Waiting for it.")
        self._has_waited = True
        # Chance keeps the phrases that were refused together from coming back together.
        backoff_s = FIRST_WAIT_S + (now - self._began) * random.uniform(0.1, 0.4)
        await asyncio.sleep(min(max(backoff_s, busy.retry_after_s), self._until - now))
