"""Presents the probe's results as JSON, and as tables for the terminal and the HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .capacity import Level, bounds, capacity, describe_capacity
from .limits import Limit
from .measure import FIGURES, label

Table = list[list[str]]
"""The first row is the header."""


@dataclass
class Results:
    """Collects what one run of the probe measured, and checks it against the limits."""

    rounds: dict[str, Any] = field(default_factory=dict)
    """This is the result of `Probe.run`."""
    levels: list[Level] = field(default_factory=list)
    is_ramp: bool = False
    limits: Sequence[Limit] = ()

    @property
    def load(self) -> Level | None:
        """The level that was asked for, or the highest that a ramp passed."""
        return bounds(self.levels)[0] if self.is_ramp else next(iter(self.levels), None)

    def as_json(self) -> dict[str, Any]:
        report = dict(self.rounds)
        if self.levels:
            report["load"] = self.load and self.load.summary()
            report["levels"] = [level.summary() for level in self.levels]
            bottlenecks = (level.probe_bottleneck for level in self.levels)
            report["probe_bottleneck"] = next(filter(None, bottlenecks), None)
        if self.is_ramp:
            report["capacity"], report["capacity_may_be_higher"] = capacity(self.levels)
        if self.limits:
            broken = [limit for limit in self.limits if limit.breach(report)]
            report["broken_limits"] = [limit.breach(report) for limit in broken]
            in_doubt = all(limit.is_in_doubt(report) for limit in broken)
            report["verdict"] = "passed" if not broken else "unsure" if in_doubt else "failed"
        return report

    def tables(self) -> dict[str, Table]:
        single = [["ms", "P50", "P95", "P99", "measured", "missed"]]
        for figure in FIGURES if self.rounds else ():
            single.append([label(figure), *map(_number, self.rounds[f"{figure}_ms"].values())])
        load = [["calls", "P50", "P95", "P99", "measured", "late %", "probe CPU %", "verdict"]]
        for level in sorted(self.levels, key=lambda level: level.calls):
            summary = level.summary()
            first_audio = [summary["first_audio_ms"][key] for key in ("p50", "p95", "p99", "count")]
            shares = _number(summary["late_percent"], 2), _number(summary["probe_cpu_percent"])
            load.append([*map(_number, [level.calls, *first_audio]), *shares, level.verdict])
        tables = {"One call": single, "First audio under load, ms": load}
        return {title: table for title, table in tables.items() if len(table) > 1}

    def findings(self) -> list[str]:
        report, lines = self.as_json(), []
        if self.is_ramp:
            lines.append(f"Capacity in calls: {describe_capacity(self.levels)}")
        lines += [f"Limit broken: {breach}" for breach in report.get("broken_limits", ())]
        if self.limits and report["verdict"] != "failed":
            unsure = "The probe was a bottleneck, so that may not be the server's fault."
            lines.append(unsure if report["broken_limits"] else "All limits were kept.")
        for level in sorted(self.levels, key=lambda level: level.calls):
            if level.faults() or level.probe_bottleneck:
                lines.append(f"The level of {level.calls} {level.describe()}")
        if any(level.verdict == "unsure" for level in self.levels):
            lines.append("Give the probe a core or a machine of its own, or run several probes.")
        if self.rounds:
            late = f"{self.rounds['late_frames']} of {self.rounds['frames']}"
            lines.append(f"Late or missing frames in one call: {late}")
        lines += [f"The server reported: {error!r}" for error in self.rounds.get("errors", ())]
        errors = (error for level in report.get("levels", ()) for error in level["errors"])
        return lines + [f"Under load: {error!r}" for error in dict.fromkeys(errors)]


def _number(value: float | None, digits: int = 0) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
