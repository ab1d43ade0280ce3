"""Measures each engine and profile over HTTP: first audio, speed, gaps and Whisper's error rate."""

import argparse
import asyncio
import random
import re
import time
from dataclasses import dataclass
from itertools import islice

import aiohttp
import jiwer
import numpy as np
import phrases
import servers
import soxr
from markdown import cell, head, row, share
from opencc import OpenCC

from voxline.media.audio import AUDIBLE_DB, HEAR_RATE, SEND_FRAME, SEND_RATE, Samples, level_db
from voxline.probe import script
from voxline.probe.caller import Caller
from voxline.probe.measure import summarize
from voxline.runtime.process import run
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.whisper import Whisper
from voxline.tts.profiles import PROFILES

VOICES = ["en_US-ljspeech-medium", "kokoro:af_heart", "kokoro:zf_xiaoxiao"]
ENGLISH = list(islice(script.sentences(random.Random(0)), 16))


@dataclass
class Spoken:
    """Holds the audio and the timings of one speech request."""

    pcm: Samples
    first_s: float
    """This is the time until the first audible frame would play."""
    took_s: float
    gap_s: float
    """A player with no buffer would have stalled for this long after that."""


async def speak(http: aiohttp.ClientSession, text: str, profile: str, whole: bool = True) -> Spoken:
    began, data, first_at, underrun_at, gap_s = time.monotonic(), b"", 0.0, 0.0, 0.0
    asked = {"input": text, "profile": profile, "response_format": "pcm"}
    async with http.post("/v1/audio/speech", json=asked, raise_for_status=True) as response:
        async for block in response.content.iter_any():
            now, data = time.monotonic(), data + block
            first_at, gap_s = (
                first_at or now,
                gap_s + (max(0, now - underrun_at) if underrun_at else 0),
            )
            underrun_at = max(underrun_at, now) + len(block) / 2 / SEND_RATE
            if not whole and len(data) > SEND_RATE:
                break
    took_s = time.monotonic() - began
    pcm = np.frombuffer(data[: len(data) // 2 * 2], "<i2").astype(np.float32) / 32768
    starts = range(0, len(pcm), SEND_FRAME)
    quiet = next(at for at in starts if level_db(pcm[at : at + SEND_FRAME]) > AUDIBLE_DB)
    await asyncio.sleep(0.2)
    return Spoken(pcm, first_at - began + quiet / SEND_RATE, took_s, gap_s)


def error_rate(whisper: Whisper, texts: list[str], spoken: list[Samples]) -> float:
    """Returns the error rate by words in English, and by characters of either script in Chinese."""
    convert = OpenCC("t2s").convert

    def units(text: str) -> str:
        return " ".join(re.findall(r"[a-z0-9']+|\w", convert(text.lower())))

    clips = (np.pad(soxr.resample(pcm, SEND_RATE, HEAR_RATE), 4000) for pcm in spoken)
    heard = [units(whisper.recognize(clip).text) for clip in clips]
    return jiwer.wer(list(map(units, texts)), heard)


async def profiles(url: str, voice: str, stt_model: str) -> None:
    async with aiohttp.ClientSession(url) as http:
        async with http.get("/v1/audio/voices") as response:
            language = (await response.json())["data"][0]["language"][:2]
        texts = phrases.MANDARIN if language == "zh" else ENGLISH
        results = {name: [await speak(http, text, name) for text in texts] for name in PROFILES}
    whisper = Whisper(stt_model, language, Scheduler("stt"))
    for name, spoken in results.items():
        factor = sum(one.took_s for one in spoken) / sum(len(one.pcm) / SEND_RATE for one in spoken)
        gaps = share([one.gap_s > 0 for one in spoken])
        first = cell(summarize([one.first_s for one in spoken]))
        errors = error_rate(whisper, texts, [one.pcm for one in spoken])
        row(voice, name, first, f"{factor:.2f}", gaps, f"{errors:.1%}")


async def lengths(url: str) -> None:
    sentences = script.sentences(random.Random(1))
    head("First audio by the text's length", "characters", "ms, P50 / P95")
    async with aiohttp.ClientSession(url) as http:
        for size in (100, 2000, 20_000):
            texts = [(f"{next(sentences)} {phrases.STORY * 100}")[:size] for _ in range(12)]
            spoken = [await speak(http, text, "fast", whole=False) for text in texts]
            row(size, cell(summarize([one.first_s for one in spoken])))


async def in_a_call(server: servers.Server) -> None:
    firsts = []
    async with Caller(server.url) as caller:
        for text in phrases.MANDARIN:
            asked = caller.say(text)
            began = await caller.first_audible(asked, 10)
            firsts.append(began and began - asked)
            await caller.wait_quiet(0.3, 30)
    starved = [int(ms) > 0 for ms in re.findall(r"starved_ms=(\d+)", server.log.read_text())]
    head("Mandarin in a call, profile fast", "first audio, ms, P50 / P95", "with a gap")
    row(cell(summarize(firsts)), share(starved))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voices", nargs="+", default=VOICES, help="as for voxline serve --voice")
    parser.add_argument("--stt-model", default="small", help="the Whisper that listens")
    flags = parser.parse_args()
    columns = "first audio, ms, P50 / P95", "real-time factor", "with a gap", "error rate"
    for voice in flags.voices:
        with servers.voxline("--agent=none", f"--voice={voice}") as server:
            head(voice, "voice", "profile", *columns)
            run(profiles(server.url, voice, flags.stt_model))
            if voice == VOICES[0]:
                run(lengths(server.url))
                with servers.voxline("--agent=none", f"--voice={server.url}/v1") as second:
                    head("The same, as a remote voice", "voice", "profile", *columns)
                    run(profiles(second.url, "remote", flags.stt_model))
            if voice == VOICES[2]:
                run(in_a_call(server))


if __name__ == "__main__":
    main()
