"""How much of a virtual machine's time its host gave to others. Only Linux tells."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

# A quiet host takes under 1%. A busy one takes up to half, for a minute or more.
MOST_STOLEN = 0.02


@dataclass
class Stolen:
    share: float = 0.0

    @property
    def is_disturbing(self) -> bool:
        return self.share > MOST_STOLEN

    def __str__(self) -> str:
        return f"{self.share:.0%}"


@contextlib.contextmanager
def watch() -> Iterator[Stolen]:
    """What it yields is filled in at the end."""
    stolen, before = Stolen(), psutil.cpu_times()
    yield stolen
    after = psutil.cpu_times()
    taken = getattr(after, "steal", 0) - getattr(before, "steal", 0)
    stolen.share = taken / max(sum(after) - sum(before), 1)
