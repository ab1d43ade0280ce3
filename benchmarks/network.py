"""Measures a conversation under loss, delay and jitter. Except with --chromium, the caller is
aiortc, which has no RED, and root and nftables are needed."""

import argparse
import asyncio
import contextlib
import itertools
import os
import random
import re
import time
from collections.abc import AsyncIterator
from pathlib import Path

import internet
import jiwer
import network_chromium
import numpy as np
import servers
import voices
from aiortc.rtp import RtpPacket
from internet import CALLER, PUBLIC, SERVER, UDP_PORT
from markdown import cell, head, row

from voxline.languages.english import ENGLISH
from voxline.media.audio import Samples
from voxline.media.inbound import Inbound
from voxline.probe import script
from voxline.probe.caller import Caller
from voxline.probe.clips import LabelledClip, read_clips
from voxline.probe.measure import Clip, audible_times, stopped_at, summarize
from voxline.probe.words import word_errors
from voxline.runtime.process import run
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.whisper import Whisper

CONDITIONS = {
    "clean": "clean",
    "random": "10% loss, random",
    "bursts": "10% loss, 4 packets in a row",
    "delay": "80 ms delay, 30 ms jitter, each way",
}
TRANSCRIBED = "conversation.item.input_audio_transcription.completed"


class FecCaller(Caller):
    """Acts as a caller, and also keeps the audio that a receiver with FEC would play."""

    def __init__(self, url: str) -> None:
        super().__init__(url, [CALLER])
        self.played: list[Samples] = []
        self._inbound = Inbound(self.played.append)

    def next_frame(self) -> Samples | None:
        self._inbound.tick()
        return super().next_frame()

    def on_packet(self, packet: RtpPacket) -> None:
        super().on_packet(packet)
        self._inbound.receive(packet.sequence_number, packet.payload)


@contextlib.asynccontextmanager
async def condition(net: internet.Internet, name: str) -> AsyncIterator[None]:
    if name == "delay":
        async with internet.delaying(net, 0.08, 0.03):
            yield
    else:
        net.rules(internet.LOSSES.get(name, ""))
        yield


async def converse(url: str, clips: list[Clip], texts: list[str]) -> tuple[list, list, list]:
    """In each round, the agent says a whole sentence, and the caller talks over the next."""
    transcripts, played, barge_in, rng = [], [], [], random.Random(0)
    async with FecCaller(url) as caller:
        detection = {"turn_detection": {"create_response": False}}
        caller.send({"type": "session.update", "session": {"audio": {"input": detection}}})
        await asyncio.sleep(3)  # Wait for the first RTCP reports of loss.
        for clip, text in zip(clips, texts, strict=True):
            caller.played.clear()
            await caller.first_audible(caller.say(text), 15)
            await caller.until(lambda: not audible_times(caller.heard, time.monotonic() - 0.5), 15)
            played.append(np.concatenate(caller.played))
            await caller.first_audible(caller.say(text), 15)
            await asyncio.sleep(rng.uniform(0.3, 0.6))
            before = len(caller.events_of(TRANSCRIBED))
            start, _ = await caller.speak(clip)
            end = stopped_at(audible_times(caller.heard, start), start, time.monotonic())
            if end != start:  # Otherwise the agent was between two words.
                barge_in.append(end and end - start)
            await caller.until(lambda n=before: len(caller.events_of(TRANSCRIBED)) > n, 15)
            transcripts.append(
                " ".join(e["transcript"] for e in caller.events_of(TRANSCRIBED)[before:])
            )
    return transcripts, played, barge_in


def error_rate(said: list[str], heard: list[str]) -> str:
    plain = [" ".join(re.findall(r"[\w']+", " ".join(texts).lower())) for texts in (said, heard)]
    return f"{jiwer.wer(*plain):.1%}"


async def measure(
    net: internet.Internet, url: str, texts: list[str], clips: list[Clip], whisper: Whisper
) -> None:
    columns = "dropped", "caller's words wrong", "agent's words wrong", "barge-in, ms, P50 / P95"
    head(f"{len(' '.join(texts).split())} words each way", "network", *columns)
    for name, label in CONDITIONS.items():
        async with condition(net, name):
            transcripts, played, barge_in = await converse(url, clips, texts)
        counts = net.counts()
        dropped = f"{sum(counts[1::2]) / sum(counts[::2]):.1%}" if counts else "0"
        heard = [whisper.recognize_in(10, pcm[-160_000:]).text for pcm in played]
        rates = error_rate(texts, transcripts), error_rate(texts, heard)
        row(label, dropped, *rates, cell(summarize(barge_in)))


async def measure_chromium(
    url: str, names: list[str], texts: list[str], turns: list[LabelledClip], whisper: Whisper
) -> None:
    said, clips = " ".join(turn.labels.text or "" for turn in turns), [one.read() for one in turns]
    columns = "caller's words wrong", "agent's words wrong", "concealed", "jitter buffer, ms"
    words = f"{len(said.split())} words from the caller, {len(' '.join(texts).split())} back"
    head(f"Chromium, {words}", "network", "dropped", *columns)
    for chosen in (network_chromium.CONDITIONS[name] for name in names):
        result = await network_chromium.converse(url, chosen, clips, texts)
        heard = [whisper.recognize_in(10, pcm[-160_000:]).text for pcm in result.played]
        wrong, count = word_errors(said, " ".join(result.transcripts))
        rates = f"{wrong / count:.1%}", error_rate(texts, heard)
        playback = f"{result.concealed:.1%}", round(result.buffer_ms)
        row(chosen.label, f"{result.dropped:.1%}", *rates, *playback)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=36, help="sentences of about 14 words")
    parser.add_argument(
        "--chromium", nargs="+", choices=network_chromium.CONDITIONS, help="call from Chromium"
    )
    parser.add_argument(
        "--clips", type=Path, help="with --chromium: recorded turns, each labelled with its text"
    )
    args = parser.parse_args()
    if bool(args.chromium) != bool(args.clips):
        parser.error("--chromium and --clips go together")
    texts = list(itertools.islice(script.sentences(random.Random(0)), args.rounds))
    whisper = Whisper(ENGLISH.recogniser, "en", Scheduler("stt"))
    flags = ["--llm-url=http://127.0.0.1:1", "--llm-model=unused", "--turn-model=none"]
    with servers.voxline(*flags) as server:
        if args.chromium:
            turns = read_clips(args.clips)
            return run(measure_chromium(server.url, args.chromium, texts, turns, whisper))
        clips = list(map(voices.whole, texts))
        os.environ["HF_HUB_OFFLINE"] = "1"  # The models are cached now. The namespace is offline.
    flags += ["--host=0.0.0.0", "--no-auth", f"--udp-port={UDP_PORT}", f"--public-address={PUBLIC}"]
    with (
        internet.internet() as net,
        net.server.entered(),
        servers.voxline(*flags, address=SERVER) as server,
        net.caller.entered(),
    ):
        run(measure(net, server.url.replace("127.0.0.1", SERVER), texts, clips, whisper))


if __name__ == "__main__":
    main()
