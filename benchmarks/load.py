"""Holds the probe's talking callers on a server, and adds the server's CPU use to their figures."""

import argparse
import time
from pathlib import Path

import servers
from markdown import cell, head, row
from people import vocabulary_flags

from voxline.probe.clips import read_clips
from voxline.probe.load import Load
from voxline.runtime.process import run

FIGURES = {
    "voice_to_voice_ms": "voice to voice, ms",
    "talked_over": "talked over",
    "longest_pause_ms": "longest pause, ms",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--clips", type=Path, required=True, help="the folder of turns that the callers say")
    add("--calls", nargs="+", type=int, default=[2, 12], help="how many are offered")
    add("--seconds", type=float, default=90, help="how long each row is measured")
    add("--server", choices=servers.NAMES, default="voxline")
    servers.add_flags(parser)
    flags = parser.parse_args()
    clips = [clip.read() for clip in read_clips(flags.clips)]
    columns = "refused", *FIGURES.values(), "late frames", "server, probe CPU", "verdict"
    head(f"Talking callers, with the {flags.llm} LLM", "calls", *columns)
    with servers.measured(flags.server, flags, *vocabulary_flags(flags.clips.name)) as server:
        for calls in flags.calls:
            began, cpu_s = time.monotonic(), server.cpu_s()
            level = run(Load(server.url, flags.seconds, clips=clips).hold(calls))
            cpu = (server.cpu_s() - cpu_s) / (time.monotonic() - began)
            figures = (cell(level.summary()[name]) for name in FIGURES)
            shares = f"{level.late_share:.2%}", f"{cpu:.0%}, {level.probe_cpu:.0%}"
            row(calls, level.refused, *figures, *shares, level.describe())


if __name__ == "__main__":
    main()
