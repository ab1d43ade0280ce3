"""Measures what a piece of work costs, while the process does nothing else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Cost:
    cpu_s: float = 0.0
    """The CPU time on all threads. A wait for a remote engine is none."""
    thread_s: float = 0.0
    """How long the work keeps its scheduler's thread."""

    def __mul__(self, factor: float) -> "Cost":
        return Cost(self.cpu_s * factor, self.thread_s * factor)


@contextmanager
def measured() -> Iterator[Cost]:
    """Yield a cost, which is filled in when the block ends."""
    cost, began, cpu_began = Cost(), time.perf_counter(), time.process_time()
    yield cost
    cost.cpu_s = time.process_time() - cpu_began
    # The clock also counts any time that other programs took.
    cost.thread_s = min(cost.cpu_s, time.perf_counter() - began)
