"""Paces all calls from one timer, which ticks every 20 ms."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import ClassVar, NoReturn

from .audio import FRAME_S

log = logging.getLogger(__name__)

# After a longer stall the missed frames are skipped, because a receiver plays a burst too fast
# or keeps it as delay.
MAX_CATCH_UP_S = 0.2
DEFER_FROM_CALLS = 4  # With fewer calls, batching their callbacks saves too little.
MAX_DEFERRED = 4096

Callback = Callable[[], object]


class _Ticker:
    """Wakes all calls together, because waking a sleeping core costs more than a call's frame."""

    latest: ClassVar["_Ticker | None"] = None

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._waiting: dict[int, list[asyncio.Future[None]]] = {}
        self._origin, self.last = time.monotonic(), 0
        self._deferred: list[Callback] = []

    @classmethod
    def running(cls) -> "_Ticker":
        ticker = cls.latest
        same_loop = ticker and ticker.loop is asyncio.get_running_loop()
        if not (ticker and same_loop and ticker.now - ticker.last < MAX_CATCH_UP_S / FRAME_S):
            ticker = cls.latest = cls()
        return ticker

    @property
    def now(self) -> float:
        """The time in frames. It counts from a fixed origin, so late wake-ups cause no drift."""
        return (time.monotonic() - self._origin) / FRAME_S

    def at(self, frame: int) -> asyncio.Future[None]:
        if frame not in self._waiting:
            self._waiting[frame], self.last = [], max(frame, self.last)
            self.loop.call_later((frame - self.now) * FRAME_S, self._wake, frame)
        self._waiting[frame].append(due := self.loop.create_future())
        return due

    def defer(self, callback: Callback) -> None:
        self._deferred.append(callback)
        if (
            len(self._waiting.get(self.last, ())) < DEFER_FROM_CALLS
            or len(self._deferred) >= MAX_DEFERRED
        ):
            self._run_deferred()

    def _run_deferred(self) -> None:
        deferred, self._deferred = self._deferred, []
        for callback in deferred:
            run_now(callback)

    def _wake(self, frame: int) -> None:
        self._run_deferred()
        for due in self._waiting.pop(frame):
            if not due.done():
                due.set_result(None)


class Clock:
    """Counts one call's frames on the shared ticker."""

    def __init__(self, is_shared: bool = True) -> None:
        """A probe's callers pass False, because real callers' packets do not arrive together."""
        self._get_ticker = _Ticker.running if is_shared else _Ticker
        self._ticker: _Ticker | None = None
        self._first = self._frame = 0

    async def tick(self) -> int:
        """Wait until the next frame is due, and return its number."""
        if ticker := self._ticker:
            self._frame += 1
            if ticker.now - self._frame > MAX_CATCH_UP_S / FRAME_S:
                self._frame = int(ticker.now)
        else:
            ticker = self._ticker = self._get_ticker()
            self._first = self._frame = round(ticker.now)
        await ticker.at(self._frame)
        return self._frame - self._first

    def defer(self, callback: Callback) -> None:
        """Run `callback` now or, if there are many calls, just before the next tick. Running the
        callbacks of all calls in a row keeps their code in the CPU's cache."""
        (self._ticker.defer if self._ticker else run_now)(callback)


def run_now(callback: Callback) -> None:
    try:
        callback()
    except Exception:  # An escaping error would stop the ticker or close a socket that calls share.
        log.exception("Could not handle a packet of a call")


async def run_clock(on_tick: Callable[[], object]) -> NoReturn:
    """Call `on_tick` every 20 ms, for a call that has no outgoing track to drive its clock."""
    clock = Clock()
    while True:
        await clock.tick()
        on_tick()
