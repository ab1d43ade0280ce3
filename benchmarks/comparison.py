"""Prints the tables of what `compare.py` measured for each server."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cost import NOISE_DB, Cost
from markdown import cell, head, row, share

from voxline.probe.capacity import Level, capacity, describe_capacity
from voxline.probe.measure import label

VOXLINE, PIPECAT, TUNED = "Voxline", "Pipecat", "Pipecat tuned"
LATENCIES = ("first_audio_ms", "barge_in_ms", "voice_to_voice_ms")

Report = dict[str, Any]


@dataclass
class Figures:
    """Holds the results for one server. A part that did not run stays empty."""

    cost: Cost | None = None
    probe: Report | None = None
    chromium: Report | None = None
    levels: list[Level] = field(default_factory=list)
    tail: Level | None = None
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def show(results: dict[str, Figures]) -> None:
    if any(one.cost or one.probe or one.levels for one in results.values()):
        _side_by_side(results)
    if levels := [(name, level) for name, one in results.items() for level in one.levels]:
        _levels("The search for capacity", levels)
    ours = results.get(VOXLINE, Figures())
    if ours.tail:
        _levels("P99 first audio, from a longer level", [(VOXLINE, ours.tail)])
    if ours.chromium:
        head("As heard in Chromium", "ms, P50 / P95", "in Chromium", "on the wire")
        for key in LATENCIES:
            row(label(key), cell(ours.chromium[key]), cell(ours.probe[key]) if ours.probe else "-")
    for name, one in results.items():
        held = [level for level in (*one.levels, one.tail) if level]
        errors = [error for level in held for error in level.summary()["errors"]]
        errors += (one.probe or {}).get("errors", ())
        for note in [*one.notes, *dict.fromkeys([*one.failures, *errors])]:
            print(f"\n{name}: {note}")


def alone(title: str, report: Report, starved_ms: list[int], peak_mb: int) -> None:
    head(title, "ms, P50 / P95", VOXLINE)
    for key in ("connect_ms", *LATENCIES, "longest_pause_ms"):
        if report[key]["count"] or report[key]["missed"]:
            row(label(key), cell(report[key]))
    row("answers that ran out of audio", share(starved_ms))
    row("late or missing frames", _late(report))
    row("peak memory", f"{peak_mb} MB")


def _side_by_side(results: dict[str, Figures]) -> None:
    others = [name for name in results if name != PIPECAT] if PIPECAT in results else []
    ratios = (f"{name} / Pipecat" for name in others)
    head("Beside Pipecat", "times in ms, P50 / P95", *results, *ratios)

    def line(title: str, part: str, read: Callable[[Any], tuple[str, float | None]]) -> None:
        """Prints one row. `read` returns a cell's text, and the number to use for ratios."""
        found = {name: getattr(one, part) for name, one in results.items()}
        if any(found.values()):
            cells = {name: read(value) if value else ("-", None) for name, value in found.items()}
            pairs = [(cells[name][1], cells[PIPECAT][1]) for name in others]
            ratios = (f"{a / b:.2f}" if a is not None and b else "-" for a, b in pairs)
            row(title, *(text for text, _ in cells.values()), *ratios)

    for key in ("connect_ms", *LATENCIES):
        line(label(key), "probe", lambda report, key=key: (cell(report[key]), report[key]["p50"]))
    line("late or missing frames", "probe", lambda report: (_late(report), None))
    cpu, noise = "CPU per call, % of a core", f"room noise at {NOISE_DB} dBFS"
    line(f"{cpu}, silence", "cost", lambda one: (f"{one.silent_cpu:.2f}", one.silent_cpu))
    line(f"{cpu}, {noise}", "cost", lambda one: (f"{one.noisy_cpu:.2f}", one.noisy_cpu))
    line("memory per call, MB", "cost", lambda one: (f"{one.memory_mb:.1f}", one.memory_mb))
    line("capacity, calls", "levels", lambda all_: (describe_capacity(all_), capacity(all_)[0]))


def _levels(title: str, levels: list[tuple[str, Level]]) -> None:
    columns = "first audio, P50 / P95 / P99", "longest pause, P95", "late", "spoken to", "probe CPU"
    head(title, "server", "calls", *columns, "verdict")
    for name, level in levels:
        summary = level.summary()
        first, pause = summary["first_audio_ms"], summary["longest_pause_ms"]
        times = " / ".join(f"{first[p]:.0f}" for p in ("p50", "p95", "p99") if first["count"])
        row(
            name,
            level.calls,
            f"{times} (n={first['count']})",
            f"{pause['p95']:.0f}" if pause["count"] else "-",
            f"{level.late_share:.2%}",
            f"{summary['spoken_percent']:.0f}%",
            f"{level.probe_cpu:.0%}",
            level.describe(),
        )


def _late(report: Report) -> str:
    return f"{report['late_frames']} of {report['frames']}"
