"""Collects a run's results, checks them against the limits, and gives them as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..capacity import Level, bounds, capacity
from ..limits import Limit
from ..outcomes import ClipOutcome, clip_figures


@dataclass
class Results:
    """Collects what one run of the probe measured, and checks it against the limits."""

    rounds: dict[str, Any] = field(default_factory=dict)
    """This is the result of `Probe.run`."""
    levels: list[Level] = field(default_factory=list)
    is_ramp: bool = False
    limits: Sequence[Limit] = ()
    clips: list[ClipOutcome] = field(default_factory=list)
    clip_errors: list[str] = field(default_factory=list)
    was_locked: bool = False
    """The agent was locked to the probe, and was asked to repeat each sentence."""

    @property
    def load(self) -> Level | None:
        """The level that was asked for, or the highest that a ramp passed."""
        return bounds(self.levels)[0] if self.is_ramp else next(iter(self.levels), None)

    def limits_on(self, path: str) -> list[Limit]:
        return [limit for limit in self.limits if limit.is_on(path)]

    def as_json(self) -> dict[str, Any]:
        report = self.rounds | {"locked": self.was_locked}
        if self.clips:
            results = [asdict(outcome) for outcome in self.clips]
            figures = clip_figures(self.clips)
            report["clips"] = {**figures, "errors": self.clip_errors, "results": results}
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
