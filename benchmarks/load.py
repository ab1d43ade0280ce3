"""Measures how soon talking callers are answered while the server has other work."""

import argparse
import asyncio
import contextlib
import itertools
import multiprocessing
import random
import subprocess
import sys
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp
import numpy as np
import phrases
import servers
import soxr
from markdown import cell, head, row
from people import COFFEE_FLAGS

from voxline.media.audio import SEND_RATE, to_pcm16
from voxline.probe.caller import Caller
from voxline.probe.capacity import Level
from voxline.probe.clips import read_clips
from voxline.probe.load import Load
from voxline.probe.measure import Clip
from voxline.runtime.process import run
from voxline.server.speech.output import RATE

SPEECH_REQUESTS, UPLOAD_S = 70, 100
_RANDOM = random.Random(0)
HARD_TEXTS = {
    "10,000 digits": "".join(_RANDOM.choices("0123456789", k=10_000)),
    "1,400 numbers": " ".join(str(_RANDOM.randrange(10**6)) for _ in range(1400)),
    "10,000 Chinese characters": ("".join(phrases.MANDARIN) * 100)[:10_000],
}

Work = Callable[[str, list[Clip]], Awaitable[object]]


def talking(flags: argparse.Namespace, clips: list[Clip]) -> None:
    columns = "refused", "voice to voice, ms", "talked over", "late frames", "longest pause, ms"
    head(f"Talking callers, with the {flags.llm} LLM", "calls", *columns, "server, probe CPU")
    with servers.measured(flags.server, flags.llm, *COFFEE_FLAGS, *flags.serve_flag) as server:
        for calls in flags.calls:
            began, cpu_s = time.monotonic(), server.cpu_s()
            level = run(Load(server.url, flags.seconds, clips=clips).hold(calls))
            cpu = (server.cpu_s() - cpu_s) / (time.monotonic() - began)
            summary = level.summary()
            figures = cell(summary["voice_to_voice_ms"]), level.talked_over
            late, pause = f"{level.late_share:.2%}", cell(summary["longest_pause_ms"])
            row(calls, level.refused, *figures, late, pause, f"{cpu:.0%}, {level.probe_cpu:.0%}")


def beside(flags: argparse.Namespace, clips: list[Clip]) -> None:
    others: dict[str, Work] = {
        "nothing": lambda *_: asyncio.Event().wait(),
        f"{SPEECH_REQUESTS} speech requests": request_speech,
        f"uploads of {UPLOAD_S} s": upload_recordings,
        "two busy processes": keep_cores_busy,
    }

    async def measure(url: str, work: Work) -> Level:
        working = asyncio.ensure_future(work(url, clips))
        level = await Load(url, flags.seconds, clips=clips).hold(1)
        if not working.cancel():
            working.result()
        await asyncio.wait([working])
        return level

    head("One talking caller", "beside", "voice to voice, ms", "late frames", "longest pause, ms")
    with servers.measured("Voxline", flags.llm, *COFFEE_FLAGS, *flags.serve_flag) as server:
        for name, work in others.items():
            summary = (level := run(measure(server.url, work))).summary()
            late, pause = f"{level.late_share:.2%}", cell(summary["longest_pause_ms"])
            row(name, cell(summary["voice_to_voice_ms"]), late, pause)


async def request_speech(url: str, _: list[Clip]) -> None:
    async def again_and_again(http: aiohttp.ClientSession) -> None:
        while True:
            async with http.post("/v1/audio/speech", json={"input": phrases.STORY}) as response:
                await response.read()
            await asyncio.sleep(0 if response.ok else 1)  # The server holds 64 at most.

    async with aiohttp.ClientSession(url) as http:
        await asyncio.gather(*(again_and_again(http) for _ in range(SPEECH_REQUESTS)))


async def upload_recordings(url: str, clips: list[Clip]) -> None:
    pcm = np.concatenate([frame for clip in clips for frame in clip.frames])
    pcm = soxr.resample(pcm[: UPLOAD_S * SEND_RATE], SEND_RATE, RATE)
    seconds = [b64encode(to_pcm16(part)).decode() for part in np.array_split(pcm, UPLOAD_S)]
    manual = {"type": "realtime", "audio": {"input": {"turn_detection": None}}}
    async with aiohttp.ClientSession(url) as http, http.ws_connect("/v1/realtime") as socket:
        await socket.send_json({"type": "session.update", "session": manual})
        while True:
            for audio in seconds:
                await socket.send_json({"type": "input_audio_buffer.append", "audio": audio})
            await socket.send_json({"type": "input_audio_buffer.commit"})
            while "input_audio_transcription" not in (await socket.receive_json())["type"]:
                pass


async def keep_cores_busy(*_: object) -> None:
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            process = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.enter_context(process)
            stack.callback(process.kill)
        await asyncio.Event().wait()


def stalls(flags: argparse.Namespace, _: list[Clip]) -> None:
    """Has one call do something heavy, and times a second call's packets."""
    events = {
        "nothing": {"type": "speech.say", "text": "Hello."},
        "an LLM's burst of 10,000 characters": {"type": "response.create"},
        **{f"`speech.say`, {k}": {"type": "speech.say", "text": v} for k, v in HARD_TEXTS.items()},
    }

    async def longest_gap_s(url: str, event: dict[str, str]) -> float:
        # The heavy call has a process of its own, or its events would stall the listener.
        heavy = multiprocessing.get_context("spawn").Process(target=send_event, args=(url, event))
        async with Caller(url) as listener:
            await asyncio.to_thread(heavy.start)
            await asyncio.to_thread(heavy.join)
        assert heavy.exitcode == 0
        return max(after.at - before.at for before, after in itertools.pairwise(listener.heard))

    head("The longest gap between packets of another call", "one call gets", "ms, worst of 3")
    with servers.measured("Voxline", "burst", *flags.serve_flag) as server:
        for name, event in events.items():
            row(name, round(1000 * max(run(longest_gap_s(server.url, event)) for _ in range(3))))


def send_event(url: str, event: dict[str, str]) -> None:
    async def call() -> None:
        async with Caller(url) as caller:
            caller.send(event)
            await asyncio.sleep(3)

    run(call())


SCENARIOS = {"talking": talking, "beside": beside, "stalls": stalls}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--people", type=Path, required=True, help="the folder of recordings")
    add("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("--calls", nargs="+", type=int, default=[2, 8, 12, 24], help="how many are offered")
    add("--seconds", type=float, default=90, help="how long each row is measured")
    add("--server", choices=("Voxline", "Pipecat"), default="Voxline", help="for talking callers")
    add("--llm", choices=servers.LLMS, default="instant")
    add("--serve-flag", action="append", default=[], help="as in --serve-flag=--max-calls=24")
    flags = parser.parse_args()
    clips = [clip.read() for clip in read_clips(flags.people / "coffee")]
    for name in flags.only:
        SCENARIOS[name](flags, clips)


if __name__ == "__main__":
    main()
