"""The beat of the calls: one timer for all of them, and one tick for each 20 ms."""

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
DEFER_FROM_CALLS = 4  # With fewer calls, chores that wait for each other save too little.
MAX_DEFERRED = 4096

Callback = Callable[[], object]


class _Ticker:
    """Waking a sleeping core costs more than a call's frame does, so all calls wake together."""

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
        """In frames. Deadlines count from the origin, so late wake-ups never add up to drift."""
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
    """One call's count of the beat."""

    def __init__(self, is_shared: bool = True) -> None:
        """A probe's callers share none, since real callers' packets don't come together."""
        self._get_ticker = _Ticker.running if is_shared else _Ticker
        self._ticker: _Ticker | None = None
        self._first = self._frame = 0

    async def tick(self) -> int:
        """Wait until the next frame is due, and give its number."""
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
        """Among many calls it waits until just before that tick. Done for all of them in a row, it
        finds its code in the CPU's cache."""
        (self._ticker.defer if self._ticker else run_now)(callback)


def run_now(callback: Callback) -> None:
    try:
        callback()
    except Exception:  # Let out, it would stop the beat or close a socket, which calls share.
        log.exception("A call's packet could not be handled")


async def run_clock(on_tick: Callable[[], object]) -> NoReturn:
    """For a call that has no outgoing track to do it."""
    clock = Clock()
    while True:
        await clock.tick()
        on_tick()
