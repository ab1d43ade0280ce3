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
CROWD = 4  # With fewer calls, chores that wait for each other save too little.
MAX_CHORES = 4096

Chore = Callable[[], object]


class _Beat:
    """Waking a sleeping core costs more than a call's frame does, so all calls wake together."""

    latest: ClassVar["_Beat | None"] = None

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._waiting: dict[int, list[asyncio.Future[None]]] = {}
        self._origin, self.last = time.monotonic(), 0
        self._chores: list[Chore] = []

    @classmethod
    def running(cls) -> "_Beat":
        beat = cls.latest
        is_ours = beat and beat.loop is asyncio.get_running_loop()
        if not (beat and is_ours and beat.now - beat.last < MAX_CATCH_UP_S / FRAME_S):
            beat = cls.latest = cls()
        return beat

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

    def by_next_tick(self, chore: Chore) -> None:
        self._chores.append(chore)
        if len(self._waiting.get(self.last, ())) < CROWD or len(self._chores) >= MAX_CHORES:
            self._do_chores()

    def _do_chores(self) -> None:
        chores, self._chores = self._chores, []
        for chore in chores:
            do_now(chore)

    def _wake(self, frame: int) -> None:
        self._do_chores()
        for due in self._waiting.pop(frame):
            if not due.done():
                due.set_result(None)


class Clock:
    """One call's count of the beat."""

    def __init__(self, is_shared: bool = True) -> None:
        """A probe's callers share none, since real callers' packets don't come together."""
        self._start = _Beat.running if is_shared else _Beat
        self._beat: _Beat | None = None
        self._first = self._frame = 0

    async def tick(self) -> int:
        """Wait until the next frame is due, and give its number."""
        if beat := self._beat:
            self._frame += 1
            if beat.now - self._frame > MAX_CATCH_UP_S / FRAME_S:
                self._frame = int(beat.now)
        else:
            beat = self._beat = self._start()
            self._first = self._frame = round(beat.now)
        await beat.at(self._frame)
        return self._frame - self._first

    def by_next_tick(self, chore: Chore) -> None:
        """Among many calls it waits until just before that tick. Done for all of them in a row, it
        finds its code in the CPU's cache."""
        (self._beat.by_next_tick if self._beat else do_now)(chore)


def do_now(chore: Chore) -> None:
    try:
        chore()
    except Exception:  # Let out, it would stop the beat or close a socket, which calls share.
        log.exception("A call's packet could not be handled")


async def run_clock(on_tick: Callable[[], object]) -> NoReturn:
    """For a call that has no outgoing track to do it."""
    clock = Clock()
    while True:
        await clock.tick()
        on_tick()
