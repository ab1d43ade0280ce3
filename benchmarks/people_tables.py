"""Prints the results on recorded people, for all clips and for the held-out half."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from markdown import cell, head, row
from people_trials import ANSWER_WITHIN_MS, BELOW_DB, is_held_out

from voxline.probe.outcomes import ClipOutcome, clip_figures, worst
from voxline.probe.reporting import plots

Outcomes = Sequence[ClipOutcome]
Runs = Mapping[str, Outcomes]
Figure = Callable[[Outcomes], str]

EAGERNESS = ("high", "medium", "low")


def share(count: int, of: int) -> str:
    return f"{count / of:.1%} ({count} of {of})" if of else "-"


def figure(name: str, folder: str = "") -> Figure:
    """Returns a function that formats one of the probe's figures, for the clips of a folder."""

    def show(outcomes: Outcomes) -> str:
        value = clip_figures([one for one in outcomes if one.file.startswith(folder)])[name]
        return share(value["count"], value["of"]) if "of" in value else cell(value)

    return show


def mean_wait(outcomes: Outcomes) -> str:
    mean = clip_figures(outcomes)["voice_to_voice_ms"]["mean"]
    return "-" if mean is None else f"{mean:.0f}"


def passing(test: Callable[[ClipOutcome], Any]) -> Figure:
    return lambda outcomes: share(sum(bool(test(one)) for one in outcomes), len(outcomes))


def is_answered(one: ClipOutcome) -> bool:
    return one.voice_to_voice_ms is not None


def is_prompt(one: ClipOutcome) -> bool:
    return one.voice_to_voice_ms is not None and one.voice_to_voice_ms <= ANSWER_WITHIN_MS


def is_served(one: ClipOutcome) -> bool:
    return is_prompt(one) and not one.cancelled


TURNS: dict[str, Figure] = {
    "talked over": figure("talked_over"),
    "unanswered": figure("unanswered"),
    "voice to voice, ms, P50 / P95": figure("voice_to_voice_ms"),
    "mean wait, ms": mean_wait,
}
TABLES: dict[str, tuple[str, dict[str, Figure]]] = {
    "bank": ("Bank calls", {"word errors": figure("word_errors"), **TURNS}),
    "coffee": ("Coffee orders", {"phrases heard": figure("phrases_heard"), **TURNS}),
    "interruptions": (
        "Sounds over a reply",
        {
            "interruptions that cancel": figure("cancelled"),
            **{f"in {name}": figure("cancelled", name) for name in ("words/", "meetings/")},
            "the rest that go on": figure("went_on"),
            **{
                f"of {name}": figure("went_on", name) for name in ("words/", "meetings/", "sounds/")
            },
            "hole, spoken, ms, P50 / P95": figure("spoken_hole_ms"),
            "hole, noise, ms, P50 / P95": figure("noise_hole_ms"),
        },
    ),
    "early-answers": (
        'A "yes" while the agent talks on after its question',
        {
            "become turns": passing(is_answered),
            "voice to voice, ms, P50 / P95": figure("voice_to_voice_ms"),
        },
    ),
    "other-voices": (
        f"Coffee orders, with other voices {BELOW_DB} dB below",
        {
            "answered within 2 s and to the end": passing(is_served),
            "answered within 2 s": passing(is_prompt),
            "phrases heard": figure("phrases_heard"),
            **TURNS,
        },
    ),
}


def held_out(outcomes: Outcomes) -> Outcomes:
    return [one for one in outcomes if is_held_out(one.file)]


def print_scenario(name: str, runs: Runs, most_faults: int) -> None:
    if name == "eagerness":
        _print_eagerness(runs, most_faults)
    elif name == "mandarin" and name in runs:
        _print_mandarin(runs[name])
    elif name in runs:
        title, figures = TABLES[name]
        head(title, "figure", "all clips", "held out")
        for words, show in figures.items():
            row(words, show(runs[name]), show(held_out(runs[name])))
        _print_faults(_faults(name, runs[name]), most_faults)


def plot(runs: Runs) -> str:
    curves: dict[str, dict[str, plots.Point]] = {}
    for run, outcomes in _eagerness_runs(runs).items():
        figures = clip_figures(outcomes)
        if (mean := figures["voice_to_voice_ms"]["mean"]) is not None:
            server, _, setting = run.partition(", ")
            curves.setdefault(server, {})[setting or server] = (
                mean,
                figures["talked_over"]["percent"],
            )
    return plots.trade_off(curves)


def _eagerness_runs(runs: Runs) -> Runs:
    timers = [name for name in runs if name.startswith("plain timer")]
    names = [*(f"Voxline, {level}" for level in EAGERNESS), *timers, "Pipecat"]
    return {name: runs[name] for name in names if name in runs}


def _print_eagerness(runs: Runs, most_faults: int) -> None:
    if not (runs := _eagerness_runs(runs)):
        return
    head("Bank calls, by eagerness", "server", "clips", *TURNS)
    for name, outcomes in runs.items():
        for clips, some in (("all", outcomes), ("held out", held_out(outcomes))):
            row(name, clips, *(show(some) for show in TURNS.values()))
    for name, outcomes in runs.items():
        if not name.startswith("plain timer"):
            faults = worst([one for one in outcomes if not is_answered(one)])
            _print_faults([(one, f"{name}: {fault}") for one, fault in faults], most_faults)


def _print_mandarin(outcomes: Outcomes) -> None:
    head("Mandarin", "kind", "clip", "held out", "result", "heard")
    for one in outcomes:
        if one.error or one.is_talked_over or one.is_unanswered:
            result = one.faults()[0][1]
        elif one.is_turn:
            result = f"answered after {one.voice_to_voice_ms:.0f} ms"
        else:
            result = "cancelled" if one.cancelled else f"went on, hole {one.hole_ms:.0f} ms"
        name = one.file.removeprefix("mandarin/")
        row(name.split("_")[0], name, "yes" * is_held_out(one.file), result, one.heard or "")


def _faults(scenario: str, outcomes: Outcomes) -> list[tuple[ClipOutcome, str]]:
    if scenario == "early-answers":
        return [(one, one.error or "no turn") for one in outcomes if not is_answered(one)]
    if scenario == "other-voices":
        failed = [one for one in outcomes if not is_served(one)]
        return [(one, _why_not_served(one)) for one in failed]
    return worst(outcomes)


def _why_not_served(one: ClipOutcome) -> str:
    if not is_answered(one):
        return one.faults()[0][1]
    return f"answered after {one.voice_to_voice_ms:.0f} ms" + ", cut short" * bool(one.cancelled)


def _print_faults(faults: Sequence[tuple[ClipOutcome, str]], most: int) -> None:
    if faults[:most]:
        head("Worst clips", "clip", "held out", "fault", "said", "heard")
    for one, fault in faults[:most]:
        row(one.file, "yes" * is_held_out(one.file), fault, one.text or "", one.heard or "")
