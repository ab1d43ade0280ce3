"""Checks a report's figures against limits. A figure is named by its path in the JSON."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from .measure import FIGURES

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
    """Sets the maximum for a figure, or the minimum for capacity."""

    name: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse FIGURE=NUMBER. Raises ValueError."""
        name, _, number = text.partition("=")
        if name not in NAMES:
            raise ValueError(f"--limit {name!r} matches no figure. Choose from {', '.join(NAMES)}.")
        with suppress(ValueError):
            if 0 <= (value := float(number)) < math.inf:
                return cls(name, value)
        raise ValueError(f"Give a number of 0 or more, as in --limit {name}=100.")

    @property
    def needs_load(self) -> bool:
        return self.name == "capacity" or self.name.startswith("load.")

    def breach(self, report: dict[str, Any]) -> str | None:
        """Describe any breach. A failed attempt is one too, or else a dead server would pass."""
        *path, last = self.name.split(".")
        figures = report
        for step in path:
            figures = figures.get(step) or {}
            if lost := sum(figures.get(key, 0) for key in ("missed", "refused", "failed")):
                what = "calls were refused or failed" if step == "load" else "attempts were missed"
                return f"{self.name}: {lost} of the {what}"
        if (measured := figures.get(last)) is None:
            return f"{self.name} was not measured"
        if self.name == "capacity" and measured < self.value:
            return f"capacity is {measured}, under {self.value:g}"
        if self.name != "capacity" and measured > self.value:
            return f"{self.name} is {measured:g}, over {self.value:g}"
        return None

    def is_in_doubt(self, report: dict[str, Any]) -> bool:
        """Return whether the probe, and not the server, may have caused the breach."""
        if self.name == "capacity" or (self.needs_load and not report["load"]):
            needed = self.value if self.name == "capacity" else 1
            verdicts = [level["verdict"] for level in report["levels"] if level["calls"] <= needed]
            return "unsure" in verdicts and "failed" not in verdicts
        load = report["load"] if self.needs_load else None
        return bool(load and load["probe_bottleneck"] and load["verdict"] != "failed")
