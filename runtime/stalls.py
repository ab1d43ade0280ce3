"""Names the code that blocks the event loop, by looking at the loop's stack from a thread."""

import inspect
import logging
import math
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Collection
from pathlib import PurePath
from types import FrameType
from typing import NamedTuple, Self

log = logging.getLogger(__name__)

STALL_S = 0.1  # Five packets of every call are then late.
SAMPLE_EVERY_S = 0.05
REPORT_AFTER_S = 3.0  # The loop may never come back, so a longer stall is logged as it goes on.
QUIET_S = 300.0  # Each function is named at most this often.


class _Place(NamedTuple):
    function: str
    file: str
    line: int


class StallWatch:
    """Watches the loop on which its block is entered. A timely loop's stack is never read.

    Only the user's code is named: that of `packages`, and any that has not been installed.
    """

    def __init__(self, packages: Collection[str] = ()) -> None:
        self._packages = packages
        self._due, self._is_closed = time.monotonic(), threading.Event()
        self._named_at: dict[tuple[str, str], float] = {}
        self._counts = Counter[tuple[str, str]]()

    def __enter__(self) -> Self:
        self._loop_thread = threading.get_ident()
        # These frames run the loop, so the user's script among them is not what blocks it.
        self._outside = [frame for frame, _ in traceback.walk_stack(inspect.currentframe())]
        threading.Thread(target=self._watch, name="stall-watch", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed.set()

    def expect(self, due: float) -> None:
        """Say when the loop will next call this, on `time.monotonic()`."""
        self._due = due

    def _watch(self) -> None:
        reported_due = None
        while not self._is_closed.wait(max(self._due + STALL_S - time.monotonic(), SAMPLE_EVERY_S)):
            if (due := self._due) != reported_due and time.monotonic() > due + STALL_S:
                self._follow(reported_due := due)

    def _follow(self, due: float) -> None:
        """Sample the stack until the loop is back, and report the place where it was most."""
        places = Counter[_Place]()
        while self._due == due and time.monotonic() < due + REPORT_AFTER_S:
            places.update(self._users_places()[:1])
            if self._is_closed.wait(SAMPLE_EVERY_S):
                break
        if places:
            self._report(places.most_common(1)[0][0], time.monotonic() - due, self._due == due)

    def _users_places(self) -> list[_Place]:
        """Return the user's frames that the loop is running, innermost first."""
        innermost = sys._current_frames().get(self._loop_thread)
        return [
            _Place(frame.f_code.co_qualname, frame.f_code.co_filename, line)
            for frame, line in (traceback.walk_stack(innermost) if innermost else ())
            if frame not in self._outside and self._is_users(frame)
        ]

    def _is_users(self, frame: FrameType) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        file = frame.f_code.co_filename
        if package == "voxline" or package in sys.stdlib_module_names or file.startswith("<"):
            return False
        is_installed = {"site-packages", "dist-packages"} & set(PurePath(file).parts)
        return package in self._packages or not is_installed

    def _report(self, place: _Place, stall_s: float, goes_on: bool) -> None:
        key, now = (place.function, place.file), time.monotonic()
        self._counts[key] += 1
        if now < self._named_at.get(key, -math.inf) + QUIET_S:
            return
        self._named_at[key], count = now, self._counts[key]
        log.warning(
            "%s (%s, line %d) blocked the event loop for %s %.1f s%s, so no call could hear or "
            "speak. Await that work, or run it in asyncio.to_thread.",
            *place,
            "over" if goes_on else "about",
            stall_s,
            f" ({count} times so far)" if count > 1 else "",
        )
