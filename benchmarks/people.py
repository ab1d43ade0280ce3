"""Measures recognition and turn-taking on recordings of real people, over WebRTC.

The folder has a clips.jsonl, and the subfolders bank, coffee, words, meetings, sounds and mandarin.
"""

import argparse
import contextlib
import dataclasses
import json
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import people_tables as tables
import people_trials as trials
import servers

from voxline.probe.base_caller import CallError
from voxline.probe.clips import ClipListError, LabelledClip, read_clips
from voxline.probe.outcomes import ClipOutcome
from voxline.probe.trials import ClipProbe, Trial
from voxline.runtime.process import run

VOCABULARY = "mocha latte americano cappuccino espresso roast iced drip triple ounce"
COFFEE_FLAGS = [f"--vocabulary={word}" for word in VOCABULARY.split()]
MANDARIN_FLAGS = ["--language=zh", "--voice=en_US-ljspeech-medium"]
MANDARIN_INTERRUPTS = {"backchannel": False, "wait": True}  # The other kinds are turns.
SETTINGS = (*tables.EAGERNESS, "timer", "Pipecat")

Runs = dict[str, list[ClipOutcome]]


class Bench:
    """Runs scenarios, and keeps each clip's outcome under the name of its run."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self.runs: Runs = {}

    def bank(self) -> None:
        with self._server() as url:
            self._measure("bank", url, self._clips("bank"))

    def coffee(self) -> None:
        with self._server(*COFFEE_FLAGS) as url:
            self._measure("coffee", url, self._clips("coffee"))

    def interruptions(self) -> None:
        clips = self._clips("words", "meetings", "sounds")
        clips = [relabelled(c, spoken=not c.labels.file.startswith("sounds/")) for c in clips]
        with self._server() as url:
            self._measure("interruptions", url, clips)

    def early_answers(self) -> None:
        clips = [relabelled(clip, interrupts=None) for clip in self._clips("words", text="yes")]
        with self._server() as url:
            self._measure("early-answers", url, clips, trials.answer_early)

    def other_voices(self) -> None:
        # The bank's speakers say none of an order's phrases, so can't supply one by chance.
        trial = trials.OtherVoices(read_clips(self._flags.people / "bank"))
        with self._server(*COFFEE_FLAGS) as url:
            caller = trials.CallerWithBackground
            self._measure("other-voices", url, self._clips("coffee"), trial, new_caller=caller)

    def mandarin(self) -> None:
        clips = [
            relabelled(clip, interrupts=MANDARIN_INTERRUPTS.get(clip.labels.kind))
            for clip in self._clips("mandarin")
        ]
        with self._server(*MANDARIN_FLAGS) as url:
            self._measure("mandarin", url, clips)

    def eagerness(self) -> None:
        clips = self._clips("bank")
        settings = self._flags.settings or (SETTINGS[:-1] if self._flags.url else SETTINGS)
        if "timer" in settings:
            for silence_ms, outcomes in trials.plain_timers(clips).items():
                self._keep(f"plain timer, {silence_ms} ms", outcomes)
        if levels := [level for level in tables.EAGERNESS if level in settings]:
            with self._server() as url:
                for level in levels:
                    audio = {
                        "input": {"turn_detection": {"type": "semantic_vad", "eagerness": level}}
                    }
                    update = {
                        "type": "session.update",
                        "session": {"type": "realtime", "audio": audio},
                    }
                    self._measure(f"Voxline, {level}", url, clips, setup=[update])
        if "Pipecat" in settings:
            with servers.measured("Pipecat", self._flags.llm) as one:
                self._measure("Pipecat", one.url, clips)

    def _clips(self, *folders: str, text: str | None = None) -> list[LabelledClip]:
        flags = self._flags
        clips = [
            clip
            for folder in folders
            for clip in read_clips(flags.people / folder)
            if is_chosen(clip.labels.file, flags) and text in (None, clip.labels.text)
        ]
        return (
            random.Random(0).sample(clips, min(flags.sample, len(clips))) if flags.sample else clips
        )

    @contextlib.contextmanager
    def _server(self, *flags: str) -> Iterator[str]:
        if self._flags.url:
            yield self._flags.url
            return
        llm = self._flags.llm
        with servers.measured(self._flags.server, llm, *flags, *self._flags.serve_flag) as server:
            yield server.url
            if server.llm_url:
                print(f"The LLM had {server.llm_requests()} requests.", file=sys.stderr)

    def _measure(
        self,
        name: str,
        url: str,
        clips: list[LabelledClip],
        trial: Trial | None = None,
        **options: Any,
    ) -> None:
        print(f"{name}, {len(clips)} clips ", end="", file=sys.stderr, flush=True)
        probe = ClipProbe(url, parallel=self._flags.parallel, **options)
        probe.on_outcome = lambda one: print(
            "E" if one.error else ".", end="", file=sys.stderr, flush=True
        )
        self._keep(name, run(probe.run(clips, trial)))
        print("", *probe.errors, sep="\n", file=sys.stderr)

    def _keep(self, name: str, outcomes: list[ClipOutcome]) -> None:
        self.runs[name] = outcomes
        if path := self._flags.json:
            runs = {**(read_runs([path]) if path.exists() else {}), name: outcomes}
            path.write_text(json.dumps(runs, default=dataclasses.asdict, indent=1))


SCENARIOS = {
    "bank": Bench.bank,
    "coffee": Bench.coffee,
    "interruptions": Bench.interruptions,
    "early-answers": Bench.early_answers,
    "other-voices": Bench.other_voices,
    "mandarin": Bench.mandarin,
    "eagerness": Bench.eagerness,
}


def relabelled(clip: LabelledClip, **labels: object) -> LabelledClip:
    return LabelledClip(clip.path, clip.labels.model_copy(update=labels))


def is_chosen(file: str, flags: argparse.Namespace) -> bool:
    half = "held-out" if trials.is_held_out(file) else "tuning"
    return flags.half in (None, half) and bool(re.search(flags.match, file))


def read_runs(paths: list[Path]) -> Runs:
    """Reads saved runs. If several files have the same clip of a run, the last one counts."""
    runs: dict[str, dict[str, ClipOutcome]] = {}
    for path in paths:
        for name, outcomes in json.loads(path.read_text()).items():
            runs.setdefault(name, {}).update({one["file"]: ClipOutcome(**one) for one in outcomes})
    return {name: list(outcomes.values()) for name, outcomes in runs.items()}


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--people", type=Path, help="the folder of recordings")
    source.add_argument(
        "--saved", type=Path, nargs="+", help="show these --json files; run nothing"
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("--settings", nargs="+", choices=SETTINGS, help="what the eagerness scenario compares")
    add("--half", choices=("tuning", "held-out"))
    add("--match", default="", metavar="REGEX", help="only the clips whose file matches")
    add("--sample", type=int, metavar="N", help="only N clips of each scenario, always the same")
    add("--url", help="measure this running server, with whatever flags it has")
    add("--server", choices=("Voxline", "Pipecat"), default="Voxline")
    add("--llm", choices=servers.LLMS, default="instant")
    add("--serve-flag", action="append", default=[], help="as in --serve-flag=--stt-model=small")
    add("--parallel", type=int, default=1, metavar="N", help="calls at once, which slow each other")
    add("--json", type=Path, help="keep each clip's result here, beside the file's other runs")
    add("--worst", type=int, default=15, metavar="N", help="how many faulty clips to list")
    add("--plot", type=Path, help="write the eagerness scenario's plot to this SVG file")
    return parser.parse_args()


def main() -> None:
    flags = parse_flags()
    bench = Bench(flags)
    for name, outcomes in read_runs(flags.saved or []).items():
        bench.runs[name] = [one for one in outcomes if is_chosen(one.file, flags)]
    for name in flags.only:
        try:
            if flags.people:
                SCENARIOS[name](bench)
        except (CallError, ClipListError) as error:
            sys.exit(f"\n{error}")
        tables.print_scenario(name, bench.runs, flags.worst)
    if flags.plot:
        flags.plot.write_text(tables.plot(bench.runs), encoding="utf-8")


if __name__ == "__main__":
    main()
