"""Holds back what an answer does to its call, for as long as it may be thrown away."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar


class Provisional:
    """Until it is confirmed, its answer is work done ahead, which must leave no trace."""

    def __init__(self) -> None:
        self.confirmed = asyncio.Event()
        self._held: list[Callable[[], None]] = []

    def once_confirmed(self, act: Callable[[], None]) -> None:
        if self.confirmed.is_set():
            act()
        else:
            self._held.append(act)

    def confirm(self) -> None:
        self.confirmed.set()
        for act in self._held:
            asyncio.get_running_loop().call_soon(act)
        self._held.clear()


RESPONDING = ContextVar[Provisional | None]("responding", default=None)
"""That of the answer whose `respond` is running, or has started, the present code."""
