"""Whether the calls that run leave room for another, judged by how late their work is."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import NoReturn

from ...agent.models import Models

LOOK_EVERY_S, LOOKS = 0.1, 50
# How late each may be before a caller notices: a frame, first audio, and a transcript.
LOOP_LATE_S, SPEAKING_LATE_S, THINKING_LATE_S = 0.04, 0.2, 1.0
MAX_LATE_SHARE = 0.25  # Of the last looks. One slow moment refuses nobody.


class LoadMonitor:
    def __init__(self) -> None:
        self._was_late = deque([False] * LOOKS, maxlen=LOOKS)

    @property
    def is_used_up(self) -> bool:
        return sum(self._was_late) > MAX_LATE_SHARE * LOOKS

    def note(self, lag_s: float, models: Models) -> None:
        # A voice that is slow to begin even when idle may be waited for that much longer.
        speaking_s = max(one.overdue_s - one.first_audio_s for one in models.voices.all)
        is_late = (
            lag_s > LOOP_LATE_S
            or speaking_s > SPEAKING_LATE_S
            or models.stt_llm_scheduler.overdue_s > THINKING_LATE_S
        )
        # A stall also counts for the looks that it has kept from being taken.
        self._was_late.extend([is_late] * min(1 + int(lag_s / LOOK_EVERY_S), LOOKS))

    def forget(self) -> None:
        self._was_late.extend([False] * LOOKS)

    async def watch(self, models: Models, on_lag_s: Callable[[float], object]) -> NoReturn:
        while True:
            due = time.monotonic() + LOOK_EVERY_S
            await asyncio.sleep(LOOK_EVERY_S)
            on_lag_s(lag_s := max(0, time.monotonic() - due))
            self.note(lag_s, models)
