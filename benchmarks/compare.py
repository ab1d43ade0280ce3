"""Measures Voxline and its peers, one after another, and prints Markdown."""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import Any

import cost
import host
import servers
from markdown import cell, head, row

from voxline.media.files import AudioFileError
from voxline.probe.base_caller import CallError
from voxline.probe.measure import FIGURES, Clip, label, share
from voxline.probe.rounds import Probe, read_clip
from voxline.runtime.process import run

PARTS = ("cost", "latency")
SERVERS = ("voxline", "pipecat", "tuned")
TRIES = 3

Figures = dict[str, tuple[str, float | None]]
"""Each figure has its cell's text, and the number that is used for ratios."""


def progress(what: str) -> None:
    print(time.strftime("%T"), what, file=sys.stderr, flush=True)


def measure_cost(server: servers.Server, seconds: float) -> Figures:
    with host.watch() as stolen:
        one = run(cost.measure(server, seconds))
    if stolen.is_disturbing:  # Memory grows only in a server's first calls, so it has one try.
        progress(f"CPU steal was {stolen}, so the cost is doubtful.")
    numbers = {
        "cost per call, % of a core, muted": one.silent_cpu,
        f"the same, with room noise at {cost.NOISE_DB} dBFS": one.noisy_cpu,
        "memory per call, MB": one.memory_mb,
    }
    return {name: (f"{number:.2f}", number) for name, number in numbers.items()}


def measure_latency(server: servers.Server, clips: list[Clip], rounds: int) -> Figures:
    run(Probe(server.url, clips, seed=2).run(1))  # This round absorbs a server's one-time setup.
    report: dict[str, Any] = {}
    for tries_left in reversed(range(TRIES)):
        with host.watch() as stolen:
            report = run(Probe(server.url, clips).run(rounds))
        if not stolen.is_disturbing:
            break
        then = "the rounds are run again" if tries_left else "the times are doubtful"
        progress(f"CPU steal was {stolen}, so {then}.")
    for error in report["errors"]:
        progress(f"The server reported: {error}")
    times = {label(name): report[f"{name}_ms"] for name in FIGURES}
    return {
        **{name: (cell(one), one["p50"]) for name, one in times.items()},
        "late frames": (cell(share(report["late_frames"], report["frames"])), None),
    }


def measure(name: str, clips: list[Clip], flags: argparse.Namespace) -> tuple[Figures, bool]:
    """Returns a server's figures, and whether all of them could be taken."""
    figures: Figures = {}
    # Idle callers cost less than the talking ones by which the server admits calls.
    with servers.measured(name, flags, f"--max-calls={2 * cost.CALLS}") as server:
        try:
            if "cost" in flags.only:
                progress(f"{name}: cost")
                figures |= measure_cost(server, flags.seconds)
            if "latency" in flags.only:
                progress(f"{name}: latency")
                figures |= measure_latency(server, clips, flags.rounds)
        except CallError as error:
            progress(f"{error}\nThe end of the server's log:\n{server.log.read_text()[-3000:]}")
            return figures, False
        peak_mb = server.peak_mb()
    return figures | {"peak memory, MB": (str(peak_mb), peak_mb)}, True


def show(results: dict[str, Figures]) -> None:
    others = [name for name in results if name != "pipecat"] if "pipecat" in results else []
    columns = [servers.NAMES[name] for name in results]
    columns += [f"{servers.NAMES[name]} / Pipecat" for name in others]
    title = f"{os.cpu_count()} cores, Pipecat {servers.PIPECAT_VERSION}"
    head(title, "times in ms, P50 / P95", *columns)
    for figure in dict.fromkeys(figure for figures in results.values() for figure in figures):
        cells = {name: figures.get(figure, ("-", None)) for name, figures in results.items()}
        pairs = [(cells[name][1], cells["pipecat"][1]) for name in others]
        ratios = (f"{a / b:.2f}" if a is not None and b else "-" for a, b in pairs)
        row(figure, *(text for text, _ in cells.values()), *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--servers", nargs="+", choices=servers.NAMES, default=SERVERS)
    add("--wav", type=Path, nargs="+", default=[], help="the caller (default: the server's voice)")
    add("--rounds", type=int, default=12)
    add("--seconds", type=float, default=10, help="how long each cost is measured")
    servers.add_flags(parser)
    flags = parser.parse_args()
    try:
        clips = [read_clip(path) for path in flags.wav]
    except AudioFileError as error:
        sys.exit(str(error))
    results = {name: measure(name, clips, flags) for name in flags.servers}
    show({name: figures for name, (figures, _) in results.items()})
    sys.exit(not all(is_whole for _, is_whole in results.values()))


if __name__ == "__main__":
    main()
