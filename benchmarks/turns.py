"""Runs turn-taking scenarios over real WebRTC, with Pipecat beside Voxline where it applies."""

import argparse
import asyncio
from collections.abc import Callable
from pathlib import Path

import numpy as np
import phrases
import servers
import trials
import voices
from markdown import cell, head, ratio, row, share

from voxline.media.audio import FRAME_S
from voxline.probe.measure import Clip, summarize
from voxline.runtime.process import run

ECHO_DELAYS_MS = (80, 160, 220, 300)
Urls = dict[str, str]


def synthesize(make: Callable[[str, str], Clip], texts: list[str], times: int = 1) -> list[Clip]:
    return [make(text, voice) for text, voice in voices.in_turn(texts, times)]


async def answers(urls: Urls, recordings: Path | None) -> None:
    kinds = {
        "questions": synthesize(voices.sentence, phrases.QUESTIONS),
        "statements": synthesize(voices.sentence, phrases.STATEMENTS),
        "recorded people": list(voices.recordings(recordings, "arctic*.wav").values()),
    }
    clips = [clip for some in kinds.values() for clip in some]
    results = {name: await trials.each(url, trials.ask, clips) for name, url in urls.items()}
    head("Voice to voice, ms, P50 / P95", "caller", *urls)
    done = 0
    for kind, some in kinds.items():
        parts = [r[done : (done + len(some))] for r in results.values()]
        row(kind, *(cell(summarize([one.silence_s for one in part])) for part in parts))
        done += len(some)
    totals = {name: summarize([one.silence_s for one in r]) for name, r in results.items()}
    row("all", *map(cell, totals.values()))
    if theirs := totals.get("Pipecat"):
        row("ratio to Pipecat's P50", *(ratio(total, theirs) for total in totals.values()))
    errors = [
        abs(one.reported_s - one.silence_s)
        for some in results.values()
        for one in some
        if one.reported_s and one.silence_s
    ]
    within = share([error <= 0.04 for error in errors])
    print(f"\nturn.metrics is off by {cell(summarize(errors))} ms; within 40 ms in {within}.")


async def hesitations(urls: Urls, _: Path | None) -> None:
    kinds = {"tuned on": phrases.UNFINISHED, "held out": phrases.UNFINISHED_HELD_OUT}
    head("Unfinished phrases with a 700 ms pause", "phrases", "server", "turn ended", "talked over")
    for kind, texts in kinds.items():
        clips = synthesize(voices.hesitation, texts)
        for name, url in urls.items():
            results = await trials.each(url, trials.ask, clips)
            ended = share([one.cut_off for one in results]) if name != "Pipecat" else "not reported"
            row(kind, name, ended, share([one.talked_over for one in results]))


async def interruptions(urls: Urls, recordings: Path | None) -> None:
    people = list(voices.recordings(recordings, "arctic*.wav").values())
    clips = people + synthesize(voices.remark, phrases.INTERRUPTIONS, times=3)
    clips += synthesize(voices.remark, phrases.INTERRUPTIONS_HELD_OUT, times=2)
    head("Interruptions", "server", "cancelled", "barge-in, ms, P50 / P95")
    for name, url in urls.items():
        results = await trials.each(url, trials.interrupt, clips)
        # A zero means that the agent was between two words.
        times = summarize([one.barge_in_s for one in results if one.barge_in_s != 0])
        row(name, share([one.cancelled for one in results]), cell(times))


async def backchannels(urls: Urls, _: Path | None) -> None:
    clips = synthesize(voices.remark, phrases.BACKCHANNELS, times=4)
    head("Backchannels", "server", "resumed", "after their end, ms, P50 / P95")
    for name, url in urls.items():
        results = await trials.each(url, trials.backchannel, clips)
        row(
            name,
            share([went_on for went_on, _ in results]),
            cell(summarize([s for _, s in results if s])),
        )


async def digits(urls: Urls, recordings: Path | None) -> None:
    clips = list(voices.recordings(recordings, "digits/*.wav").values())
    head("Single recorded words", "server", "answered")
    for name, url in urls.items():
        row(name, share(await trials.each(url, trials.lone_word, clips)))


async def noise(urls: Urls, recordings: Path | None) -> None:
    for name, clip in voices.recordings(recordings, "dishes.wav").items():
        title = f"{name}.wav, {len(clip.frames) * FRAME_S:.0f} s"
        head(title, "while the agent", "pauses", "cancellations", "turns")
        runs = (trials.noise(urls["Voxline"], clip, over_speech) for over_speech in (True, False))
        for doing, counts in zip(("speaks", "listens"), await asyncio.gather(*runs), strict=True):
            row(doing, *counts.values())


async def echo(urls: Urls, recordings: Path | None) -> None:
    clips = synthesize(voices.remark, phrases.INTERRUPTIONS[:4])
    clips += list(voices.recordings(recordings, "arctic*.wav").values())[::3]
    columns = "pauses", "cancellations", "turns", "reply longer by", "voices over it that cancel"
    head("Echo at -15 dB", "delay, ms", *columns)
    for pair in np.reshape(ECHO_DELAYS_MS, (-1, 2)).tolist():
        runs = [trials.echo(urls["Voxline"], delay, clips) for delay in pair]
        for delay, got in zip(pair, await asyncio.gather(*runs), strict=True):
            counts = got["pauses"], got["cancels"], got["turns"]
            row(delay, *counts, f"{got['longer']:.1%}", f"{got['voices']} of {len(clips)}")


# Each scenario runs against these servers.
SCENARIOS = {
    answers: ["Voxline", "Voxline, no Smart Turn", "Pipecat", "Voxline, all defaults"],
    hesitations: ["Voxline", "Voxline, no Smart Turn", "Pipecat"],
    interruptions: ["Voxline", "Pipecat"],
    backchannels: ["Voxline"],
    digits: ["Voxline"],
    noise: ["Voxline"],
    echo: ["Voxline"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[s.__name__ for s in SCENARIOS])
    parser.add_argument("--servers", nargs="+", choices=SCENARIOS[answers])
    parser.add_argument(
        "--recordings", type=Path, help="a folder with arctic*.wav, digits/*.wav and dishes.wav"
    )
    flags = parser.parse_args()
    for scenario, names in SCENARIOS.items():
        names = [name for name in names if name in (flags.servers or names)]
        if names and scenario.__name__ in (flags.only or [scenario.__name__]):
            with servers.start_all(names) as urls:
                run(scenario(urls, flags.recordings))


if __name__ == "__main__":
    main()
