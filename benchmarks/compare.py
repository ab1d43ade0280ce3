"""Measures Voxline, Pipecat and Pipecat tuned for speed, one after another, and prints Markdown."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import chromium
import comparison
import cost
import host
import servers
from comparison import PIPECAT, TUNED, VOXLINE, Figures
from playwright.async_api import Error as BrowserError

from voxline.media.files import AudioFileError
from voxline.probe.base_caller import CallError
from voxline.probe.capacity import FIRST_CALLS, Level, capacity
from voxline.probe.load import Load
from voxline.probe.measure import Clip
from voxline.probe.reporting import plots
from voxline.probe.rounds import Probe, read_clip
from voxline.probe.script import MAX_SENTENCES, QUESTIONS
from voxline.runtime.process import run

CALLER_VOICE = "en_GB-cori-high"
PARTS = ("cost", "latency", "capacity", "tail", "chromium")
TRIES = 3
SERVERS = {"voxline": VOXLINE, "pipecat": PIPECAT, "tuned": TUNED}


def synthesize_questions(folder: Path) -> list[Path]:
    paths = [folder / f"{number}.wav" for number in range(len(QUESTIONS))]
    for question, path in zip(QUESTIONS, paths, strict=True):
        command = [*servers.VOXLINE, "say", question, "--voice", CALLER_VOICE, "-o", path]
        subprocess.run(command, check=True, capture_output=True)
    return paths


def read_clips(wavs: list[Path]) -> list[Clip]:
    with tempfile.TemporaryDirectory() as folder:
        paths = wavs or synthesize_questions(Path(folder))
        try:
            return [read_clip(path) for path in paths]
        except AudioFileError as error:
            sys.exit(str(error))


def progress(what: str) -> None:
    print(time.strftime("%T"), what, file=sys.stderr, flush=True)


async def probe(url: str, clips: list[Clip], rounds: int) -> dict[str, Any]:
    # This warm-up round is not counted. It absorbs a server's one-time setup.
    await Probe(url, clips, seed=2).run(1)
    return await Probe(url, clips).run(rounds)


def measure(
    name: str, server: servers.Server, clips: list[Clip], flags: argparse.Namespace
) -> Figures:
    figures = Figures()

    def part(which: str, job: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """Runs one part. If it fails, the report gets a gap and a note, and the run continues."""
        if which not in flags.only:
            return None
        try:
            # Memory's growth shows only in a server's first calls, so cost has one try.
            for tries_left in reversed(range(1 if which == "cost" else TRIES)):
                progress(f"{name}: {which}")
                with host.watch() as stolen:
                    result = run(job())
                if stolen.is_disturbing:
                    then = "it was run again" if tries_left else "its figures are doubtful"
                    figures.notes.append(f"CPU steal was {stolen} during {which}, so {then}")
                if not (stolen.is_disturbing and tries_left):
                    return result
        except (CallError, BrowserError, TimeoutError) as error:
            figures.failures.append(f"{which} failed: {error!r}")
            progress(f"{error!r}\nThe end of the server's log:\n{server.log.read_text()[-3000:]}")

    def on_level(level: Level) -> None:
        progress(f"{name}: {level.calls} calls {level.describe()}")

    load = Load(server.url, flags.seconds, on_level=on_level)
    first = 2 * FIRST_CALLS if name == VOXLINE else FIRST_CALLS  # Starting higher saves time.
    figures.cost = part("cost", lambda: cost.measure(server, flags.seconds / 2))
    figures.probe = part("latency", lambda: probe(server.url, clips, flags.rounds))
    if name == VOXLINE:
        figures.chromium = part(
            "chromium", lambda: chromium.measure(server.url, clips, flags.rounds)
        )
    figures.levels = part("capacity", lambda: load.ramp(flags.most_calls, first)) or []
    if name == VOXLINE:
        load.seconds = flags.tail_seconds
        calls = flags.tail_calls or max(1, capacity(figures.levels)[0] // 2)
        figures.tail = part("tail", lambda: load.hold(calls))
    return figures


def measure_alone(clips: list[Clip], rounds: int, *flags: str) -> None:
    progress(f"{VOXLINE} alone {' '.join(flags)}")
    with servers.voxline(*flags) as server:
        report = run(probe(server.url, clips, rounds))
        answers = re.findall(r"kind=answer .* starved_ms=(\d+)", server.log.read_text())
        starved = [int(ms) for ms in answers[1:]]  # The first answer is the warm-up.
        comparison.alone(" ".join(flags) or "All defaults", report, starved, server.peak_mb())


def read_flags() -> argparse.Namespace:
    def count(text: str) -> int:
        if not 1 <= int(text) <= MAX_SENTENCES:
            raise argparse.ArgumentTypeError(f"give 1 to {MAX_SENTENCES}")
        return int(text)

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        nargs="+",
        choices=[*PARTS, "alone"],
        default=PARTS,
        help="tail is first audio at half of capacity; alone, which runs only if named, is "
        "Voxline with its local LLM and with --agent none",
    )
    add("--servers", nargs="+", choices=SERVERS, default=list(SERVERS))
    add("--wav", type=Path, nargs="+", default=[], help="recordings of callers")
    add("--plot", type=Path, help="write first audio against load to this SVG file")
    add("--rounds", type=count, default=12, help="rounds for latency, and in Chromium")
    add("--seconds", type=count, default=20, help="seconds per level; cost uses half")
    add("--most-calls", type=count, default=256, help="where the search for capacity stops")
    add("--tail-seconds", type=count, default=200)
    add("--tail-calls", type=count, help="calls for tail (default: half the capacity)")
    flags = parser.parse_args()
    if "capacity" not in flags.only and flags.plot:
        parser.error("--plot needs the part capacity")
    if "tail" in flags.only and "capacity" not in flags.only and not flags.tail_calls:
        parser.error("tail needs the part capacity, or --tail-calls")
    if flags.plot and (flags.plot.is_dir() or not flags.plot.parent.is_dir()):
        parser.error(f"can't write {flags.plot}")
    if "chromium" in flags.only and "voxline" in flags.servers and not chromium.find():
        parser.error("put Chromium on PATH or its path in CHROMIUM, or leave it out with --only")
    return flags


def main() -> None:
    flags = read_flags()
    clips = read_clips(flags.wav) if {"latency", "chromium", "alone"} & {*flags.only} else []
    results: dict[str, Figures] = {}
    with servers.stub_llm() as llm:
        starts = {
            # Muted callers cost less than the talking ones that the server admits by.
            VOXLINE: lambda: servers.voxline_like_pipecat(f"{llm.url}/v1", "--max-calls=256"),
            PIPECAT: lambda: servers.pipecat(f"{llm.url}/v1"),
            TUNED: lambda: servers.pipecat(f"{llm.url}/v1", "--tuned"),
        }
        for key, name in SERVERS.items():
            parts = PARTS if name == VOXLINE else ("cost", "latency", "capacity")
            if key in flags.servers and {*parts} & {*flags.only}:
                with starts[name]() as server:
                    results[name] = measure(name, server, clips, flags)
    callers = f"{len(flags.wav)} recordings" if flags.wav else "synthesised questions"
    print(f"{os.cpu_count()} cores, Pipecat {servers.PIPECAT_VERSION}, {callers}")
    comparison.show(results)
    if flags.plot:
        levels = {name: figures.levels for name, figures in results.items()}
        flags.plot.write_text(plots.against_load(levels), encoding="utf-8")
    if "alone" in flags.only:
        measure_alone(clips, flags.rounds)
        measure_alone(clips, flags.rounds, "--agent", "none")
    sys.exit(any(figures.failures for figures in results.values()))


if __name__ == "__main__":
    main()
