"""Prints the results on recorded people, for all clips and for the held-out half."""

from collections.abc import Callable, Mapping, Sequence

import plain_timer
from markdown import cell, head, row
from people_trials import is_held_out

from voxline.probe.clips import LabelledClip
from voxline.probe.outcomes import ClipOutcome, clip_figures, worst
from voxline.probe.reporting import meanings

Outcomes = Sequence[ClipOutcome]
Rows = Mapping[str, Callable[[Outcomes], str]]
"""Each row has a name, and a function that gives its cell for some of the outcomes."""


def _probe_figure(path: str) -> Callable[[Outcomes], str]:
    return lambda outcomes: cell(clip_figures(outcomes)[path.removeprefix("clips.")])


def timer_row(clips: Sequence[LabelledClip]) -> Rows:
    """Returns the row for a plain timer on these clips, which are turns."""
    turns = {clip.labels.file: plain_timer.VoicedTurn.of(clip) for clip in clips}

    def show(outcomes: Outcomes) -> str:
        if (mean := clip_figures(outcomes)["voice_to_voice_ms"]["mean"]) is None:
            return "-"
        return cell(plain_timer.talked_over([turns[o.file] for o in outcomes if o.is_turn], mean))

    return {"talked over by a plain timer with that mean wait": show}


def print_figures(title: str, outcomes: Outcomes, more: Rows) -> None:
    """Prints each of the probe's figures that these outcomes have, and then `more`."""
    rows = {name: _probe_figure(path) for path, (name, _) in meanings.CLIPS.items()}
    held_out = [one for one in outcomes if is_held_out(one.file)]
    head(title, "times in ms, P50 / P95", "all clips", "held out")
    for name, show in {**rows, **more}.items():
        if (text := show(outcomes)) != "-":
            row(name, text, show(held_out))


def print_worst(outcomes: Outcomes, most: int) -> None:
    if faults := worst(outcomes)[:most]:
        head("Worst clips", "clip", "held out", "fault", "said", "heard")
    for one, fault in faults:
        row(one.file, "yes" * is_held_out(one.file), fault, one.text or "", one.heard or "")
