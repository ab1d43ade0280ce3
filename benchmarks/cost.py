"""Measures the CPU and memory that a call costs a server while it only listens."""

import asyncio
import contextlib
import itertools
import time
from dataclasses import dataclass

import numpy as np
from servers import Server

from voxline.media.audio import SEND_FRAME, SEND_RATE, Samples, level_db
from voxline.probe.base_caller import CallError
from voxline.probe.light_caller import LightCaller

CALLS = 10
NOISE_DB = -55
SETTLE_S = 2


@dataclass
class Cost:
    """Holds the cost of one call. CPU is in percent of one core."""

    silent_cpu: float
    noisy_cpu: float
    memory_mb: float


def room_noise(seed: int) -> Samples:
    """Returns five seconds of pink noise from 80 Hz up, as frames. It loops without a click."""
    hertz = np.fft.rfftfreq(5 * SEND_RATE, 1 / SEND_RATE)
    white = np.fft.rfft(np.random.default_rng(seed).normal(size=5 * SEND_RATE))
    pink = np.fft.irfft(white * (hertz >= 80) / np.sqrt(np.maximum(hertz, 1)))
    pink *= 10 ** ((NOISE_DB - level_db(pink.astype(np.float32))) / 20)
    return pink.astype(np.float32).reshape(-1, SEND_FRAME)


class IdleCaller(LightCaller):
    """Sends room noise or silence, and never speaks."""

    def __init__(self, url: str, seed: int) -> None:
        super().__init__(url)
        self._noise = itertools.cycle(room_noise(seed))
        self.is_noisy = True

    def next_frame(self) -> Samples | None:
        return next(self._noise) if self.is_noisy else None


async def measure(server: Server, seconds: float) -> Cost:
    """Measures a fresh server. Memory freed by earlier calls would hide what these calls use."""
    callers = [IdleCaller(server.url, seed) for seed in range(CALLS)]
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(callers[0])  # This call absorbs the one-time setup.
        await asyncio.sleep(SETTLE_S)
        before_mb = server.memory_mb()
        for caller in callers[1:]:
            await stack.enter_async_context(caller)
        await asyncio.sleep(SETTLE_S)  # Call setup is not counted.
        percent = {}
        for is_noisy in (False, True):
            for caller in callers:
                caller.is_noisy = is_noisy
            await asyncio.sleep(SETTLE_S)
            began, cpu_s = time.monotonic(), server.cpu_s()
            await asyncio.sleep(seconds)
            percent[is_noisy] = 100 * (server.cpu_s() - cpu_s) / (time.monotonic() - began) / CALLS
        if any(caller.has_ended() or caller.audible_packets for caller in callers):
            raise CallError("An idle call ended, or the server spoke on it.")
        return Cost(percent[False], percent[True], (server.memory_mb() - before_mb) / (CALLS - 1))
