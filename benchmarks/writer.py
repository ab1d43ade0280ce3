"""Measures speech that begins while its sentence is being written, against whole sentences."""

import argparse
import asyncio
import itertools
import random
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import aiohttp
import numpy as np
import phrases
import servers
import soxr
from markdown import cell, head, row, share

from voxline.media.audio import HEAR_RATE, Samples
from voxline.probe import script
from voxline.probe.caller import Caller
from voxline.probe.measure import summarize
from voxline.probe.words import word_errors
from voxline.runtime.process import run
from voxline.runtime.scheduler import Scheduler
from voxline.server.speech.output import RATE
from voxline.stt.engines.whisper import Whisper

CALL_SENTENCES = 20
PITCH_WINDOW, LOWEST_HZ, HIGHEST_HZ = RATE // 25, 70, 400


@dataclass
class Spoken:
    """Holds a sentence's audio, its words' times, and the words that follow a joint."""

    pcm: Samples = field(default_factory=lambda: np.zeros(0, np.float32))
    words: list[tuple[float, float]] = field(default_factory=list)
    joints: list[int] = field(default_factory=list)

    def semitones(self, word: int) -> float:
        """Returns a word's median pitch, by autocorrelation, or NaN if it is not voiced."""
        start, end = (round(at * RATE) for at in self.words[word])
        pitches = []
        for at in range(start, min(end, len(self.pcm)) - PITCH_WINDOW, PITCH_WINDOW // 4):
            window = self.pcm[at : at + PITCH_WINDOW]
            lags = np.correlate(window, window, "full")[PITCH_WINDOW - 1 :]
            lag = RATE // HIGHEST_HZ + lags[RATE // HIGHEST_HZ : RATE // LOWEST_HZ].argmax()
            if lags[lag] > 0.5 * lags[0]:
                pitches.append(12 * np.log2(RATE / lag))
        return float(np.median(pitches)) if pitches else np.nan

    def click_db(self, word: int) -> float:
        """Returns how far the sharpest bend near a word's start exceeds those around it."""
        at, near = round(self.words[word][0] * RATE), RATE // 40
        bends = np.abs(np.diff(np.pad(self.pcm, 3 * near), 2))[at : at + 6 * near]
        around = np.delete(bends, slice(2 * near, 4 * near))
        return float(20 * np.log10(bends[2 * near : 4 * near].max() / around.max()))


def texts(least_words: int) -> list[str]:
    written = [*phrases.QUESTIONS, *phrases.STATEMENTS, *re.split(r"(?<=\.) ", phrases.STORY)]
    chosen = [text.strip() for text in written if len(text.split()) > 5]
    sentences = script.sentences(random.Random(2))
    while len(" ".join(chosen).split()) < least_words:
        chosen.append(next(sentences))
    return chosen


async def write(text: str, words_per_s: float, send: Callable[[str], Awaitable[None]]) -> None:
    began = time.monotonic()
    for index, word in enumerate(re.findall(r" ?\S+", text) if words_per_s else [text]):
        await asyncio.sleep(index and began + index / words_per_s - time.monotonic())
        await send(word)


async def on_socket(http: aiohttp.ClientSession, text: str, words_per_s: float) -> Spoken:
    spoken, data = Spoken(), b""
    async with http.ws_connect("/v1/audio/speech/stream") as socket:

        async def send_all() -> None:
            await socket.send_json({"type": "session.config", "response_format": "pcm"})
            await write(
                text, words_per_s, lambda t: socket.send_json({"type": "input.text", "text": t})
            )
            await socket.send_json({"type": "input.done"})

        sending = asyncio.create_task(send_all())
        async for message in socket:
            if message.type == aiohttp.WSMsgType.BINARY:
                data += message.data
            elif (event := message.json())["type"] == "speech.word":
                spoken.words.append((event["start_ms"] / 1000, event["end_ms"] / 1000))
            elif event["type"] == "audio.start" and spoken.words:
                spoken.joints.append(len(spoken.words))
            elif event["type"] == "session.done":
                break
        await sending
    spoken.pcm = np.frombuffer(data, "<i2").astype(np.float32) / 32768
    return spoken


async def in_a_call(server: servers.Server, words_per_s: float) -> None:
    firsts = []
    async with Caller(server.url) as caller:

        async def send(text: str) -> None:
            caller.send({"type": "speech.append", "text": text})

        for text in itertools.islice(script.sentences(random.Random(3)), CALL_SENTENCES):
            began = time.monotonic()
            await write(text, words_per_s, send)
            caller.send({"type": "speech.flush"})
            heard = await caller.first_audible(began, 10)
            firsts.append(heard and heard - began)
            await caller.wait_quiet(0.6, 30)
    starved = [int(ms) > 0 for ms in re.findall(r"starved_ms=(\d+)", server.log.read_text())]
    head(f"In a call, at {words_per_s:g} words a second", "first audio, ms", "with a gap")
    row(cell(summarize(firsts)), share(starved))


async def quality(url: str, flags: argparse.Namespace) -> None:
    said, rates = texts(flags.words), {"whole": 0, "whole, again": 0, "written": flags.words_per_s}
    async with aiohttp.ClientSession(url) as http:
        runs = {
            name: [await on_socket(http, t, rate) for t in said] for name, rate in rates.items()
        }
    whisper = Whisper(flags.stt_model, "en", Scheduler("stt"))
    joints = [(n, word) for n, one in enumerate(runs["written"]) for word in one.joints]
    figures = {
        "pitch of the word before, semitones": lambda one, word: one.semitones(word - 1),
        "step in pitch, semitones": lambda one, at: one.semitones(at) - one.semitones(at - 1),
        "length of the word before, ms": lambda one, at: 1000 * np.ptp(one.words[at - 1]),
        "click, dB": Spoken.click_db,
    }
    title = f"At {len(joints)} joints, the mean and spread of the difference from whole sentences"
    head(title, "", "word errors", "length", *figures)
    for name, spoken in runs.items():
        clips = (np.pad(soxr.resample(one.pcm, RATE, HEAR_RATE), 4000) for one in spoken)
        heard = [whisper.recognize(clip).text for clip in clips]
        errors, words = np.sum([*map(word_errors, said, heard)], axis=0)
        length = sum(len(one.pcm) for one in spoken) / sum(len(one.pcm) for one in runs["whole"])
        differences = (
            [figure(spoken[n], word) - figure(runs["whole"][n], word) for n, word in joints]
            for figure in figures.values()
        )
        cells = (f"{np.nanmean(some):+.1f} ± {np.nanstd(some):.1f}" for some in differences)
        row(name, f"{errors / words:.1%} of {words}", f"{length:.3f}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words-per-s", type=float, default=15)
    parser.add_argument("--words", type=int, default=1200, help="how many are transcribed")
    parser.add_argument("--stt-model", default="small", help="the Whisper that listens")
    flags = parser.parse_args()
    with servers.voxline("--agent=none") as server:
        run(in_a_call(server, flags.words_per_s))
        run(quality(server.url, flags))


if __name__ == "__main__":
    main()
