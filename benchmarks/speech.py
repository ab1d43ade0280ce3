"""Measures each voice's first audio, speed, gaps and word errors, over HTTP and in a call."""

import argparse
import asyncio
import random
import time
from dataclasses import dataclass
from itertools import islice

import aiohttp
import numpy as np
import phrases
import servers
import soxr
from markdown import cell, head, row, share_cell
from round_trip import Transcriber

from voxline.media.audio import AUDIBLE_DB, HEAR_RATE, SEND_FRAME, SEND_RATE, Samples, level_db
from voxline.probe import script
from voxline.probe.light_caller import LightCaller
from voxline.probe.measure import summarize
from voxline.runtime.process import run

VOICES = ["en_US-ljspeech-medium", "kokoro:af_heart", "kokoro:zf_xiaoxiao"]
PROFILES = ["fast", "balanced", "quality"]
ENGLISH = list(islice(script.sentences(random.Random(0)), len(phrases.MANDARIN)))


@dataclass
class Spoken:
    """Holds the audio and the timings of one speech request."""

    pcm: Samples
    first_s: float
    """This is the time until the first audible frame would play."""
    took_s: float
    gap_s: float
    """A player with no buffer would have stalled for this long after that."""


async def speak(http: aiohttp.ClientSession, text: str, profile: str) -> Spoken:
    began, data, first_at, underrun_at, gap_s = time.monotonic(), b"", 0.0, 0.0, 0.0
    asked = {"input": text, "profile": profile, "response_format": "pcm"}
    async with http.post("/v1/audio/speech", json=asked, raise_for_status=True) as response:
        async for block in response.content.iter_any():
            now, data = time.monotonic(), data + block
            first_at = first_at or now
            gap_s += max(0, now - underrun_at) if underrun_at else 0
            underrun_at = max(underrun_at, now) + len(block) / 2 / SEND_RATE
    took_s = time.monotonic() - began
    pcm = np.frombuffer(data[: len(data) // 2 * 2], "<i2").astype(np.float32)
    pcm /= 32768
    starts = range(0, len(pcm), SEND_FRAME)
    quiet = next(at for at in starts if level_db(pcm[at : at + SEND_FRAME]) > AUDIBLE_DB)
    await asyncio.sleep(0.2)
    return Spoken(pcm, first_at - began + quiet / SEND_RATE, took_s, gap_s)


async def in_a_call(server: servers.Server, texts: list[str]) -> tuple[str, str]:
    """Returns the cells for first audio, and for the sentences with a gap."""
    firsts = []
    async with LightCaller(server.url) as caller:
        for text in texts:
            firsts.append(await caller.first_audio(text))
            await caller.wait_reply_end()
    return cell(summarize(firsts)), share_cell(server.starved_ms()[-len(texts) :])


async def measure(server: servers.Server, voice: str, flags: argparse.Namespace) -> None:
    async with aiohttp.ClientSession(server.url) as http:
        async with http.get("/v1/audio/voices") as response:
            language = (await response.json())["data"][0]["language"][:2]
        texts = (phrases.MANDARIN if language == "zh" else ENGLISH)[: flags.sentences]
        results = {one: [await speak(http, text, one) for text in texts] for one in flags.profiles}
    row(voice, "in a call", *await in_a_call(server, texts), "", "")
    transcriber = Transcriber(flags.stt_model, language)
    for profile, spoken in results.items():
        first = cell(summarize([one.first_s for one in spoken]))
        gaps = share_cell([one.gap_s > 0 for one in spoken])
        factor = sum(one.took_s for one in spoken) / sum(len(one.pcm) / SEND_RATE for one in spoken)
        audio = [soxr.resample(one.pcm, SEND_RATE, HEAR_RATE) for one in spoken]
        row(voice, profile, first, gaps, f"{factor:.2f}", cell(transcriber.errors(texts, audio)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--voices", nargs="+", default=VOICES, help="as for voxline serve --voice")
    add("--profiles", nargs="+", choices=PROFILES, default=PROFILES)
    add("--sentences", type=int, default=len(ENGLISH), help="at most %(default)s")
    add("--stt-model", default="small", help="the Whisper that listens")
    flags = parser.parse_args()
    columns = "first audio, ms, P50 / P95", "with a gap", "real-time factor", "word errors"
    head("Speech", "voice", "profile", *columns)
    for voice in flags.voices:
        with servers.voxline("--agent=none", f"--voice={voice}") as server:
            run(measure(server, voice, flags))


if __name__ == "__main__":
    main()
