"""Words the results for a reader. The terminal and the HTML report show the same summary."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .. import capacity
from ..caller import LOCKED_ADVICE
from ..capacity import Level, describe_capacity
from ..limits import Limit
from ..measure import label
from ..outcomes import worst
from . import meanings
from .results import Results

Tone = Literal["good", "bad", "unsure", "plain"]

MOST_CLIPS_SHOWN = 10
# With fewer samples than this, a percentile is little more than the worst sample.
ENOUGH_SAMPLES = {"P95": 20, "P99": 100}
ENOUGH_FOR_A_SHARE = 30
# The JSON calls a carried level "passed". A report keeps that word for the user's own limits.
LEVEL_WORDS = {"passed": "carried", "failed": "overloaded", "unsure": "unsure"}


@dataclass(frozen=True)
class FigureLine:
    """Describes one figure: its value, what it means, and what it is judged against."""

    name: str
    value: str
    samples: str
    meaning: str
    judged: str
    tone: Tone
    too_few: str
    """This is a warning, or empty if there are enough samples."""


@dataclass(frozen=True)
class ClipLine:
    """Describes a clip that went wrong. `said` and `heard` are empty if they are unknown."""

    file: str
    faults: str
    said: str
    heard: str


class RunSummary:
    """Holds the verdict, and then the details in the order in which they are shown."""

    def __init__(self, results: Results) -> None:
        self._results, self._report = results, results.as_json()
        self._faulty = worst(results.clips)
        self.sections = self._sections()
        self.tone, self.verdict = self._verdict()
        self.findings = [printable(line) for line in self._findings()]
        self.levels = self._level_table()
        self.worst_clips = [
            ClipLine(*map(printable, (one.file, faults, one.text or "", _heard(one.heard))))
            for one, faults in self._faulty[:MOST_CLIPS_SHOWN]
        ]
        self.worst_title = (
            f"Worst clips: {len(self.worst_clips)} of {len(self._faulty)} with a fault"
        )

    def _verdict(self) -> tuple[Tone, str]:
        limits, problems = len(self._results.limits), "; ".join(self._problems())
        if broken := len(self._report.get("broken_limits", ())):
            count = "your limit is" if limits == 1 else f"{broken} of your {limits} limits"
            count += "" if limits == 1 else " is" if broken == 1 else " are"
            if self._report["verdict"] == "unsure":
                return "unsure", f"Unsure: {count} broken, but the probe may be the cause."
            return "bad", f"Failed: {count} broken."
        if limits:
            kept = (
                "your limit was kept" if limits == 1 else f"all {limits} of your limits were kept"
            )
            return "good", f"Passed: {kept}." + f" Outside any limit, {problems}." * bool(problems)
        if problems:
            return "unsure", f"Faults found: {problems}. No limit was set."
        return "plain", "No fault found. No limit was set."

    def _problems(self) -> list[str]:
        """Return what went wrong, whatever the limits are. A ramp is meant to overload a server."""
        results = self._results
        times = {name: one for name, one in results.rounds.items() if name.endswith("_ms")}
        problems = [
            f"{label(name)} was missed in {t['missed']} of the rounds"
            for name, t in times.items()
            if t["missed"]
        ]
        if self._faulty:
            problems.append(f"{len(self._faulty)} of {len(results.clips)} clips had a fault")
        if results.levels and not (results.load and results.load.verdict == "passed"):
            level = min(results.levels, key=lambda level: level.calls)
            who = "the server" if level.verdict == "failed" else "the server or the probe"
            problems.append(f"{who} was overloaded at {_calls(level)}")
        return problems

    def _findings(self) -> list[str]:
        results, report = self._results, self._report
        lines = [f"Limit broken: {breach}" for breach in report.get("broken_limits", ())]
        if results.was_locked:
            lines.append(LOCKED_ADVICE)
        if results.is_ramp:
            lines.append(f"Capacity in calls: {describe_capacity(results.levels)}")
        for level in sorted(results.levels, key=lambda level: level.calls):
            if reasons := [*level.faults(), *filter(None, [level.probe_bottleneck])]:
                lines.append(f"At {_calls(level)}: {'; '.join(reasons)}")
        if any(level.verdict == "unsure" for level in results.levels):
            lines.append("Give the probe a core or a machine of its own, or run several probes.")
        if few := sum(bool(one.too_few) for some in self.sections.values() for one in some):
            figures = "1 figure has" if few == 1 else f"{few} figures have"
            lines.append(f"{figures} too few samples. More rounds, clips or seconds give more.")
        errors = dict.fromkeys([*results.rounds.get("errors", ()), *results.clip_errors])
        lines += [f"The server reported: {error!r}" for error in errors]
        errors = (error for level in report.get("levels", ()) for error in level["errors"])
        return lines + [f"Under load: {error!r}" for error in dict.fromkeys(errors)]

    def _sections(self) -> dict[str, list[FigureLine]]:
        results, sections = self._results, {}
        if results.rounds:
            sections["One call"] = self._lines(meanings.ROUNDS)
        if results.clips:
            sections[f"Recordings: {len(results.clips)}"] = self._lines(meanings.CLIPS)
        if results.levels:
            callers = "talking" if results.levels[0].talking else "muted"
            load = f": {_calls(results.load)}" if results.load else ""
            sections[f"Under load{load}, {callers}"] = self._lines(meanings.LOAD)
        return sections

    def _lines(self, figures: Mapping[str, tuple[str, str]]) -> list[FigureLine]:
        lines = []
        for path, (name, meaning) in figures.items():
            figure: Any = self._report
            for step in path.split("."):
                figure = (figure or {}).get(step)
            limits = self._results.limits_on(path)
            value, samples = self._value(path, figure)
            if value or limits or (path in meanings.ROUNDS):
                judged, tone = self._judgement(path, limits)
                value, too_few = value or "not measured", _too_few(figure, limits)
                lines.append(FigureLine(name, value, samples, meaning, judged, tone, too_few))
        return lines

    def _value(self, path: str, figure: Any) -> tuple[str, str]:
        """Return a figure's value and its sample count, in words. The value may be empty."""
        turns = [one for one in self._results.clips if one.is_turn and one.heard is None]
        unreported = {
            "clips.word_errors": any(one.text for one in turns),
            "clips.phrases_heard": any(one.phrases for one in turns),
        }
        if figure is None:
            return "", ""
        if path == "capacity":
            return describe_capacity(self._results.levels), ""
        if not isinstance(figure, dict):
            frames = (self._report["load"] if path.startswith("load.") else self._report)["frames"]
            return f"{figure:.2f}%", f"of {frames}"
        if unreported.get(path):
            return "not reported", "the server sent no transcripts"
        if "of" in figure:
            counts = f"{figure['count']} of {figure['of']}"
            return (f"{figure['percent']:.1f}%", counts) if figure["of"] else ("", "")
        missed = f", {figure['missed']} missed" if figure["missed"] else ""
        names = {"p50": "P50", "p95": "P95", "p99": "P99", "mean": "mean"}
        times = [
            f"{name} {figure[key]:.0f}"
            for key, name in names.items()
            if figure.get(key) is not None
        ]
        value = f"{', '.join(times)} ms" if times else "all missed" if missed else ""
        return value, f"{figure['count']} measured{missed}"

    def _judgement(self, path: str, limits: list[Limit]) -> tuple[str, Tone]:
        broken = [limit for limit in limits if limit.breach(self._report)]
        unit = " ms" if path.endswith("_ms") else "" if path == "capacity" else "%"
        parts = []
        for limit in limits:
            bound = (
                f"{limit.statistic} at {'least' if limit.is_minimum else 'most'} {limit.value:g}"
            )
            parts.append(
                f"Your limit, {bound.strip()}{unit}, is {'broken' if limit in broken else 'kept'}."
            )
        load_bounds = {
            "load.first_audio_ms": f"a P95 of {capacity.MAX_FIRST_AUDIO_MS} ms",
            "load.voice_to_voice_ms": f"a P95 of {capacity.MAX_VOICE_TO_VOICE_MS} ms",
            "load.longest_pause_ms": f"a P95 of {capacity.MAX_PAUSE_MS} ms",
            "load.late_percent": f"{capacity.MAX_LATE_SHARE:.1%}",
        }
        if path in load_bounds:
            parts.append(f"A server counts as overloaded from {load_bounds[path]}.")
        tone: Tone = "good" if limits else "plain"
        if broken:
            tone = "unsure" if all(limit.is_in_doubt(self._report) for limit in broken) else "bad"
        return " ".join(parts) or "No limit.", tone

    def _level_table(self) -> list[list[str]]:
        """Return a row for each level, after a header."""
        results = self._results
        load_limits = results.limits_on("load")
        rows = []
        for level in sorted(results.levels, key=lambda level: level.calls):
            summary, result = level.summary(), LEVEL_WORDS[level.verdict]
            if level.verdict == "passed" and any(
                one.breach({"load": summary}) for one in load_limits
            ):
                result = "over your limit"
            times = [summary[f"{level.figure}_ms"][key] for key in ("p50", "p95", "p99", "count")]
            shares = _number(summary["late_percent"], 2), _number(summary["probe_cpu_percent"])
            rows.append([str(level.calls), result, *map(_number, times), *shares])
        header = ["calls", "result", "P50", "P95", "P99", "measured", "late %", "probe CPU %"]
        return [header, *rows] if rows else []

    @property
    def levels_title(self) -> str:
        return f"{label(self._results.levels[0].figure).capitalize()} at each level, ms"


def printable(text: str) -> str:
    """Replace the characters with which text could drive a terminal, or reorder what follows."""
    return "".join("\ufffd" if _is_control(character) else character for character in text)


def _is_control(character: str) -> bool:
    is_override = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    return is_override or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")


def _too_few(figure: Any, limits: list[Limit]) -> str:
    if not isinstance(figure, dict):
        return ""
    if "of" in figure:
        is_few = 0 < figure["of"] < ENOUGH_FOR_A_SHARE
        return (
            f"Too few samples: one moves this by {100 / figure['of']:.0f} points." if is_few else ""
        )
    statistic = "P99" if any(limit.statistic == "P99" for limit in limits) else "P95"
    if 0 < figure["count"] < ENOUGH_SAMPLES[statistic]:
        return f"Too few samples: a {statistic} needs {ENOUGH_SAMPLES[statistic]}."
    return ""


def _heard(transcript: str | None) -> str:
    return "" if transcript is None else transcript or "(nothing)"


def _calls(level: Level) -> str:
    return f"{level.calls} call{'s' * (level.calls != 1)}"


def _number(value: float | None, digits: int = 0) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
