"""Checks a report's figures against limits. A figure is named by its path in the JSON."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from .measure import FIGURES

_PERCENTILES = ("p50", "p95", "p99")
_TIMES = (
    *(f"{figure}_ms" for figure in FIGURES),
    *(f"load.{figure}_ms" for figure in ("first_audio", "longest_pause", "voice_to_voice")),
    *(f"clips.{figure}_ms" for figure in ("voice_to_voice", "hole", "spoken_hole", "noise_hole")),
)
_MAXIMUMS = (
    "late_percent",
    "load.late_percent",
    "load.talked_over.percent",
    "clips.voice_to_voice_ms.mean",
    *(f"clips.{figure}.percent" for figure in ("talked_over", "unanswered", "word_errors")),
)
_MINIMUMS = (
    *(f"clips.{figure}.percent" for figure in ("phrases_heard", "cancelled", "went_on")),
    "capacity",
)
NAMES = (*(f"{time}.{p}" for time in _TIMES for p in _PERCENTILES), *_MAXIMUMS, *_MINIMUMS)


@dataclass(frozen=True)
class Limit:
    """Sets the maximum for a figure, or the minimum for one of which more is better."""

    name: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse FIGURE=NUMBER. Raises ValueError."""
        name, _, number = text.partition("=")
        if name not in NAMES:
            raise ValueError(
                f"--limit {name!r} matches no figure. Choose from "
                f"{', '.join([*_MAXIMUMS, *_MINIMUMS])}, "
                f"or add .p50, .p95 or .p99 to one of {', '.join(_TIMES)}."
            )
        with suppress(ValueError):
            if 0 <= (value := float(number)) < math.inf:
                return cls(name, value)
        raise ValueError(f"Give a number of 0 or more, as in --limit {name}=100.")

    @property
    def needs_load(self) -> bool:
        return self.name == "capacity" or self.name.startswith("load.")

    @property
    def needs_clips(self) -> bool:
        return self.name.startswith("clips.")

    @property
    def is_minimum(self) -> bool:
        return self.name in _MINIMUMS

    def is_on(self, path: str) -> bool:
        """Return whether this limits the figure at `path`, or one of its statistics."""
        return f"{self.name}.".startswith(f"{path}.")

    @property
    def statistic(self) -> str:
        """This is "P50", "P95", "P99" or "mean" for a time, and empty for any other figure."""
        last = self.name.rpartition(".")[2]
        return last.upper() if last in _PERCENTILES else last if last == "mean" else ""

    def breach(self, report: dict[str, Any]) -> str | None:
        """Describe any breach. A failed attempt is one too, or else a dead server would pass."""
        *path, last = self.name.split(".")
        figures = report
        for step in path:
            figures = figures.get(step) or {}
            if lost := sum(figures.get(key, 0) for key in ("missed", "refused", "failed")):
                is_time = step.endswith("_ms")
                what = "attempts were missed" if is_time else "calls were refused or failed"
                return f"{self.name}: {lost} of the {what}"
        if (measured := figures.get(last)) is None:
            return f"{self.name} was not measured"
        if self.is_minimum and measured < self.value:
            return f"{self.name} is {measured}, under {self.value:g}"
        if not self.is_minimum and measured > self.value:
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
