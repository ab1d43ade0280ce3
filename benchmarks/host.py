"""Measures CPU steal, the time that a virtual machine's host gave to others. It needs Linux."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

# A quiet host takes under 1%. A busy one takes up to half, for a minute or more.
MAX_STOLEN_SHARE = 0.02


@dataclass
class Stolen:
    share: float = 0.0

    @property
    def is_disturbing(self) -> bool:
        return self.share > MAX_STOLEN_SHARE

    def __str__(self) -> str:
        return f"{self.share:.0%}"


@contextlib.contextmanager
def watch() -> Iterator[Stolen]:
    """Yields a `Stolen`, whose share is filled in when the block ends."""
    stolen, before = Stolen(), psutil.cpu_times()
    yield stolen
    after = psutil.cpu_times()
    taken = getattr(after, "steal", 0) - getattr(before, "steal", 0)
    stolen.share = taken / max(sum(after) - sum(before), 1)
