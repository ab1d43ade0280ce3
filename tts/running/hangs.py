"""Remembers the hangs of a voice, so that they cost little time and few threads."""

import math
import threading
import time

from ...runtime.scheduler import Scheduler
from ..voice import Voice, VoiceError

COOLDOWN_S = 30.0  # After a hang, a voice that has a fallback is skipped for this long.
MAX_HUNG_THREADS = 4


class VoiceHungError(VoiceError):
    """The voice gave no audio in time."""


class Hangs:
    def __init__(self, voice: Voice) -> None:
        self._voice, self._threads = voice, list[threading.Thread]()
        self._message, self._skip_until = "", -math.inf

    @property
    def recent(self) -> VoiceError | None:
        return VoiceHungError(self._message) if time.monotonic() < self._skip_until else None

    def note(self, timeout_s: float) -> VoiceError:
        """Record a hang, and return the error for its listener."""
        self._message = f"The voice {self._voice.name} gave no audio for {timeout_s:.0f} s."
        self._skip_until = time.monotonic() + COOLDOWN_S
        return VoiceHungError(self._message)

    def abandon_job(self, scheduler: Scheduler) -> None:
        """Leave the running job on its thread, so that the jobs behind it can go on."""
        self._threads = [*self._alive(), scheduler.abandon_running_job()]

    def require_a_thread(self) -> None:
        """Raise VoiceError while so many of the voice's threads hang that it may risk no more."""
        if len(self._alive()) >= MAX_HUNG_THREADS:
            raise VoiceError(f"The voice {self._voice.name} keeps hanging.")

    def too_busy(self) -> VoiceError:
        return VoiceError(f"The voice {self._voice.name} is too busy.")

    def _alive(self) -> list[threading.Thread]:
        return [thread for thread in self._threads if thread.is_alive()]
