"""Whether a server carried a number of calls, and which number to try next. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .measure import LATE_S, summarize

MAX_LATE_SHARE = 0.005
MAX_FIRST_AUDIO_MS = 800  # At P95.
# At P95. Speech that runs dry is sent as silence, on time, so no frame of it is missing.
MAX_PAUSE_MS = 800
LAG_S = LATE_S / 2  # A probe that is this far behind can make a fair frame look late.
FULL_CORE = 0.85
FIRST_CALLS = 4
PRECISION = 0.1  # A level's own noise is no smaller.


@dataclass
class Level:
    """What was measured with this many calls open."""

    calls: int
    first_audio: list[float] = field(default_factory=list)
    longest_pause: list[float] = field(default_factory=list)
    frames: int = 0
    late_frames: int = 0
    audible_frames: int = 0
    refused: int = 0
    failed: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    probe_cpu: float = 0.0
    """Of one core."""
    probe_late_share: float = 0.0
    """Of the time, in which the probe's own event loop was over LAG_S behind."""
    probe_lag_s: float = 0.0
    """At its worst."""

    @property
    def late_share(self) -> float:
        return self.late_frames / max(self.frames, 1)

    @property
    def strain(self) -> str | None:
        """How the probe was itself a bottleneck, if it was."""
        if self.probe_cpu > FULL_CORE:
            return f"the probe used {self.probe_cpu:.0%} of a core"
        if self.probe_late_share >= MAX_LATE_SHARE / 2:
            worst = f"by up to {self.probe_lag_s * 1000:.0f} ms"
            return f"the probe lagged for {self.probe_late_share:.1%} of the time, {worst}"
        return None

    @property
    def verdict(self) -> Literal["passed", "failed", "unsure"]:
        """Unsure, if the probe's own strain could explain what went wrong."""
        if not self.faults():
            return "passed"
        if self.refused or not self.strain:
            return "failed"
        remain = self.probe_cpu <= FULL_CORE and self.faults(less_lag=True)
        return "failed" if remain else "unsure"

    def faults(self, less_lag: bool = False) -> list[str]:
        late = self.late_share - less_lag * self.probe_late_share
        p95 = (summarize(self.first_audio)["p95"] or 0) - less_lag * self.probe_lag_s * 1000
        pause = (summarize(self.longest_pause)["p95"] or 0) - less_lag * self.probe_lag_s * 1000
        checks = {
            f"{self.refused} refused": self.refused,
            f"{self.failed} failed": self.failed,
            f"{late:.1%} of frames late or missing": late >= MAX_LATE_SHARE,
            f"P95 first audio {p95:.0f} ms": p95 >= MAX_FIRST_AUDIO_MS,
            f"P95 pause within a sentence {pause:.0f} ms": pause >= MAX_PAUSE_MS,
        }
        return [fault for fault, is_so in checks.items() if is_so]

    def describe(self) -> str:
        reasons = "; ".join([*self.faults(), *filter(None, [self.strain])])
        return f"{self.verdict}: {reasons}" if reasons else self.verdict

    def summary(self) -> dict[str, Any]:
        return {
            "calls": self.calls,
            "verdict": self.verdict,
            "faults": self.faults(),
            "refused": self.refused,
            "failed": self.failed,
            "first_audio_ms": summarize(self.first_audio),
            "longest_pause_ms": summarize(self.longest_pause),
            "frames": self.frames,
            "late_percent": round(100 * self.late_share, 3) if self.frames else None,
            "spoken_percent": round(100 * self.audible_frames / max(self.frames, 1), 1),
            "probe_cpu_percent": round(100 * self.probe_cpu, 1),
            "probe_lag_ms": round(1000 * self.probe_lag_s, 1),
            "probe_bottleneck": self.strain,
            "errors": [error for error, _ in self.errors.most_common(3)],
        }


def bounds(levels: Sequence[Level]) -> tuple[Level | None, Level | None]:
    """The highest level that passed, and the lowest that did not."""
    ordered = sorted(levels, key=lambda level: level.calls)
    passed = next((level for level in reversed(ordered) if level.verdict == "passed"), None)
    return passed, next((level for level in ordered if level.verdict != "passed"), None)


def next_calls(levels: Sequence[Level], most: int, first: int = FIRST_CALLS) -> int | None:
    """Double until a level does not pass, then bisect. None when the capacity is known."""
    passed, failed = bounds(levels)
    low = passed.calls if passed else 0
    if not failed:
        return min(2 * low or first, most) if low < most else None
    return (low + failed.calls) // 2 if failed.calls - low > max(1, PRECISION * low) else None


def capacity(levels: Sequence[Level]) -> tuple[int, str | None]:
    """The most calls that passed, and why the server may carry more, if it may."""
    passed, failed = bounds(levels)
    calls = passed.calls if passed else 0
    if not failed:
        return calls, "no more were tried"
    return calls, "the probe was the bottleneck" if failed.verdict == "unsure" else None


def describe_capacity(levels: Sequence[Level]) -> str:
    calls, doubt = capacity(levels)
    return f"at least {calls} ({doubt})" if doubt else str(calls)
