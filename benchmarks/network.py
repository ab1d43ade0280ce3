"""Measures the words that each side of a call from Chromium gets wrong when packets are lost."""

import argparse
import itertools
import random
from pathlib import Path

import chromium
import internet
import servers
from chromium import Condition
from markdown import cell, head, row
from round_trip import Transcriber

from voxline.probe import script
from voxline.probe.clips import read_clips
from voxline.probe.measure import share
from voxline.probe.words import word_errors
from voxline.runtime.process import run

CONDITIONS = {
    "clean": Condition("clean"),
    "bursts": Condition("10% loss, 4 packets in a row", internet.in_bursts),
    "far": Condition("the same, with 50 ms delay each way", internet.in_bursts, 0.05),
    "plain": Condition("the same loss, RED not offered", internet.in_bursts, offers_red=False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--clips", type=Path, required=True, help="the caller's turns, labelled with their text")
    add("--only", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    add("--turns", type=int, metavar="N", help="play only the first N turns")
    add("--sentences", type=int, default=36, help="how many the agent says")
    add("--stt-model", default="base.en", help="the Whisper that listens to the agent")
    flags = parser.parse_args()
    if not chromium.find():
        parser.error("put Chromium on PATH, or its path in CHROMIUM")
    turns = read_clips(flags.clips)[: flags.turns]
    said, clips = " ".join(turn.labels.text or "" for turn in turns), [one.read() for one in turns]
    texts = list(itertools.islice(script.sentences(random.Random(0)), flags.sentences))
    transcriber = Transcriber(flags.stt_model, "en")
    columns = "caller's words wrong", "agent's words wrong", "concealed", "jitter buffer, ms"
    head("Calls from Chromium", "network", "dropped", *columns)
    with servers.with_stub_llm("instant", "--turn-model=none") as server:
        for condition in (CONDITIONS[name] for name in flags.only):
            result = run(chromium.converse(server.url, condition, clips, texts))
            callers = cell(share(*word_errors(said, " ".join(result.transcripts))))
            agents = cell(transcriber.errors(texts, result.played))
            playback = f"{result.concealed:.1%}", round(result.buffer_ms)
            row(condition.label, f"{result.dropped:.1%}", callers, agents, *playback)


if __name__ == "__main__":
    main()
