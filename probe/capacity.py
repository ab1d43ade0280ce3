"""Judges whether a server carried a number of calls, and picks the next number. It does no I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .measure import LATE_S, label, share, summarize

MAX_LATE_SHARE = 0.005
MAX_FIRST_AUDIO_MS = 800  # This and the next two limits apply to the P95.
# When synthesis falls behind, a server sends silence on time, so only a pause reveals it.
MAX_PAUSE_MS = 800
MAX_VOICE_TO_VOICE_MS = 2000
MAX_UNANSWERED_SHARE = 0.05  # With more than this, the P95 of all turns is no answer at all.
LAG_S = LATE_S / 2  # A probe that is this far behind can make a punctual frame look late.
FULL_CORE = 0.85
FIRST_CALLS = 4
PRECISION = 0.1  # The search stops within this share, because repeated runs vary as much.


@dataclass
class Level:
    """Holds what was measured at one level of load, which is a number of concurrent calls."""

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
    """The share of one core that the probe used."""
    probe_late_share: float = 0.0
    """The share of the time in which the probe's own event loop was over LAG_S behind."""
    probe_lag_s: float = 0.0
    """The worst lag of the probe's event loop."""
    talking: bool = False
    """Whether the callers took turns, which gives voice to voice in place of first audio."""
    voice_to_voice: list[float] = field(default_factory=list)
    talked_over: int = 0
    unanswered: int = 0

    @property
    def turns(self) -> int:
        return len(self.voice_to_voice) + self.talked_over + self.unanswered

    @property
    def figure(self) -> str:
        """The name of the latency by which this level is judged."""
        return "voice_to_voice" if self.talking else "first_audio"

    @property
    def latencies(self) -> list[float]:
        return self.voice_to_voice if self.talking else self.first_audio

    @property
    def max_latency_ms(self) -> int:
        return MAX_VOICE_TO_VOICE_MS if self.talking else MAX_FIRST_AUDIO_MS

    @property
    def late_share(self) -> float:
        return self.late_frames / max(self.frames, 1)

    @property
    def probe_bottleneck(self) -> str | None:
        """How the probe itself was overloaded, or None if it was not."""
        if self.probe_cpu > FULL_CORE:
            return f"the probe used {self.probe_cpu:.0%} of a core"
        if self.probe_late_share >= MAX_LATE_SHARE / 2:
            worst = f"by up to {self.probe_lag_s * 1000:.0f} ms"
            return f"the probe lagged for {self.probe_late_share:.1%} of the time, {worst}"
        return None

    @property
    def verdict(self) -> Literal["passed", "failed", "unsure"]:
        """The verdict is unsure if the probe's own overload could explain every fault."""
        if not self.faults():
            return "passed"
        if self.refused or not self.probe_bottleneck:
            return "failed"
        faults_remain = self.probe_cpu <= FULL_CORE and self.faults(discount_lag=True)
        return "failed" if faults_remain else "unsure"

    def faults(self, discount_lag: bool = False) -> list[str]:
        late = self.late_share - (self.probe_late_share if discount_lag else 0)
        lag_ms = self.probe_lag_s * 1000 if discount_lag else 0
        p95 = (summarize(self.latencies)["p95"] or 0) - lag_ms
        pause = (summarize(self.longest_pause)["p95"] or 0) - lag_ms
        checks = {
            f"{self.refused} refused": self.refused,
            f"{self.failed} failed": self.failed,
            f"{late:.1%} of frames late or missing": late >= MAX_LATE_SHARE,
            f"P95 {label(self.figure)} {p95:.0f} ms": p95 >= self.max_latency_ms,
            f"{self.unanswered} of {self.turns} turns unanswered": (
                self.unanswered > MAX_UNANSWERED_SHARE * self.turns
            ),
            f"P95 pause within a sentence {pause:.0f} ms": pause >= MAX_PAUSE_MS,
        }
        return [fault for fault, is_present in checks.items() if is_present]

    def describe(self) -> str:
        reasons = "; ".join([*self.faults(), *filter(None, [self.probe_bottleneck])])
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
            "talking": self.talking,
            "voice_to_voice_ms": summarize([*self.voice_to_voice, *[None] * self.unanswered]),
            "talked_over": share(self.talked_over, self.turns),
            "frames": self.frames,
            "late_percent": round(100 * self.late_share, 3) if self.frames else None,
            "spoken_percent": round(100 * self.audible_frames / max(self.frames, 1), 1),
            "probe_cpu_percent": round(100 * self.probe_cpu, 1),
            "probe_lag_ms": round(1000 * self.probe_lag_s, 1),
            "probe_bottleneck": self.probe_bottleneck,
            "errors": [error for error, _ in self.errors.most_common(3)],
        }


def bounds(levels: Sequence[Level]) -> tuple[Level | None, Level | None]:
    """Return the highest level that passed, and the lowest that did not."""
    ordered = sorted(levels, key=lambda level: level.calls)
    passed = next((level for level in reversed(ordered) if level.verdict == "passed"), None)
    return passed, next((level for level in ordered if level.verdict != "passed"), None)


def next_calls(levels: Sequence[Level], most: int) -> int | None:
    """Double the calls until a level fails, then bisect. Return None when the search is over."""
    passed, failed = bounds(levels)
    low = passed.calls if passed else 0
    if not failed:
        return min(2 * low or FIRST_CALLS, most) if low < most else None
    return (low + failed.calls) // 2 if failed.calls - low > max(1, PRECISION * low) else None


def capacity(levels: Sequence[Level]) -> tuple[int, str | None]:
    """Return the most calls that passed, and any reason why the true capacity may be higher."""
    passed, failed = bounds(levels)
    calls = passed.calls if passed else 0
    if not failed:
        return calls, "no more were tried"
    return calls, "the probe was the bottleneck" if failed.verdict == "unsure" else None


def describe_capacity(levels: Sequence[Level]) -> str:
    calls, doubt = capacity(levels)
    return f"at least {calls} ({doubt})" if doubt else str(calls)
