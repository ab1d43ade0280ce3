"""Measures the calls for Prometheus and for the page, and logs a line for each turn."""

import asyncio
import logging
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from ...agent import events
from ...agent.turns.turn_end import TurnEnd, end_fields
from ..http.messages import Json

log = logging.getLogger(__name__)

RECENT = 1000  # The page's percentiles are of this many.
# The alerts' thresholds, 1 and 3, are among these.
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)
_TIMES = {
    "first_audio": "From a reply's first text to its first audible packet",
    "voice_to_voice": "From the end of the caller's speech to the answer's first audible packet",
    "barge_in": "From the start of the caller's sound to the packet in which the reply yields",
    "speech_first_audio": "From the first text that the speech API can speak to its first audio",
    "loop_lag": "How late the event loop runs a timer",
}


@dataclass(frozen=True)
class _Total(Collector):
    name: str
    meaning: str
    value: Callable[[], float]

    def collect(self) -> Iterator[CounterMetricFamily]:
        yield CounterMetricFamily(self.name, self.meaning, self.value())


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._times = {name: self._histogram(f"{name}_seconds", t) for name, t in _TIMES.items()}
        self._stages = self._histogram("stage_seconds", "Each stage's share of a wait", "stage")
        self.recent_ms: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=RECENT))
        self.started = self._counter("calls_started", "Calls that were taken")
        self.refused = self._counter("calls_refused", "Calls that there was no room for")
        self.replies = self._counter("replies", "Replies that have ended", "outcome")
        for outcome in ("completed", "incomplete", "failed", "turn_detected", "client_cancelled"):
            self.replies.labels(outcome)  # Else a rate would miss the first.
        self.underruns = self._counter("underruns", "Replies whose audio ran out before their end")
        self.stalls = self._counter(
            "client_stalls", "Gaps in playback that clients report, concealed ones included"
        )
        self.packets = self._counter("packets_received", "Of callers' audio")
        self.lost = self._counter("packets_lost", "Of callers' audio, late ones included")
        self.reported_loss = Histogram(
            "voxline_reported_loss_ratio",
            "The share of our packets that each receiver report misses",
            buckets=(0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5),
            registry=self.registry,
        )
        self.gauge("threads", "Python threads", threading.active_count)
        self.gauge("tasks", "Tasks on the event loop", lambda: len(asyncio.all_tasks()))

    def gauge(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(f"voxline_{name}", meaning, registry=self.registry).set_function(value)

    def total(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        """Publish a count that is kept elsewhere, and only grows, as a counter."""
        self.registry.register(_Total(f"voxline_{name}", meaning, value))

    def time(self, name: str, ms: float) -> None:
        """Record a latency. `name` is one of `_TIMES`, or else a stage."""
        (self._times.get(name) or self._stages.labels(name)).observe(ms / 1000)
        self.recent_ms[name].append(ms)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        return Histogram(
            f"voxline_{name}", meaning, labels, buckets=_SECONDS, registry=self.registry
        )

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"voxline_{name}", meaning, labels, registry=self.registry)


def status_of(calls: int, max_calls: int, recent_ms: Mapping[str, Sequence[float]]) -> Json:
    """Return what the page's Status tab shows."""
    times_ms = {
        name: {f"p{p}": round(float(np.percentile(ms, p)), 1) for p in (50, 95, 99)}
        | {"count": len(ms)}
        for name, ms in recent_ms.items()
    }
    return {"calls": calls, "max_calls": max_calls, "times_ms": times_ms}


class TurnMeter:
    """Turns one call's events into metrics. No word of the conversation is kept or logged."""

    def __init__(self, metrics: Metrics, log_id: str) -> None:
        self._metrics, self._log_id = metrics, log_id
        self._was_asked_aloud, self._kind = False, ""
        self._stages_ms: dict[str, int] = {}
        self._turn_end: TurnEnd | None = None

    def report(self, event: events.Event) -> None:
        metrics = self._metrics
        match event:
            case events.TurnEnded():
                self._was_asked_aloud = True
            case events.ReplyStarted(is_answer=is_answer):
                self._kind, self._stages_ms = "answer" if is_answer else "text", {}
                self._turn_end = None
            case events.ReplyAudible(stages_ms, turn_end):
                self._stages_ms, self._turn_end = stages_ms, turn_end
                metrics.time("first_audio", stages_ms["tts"] + stages_ms["playout"])
                if self._kind == "answer" and self._was_asked_aloud and stages_ms["endpoint"]:
                    self._was_asked_aloud = False
                    metrics.time("voice_to_voice", sum(stages_ms.values()))
                    for stage, ms in stages_ms.items():
                        metrics.time(stage, ms)
                else:  # The page shows any reply's stages, and Prometheus only a spoken turn's.
                    for stage in self._stages_passed(stages_ms):
                        metrics.recent_ms[stage].append(stages_ms[stage])
            case events.ReplyYielded(after_ms):
                metrics.time("barge_in", after_ms)
            case events.ReplyEnded(outcome, _, played_ms, starved_ms):
                metrics.replies.labels(outcome).inc()
                metrics.underruns.inc(starved_ms > 0)
                times = {**self._stages_ms, "played": played_ms, "starved": starved_ms}
                facts: Json = {f"{name}_ms": ms for name, ms in times.items()}
                facts |= end_fields(self._turn_end)
                fields = " ".join(f"{name}={one}" for name, one in facts.items() if one is not None)
                head = f"call={self._log_id} kind={self._kind} outcome={outcome}"
                log.info("turn %s %s", head, fields)

    def _stages_passed(self, stages_ms: dict[str, int]) -> list[str]:
        """Name the stages of a reply that no detected end of turn came before."""
        if self._kind != "answer":
            return ["tts", "playout"]
        return ["stt", "llm", "tts", "playout"] if stages_ms["stt"] else ["llm", "tts", "playout"]
