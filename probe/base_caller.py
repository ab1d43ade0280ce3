"""Sends and receives a caller's audio on any connection, and records each packet's time."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from aiortc.rtp import RtpPacket

from ..media.audio import AUDIBLE_DB, FRAME_S, HEAR_RATE, Samples, level_db
from ..media.opus import Decoder
from .measure import Clip, FrameCounter, ReceivedPacket, audible_times

T = TypeVar("T")

_POLL_S = 0.005  # Polling costs no accuracy, because each packet is timed as it passes.


class CallError(Exception):
    """The call could not be made or held. The message says why."""


class BaseCaller:
    """Plays clips and keeps what it receives. A connection calls `next_frame` and `on_packet`."""

    def __init__(self) -> None:
        self._decoder = Decoder()
        self._to_send: deque[Samples] = deque()
        self._sent_at: list[float] = []
        self._sequence = 0
        self.heard: list[ReceivedPacket] = []
        self.frames = FrameCounter()
        self.apologized_at = -math.inf
        self.notices: list[list[float]] = []
        """When each of the server's wait notices began and ended. They are no answers."""

    @property
    def hears_notice(self) -> bool:
        return bool(self.notices) and self.notices[-1][1] == math.inf

    def has_ended(self) -> bool:
        return False

    async def speak(self, clip: Clip) -> tuple[float, float]:
        """Play a clip, and return the times at which its speech began and ended."""
        self._sent_at.clear()
        self._to_send.extend(clip.frames)
        # Polling throughout would load a probe that holds many calls.
        await asyncio.sleep(max(0, len(clip.frames) - 2) * FRAME_S)
        if not await self.until(lambda: not self._to_send, len(clip.frames) * 0.04 + 5):
            raise CallError("The call stopped taking the caller's audio.")
        return self._sent_at[clip.first], self._sent_at[clip.last]

    async def until(self, check: Callable[[], T], timeout_s: float) -> T:
        """Poll `check` until it is truthy or the time is up, and return its last result."""
        deadline = time.monotonic() + timeout_s
        while not (result := check()) and time.monotonic() < deadline:
            if self.has_ended():
                raise CallError("The server ended the call.")
            await asyncio.sleep(_POLL_S)
        return result

    async def first_audible(self, after: float, timeout_s: float) -> float | None:
        times = await self.until(lambda: audible_times(self.heard, after), timeout_s)
        return times[0] if times else None

    async def reply_began(self, after: float, timeout_s: float) -> float | None:
        """Return when something other than a wait notice became audible."""

        def first() -> float | None:
            times = audible_times(self.heard, after)
            return next(
                (at for at in times if not any(a <= at <= b for a, b in self.notices)), None
            )

        return await self.until(first, timeout_s)

    async def answer_began(self, after: float, timeout_s: float) -> float | None:
        """Return when the answer became audible. An apology in its place counts as no answer."""
        began = await self.reply_began(after, timeout_s)
        return None if began is None or after <= self.apologized_at <= began else began

    async def wait_quiet(self, quiet_s: float, timeout_s: float) -> bool:
        return await self.until(lambda: self.is_quiet(quiet_s), timeout_s)

    def is_quiet(self, quiet_s: float) -> bool:
        return not audible_times(self.heard, time.monotonic() - quiet_s)

    def audio(self, start: float = 0, end: float = float("inf")) -> Samples:
        """Return the audio that arrived between two times, at HEAR_RATE."""
        frames = [packet.pcm for packet in self.heard if start <= packet.at <= end]
        return np.concatenate([np.zeros(0, np.float32), *frames])

    def next_frame(self) -> Samples | None:
        if not self._to_send:
            return None
        self._sent_at.append(time.monotonic())
        return self._to_send.popleft()

    def on_packet(self, packet: RtpPacket) -> None:
        at = time.monotonic()
        if (pcm := self._decoder.decode(packet.payload)) is not None:
            self.heard.append(ReceivedPacket(at, packet.timestamp, pcm, level_db(pcm) > AUDIBLE_DB))
            self._count_frame(packet, at, len(pcm))

    def _count_frame(self, packet: RtpPacket, at: float, samples: int) -> None:
        # A marked packet ends a silence in which nothing was sent (RFC 3551, section 4.1).
        resumes = bool(packet.marker) and packet.sequence_number == (self._sequence + 1) % 2**16
        self._sequence = packet.sequence_number
        self.frames.add(at, packet.timestamp, samples / HEAR_RATE, resumes)
