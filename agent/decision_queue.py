"""The queue through which the parts of a conversation reach each other.

A part never calls its owner. It posts a report, and goes on with what it was doing. One loop has
the owner take each report, which the turn machine turns into decisions, and carry those out. All
decisions are carried out before the next report is taken, so the machine never runs ahead.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from .turns.decisions import Decision

Report = TypeVar("Report")

log = logging.getLogger(__name__)


class DecisionQueue(Generic[Report]):
    """Use it as a context manager around whatever comes from outside. The loop then runs before
    and after that, and not in the middle of it."""

    def __init__(
        self,
        take: Callable[[Report], None],
        carry_out: Callable[[Decision], None],
        on_empty: Callable[[], None],
        on_fault: Callable[[], None],
    ) -> None:
        """`on_fault` is told of an exception that no caller is there to get."""
        self._on_fault = on_fault
        self._take, self._carry_out, self._on_empty = take, carry_out, on_empty
        self._reports, self._decisions = deque[Report](), deque[Decision]()
        self._loop, self._depth = asyncio.get_running_loop(), 0

    def __enter__(self) -> None:
        self.run()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._empty()

    def post(self, report: Report) -> None:
        """Have the report taken before anything else happens in the call."""
        self._reports.append(report)
        if not self._depth:
            self._loop.call_soon(self._run_unattended)

    def add(self, decisions: Iterable[Decision]) -> None:
        self._decisions += decisions

    def run(self) -> None:
        """Empty the queue, unless that is already being done further up."""
        if (self._decisions or self._reports) and not self._depth:
            self._empty()

    def _run_unattended(self) -> None:
        try:
            self.run()
        except Exception:
            log.exception("A conversation failed")
            self._on_fault()

    def _empty(self) -> None:
        self._depth += 1
        try:
            while self._decisions or self._reports:
                if self._decisions:
                    self._carry_out(self._decisions.popleft())
                else:
                    self._take(self._reports.popleft())
        finally:
            self._depth -= 1
        self._on_empty()
