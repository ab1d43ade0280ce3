"""Thresholds on a report's figures, which are named by their places in its JSON."""

import math
from dataclasses import dataclass
from typing import Any, Self

from .rounds import FIGURES

_PERCENTILES = ("p50", "p95", "p99")
NAMES = (
    *(f"{figure}_ms.{p}" for figure in FIGURES for p in _PERCENTILES),
    *(f"load.{figure}_ms.{p}" for figure in ("first_audio", "longest_pause") for p in _PERCENTILES),
    "late_percent",
    "load.late_percent",
    "capacity",
)


@dataclass(frozen=True)
class Limit:
    """The most that a figure may be, or for capacity the least."""

    name: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        name, _, number = text.partition("=")
        if name not in NAMES:
            raise ValueError(f"{name!r} is no figure. There are {', '.join(NAMES)}.")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise ValueError(f"Give a number of 0 or more, as in {name}=100.")
        return cls(name, value)

    @property
    def needs_load(self) -> bool:
        return self.name == "capacity" or self.name.startswith("load.")

    def breach(self, report: dict[str, Any]) -> str | None:
        """How it is broken, if it is. No attempt may have failed, or a dead server would pass."""
        *path, last = self.name.split(".")
        figures = report
        for step in path:
            figures = figures.get(step) or {}
            if lost := sum(figures.get(how, 0) for how in ("missed", "refused", "failed")):
                what = "calls were refused or failed" if step == "load" else "attempts were missed"
                return f"{self.name}: {lost} of the {what}"
        if (measured := figures.get(last)) is None:
            return f"{self.name} was not measured"
        if self.name == "capacity":
            return (
                f"capacity is {measured}, under {self.value:g}" if measured < self.value else None
            )
        return (
            f"{self.name} is {measured:g}, over {self.value:g}" if measured > self.value else None
        )

    def is_in_doubt(self, report: dict[str, Any]) -> bool:
        """Whether the probe, and not the server, may be why it is broken."""
        if self.name == "capacity" or (self.needs_load and not report["load"]):
            needed = self.value if self.name == "capacity" else 1
            verdicts = [level["verdict"] for level in report["levels"] if level["calls"] <= needed]
            return "unsure" in verdicts and "failed" not in verdicts
        load = report["load"] if self.needs_load else None
        return bool(load and load["probe_bottleneck"] and load["verdict"] != "failed")
