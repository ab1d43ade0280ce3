"""Measures calls on a loudspeaker, whose client has no echo canceller, over WebRTC.

Each call has one device's echo path, a delay, and a loudspeaker that clips or does not.
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import random
import sys
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import servers
from aiortc.rtp import RtpPacket
from markdown import head, row, share_cell
from people import vocabulary_flags
from people_trials import is_held_out, mixed
from room import Room, devices

from voxline.media.audio import (
    AUDIBLE_DB,
    FRAME_S,
    HEAR_RATE,
    SEND_FRAME,
    SEND_RATE,
    Samples,
    level_db,
)
from voxline.media.files import read_audio
from voxline.media.pcm import Reframer
from voxline.probe import script
from voxline.probe.caller import REPLY_TIMEOUT_S, Event, RefusedError
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.clips import LabelledClip, read_clips
from voxline.probe.measure import Clip
from voxline.probe.trials import DECISION_S, TRANSCRIPT_WAIT_S
from voxline.probe.words import has_phrase
from voxline.runtime.process import run

REPLY_SENTENCES = 3  # These take 10 s or a little more.
FAR_END = "echo/farend_singletalk"
RECORDED_VOICE = f"--voice={servers.HERE}/recorded_voice.py:Recorded"
MAX_REFUSALS = 10
INTO_REPLY_S = (1.2, 3.0)
BUFFERED_FRAMES = 2  # The client's jitter buffer adds this much to the delay.


@dataclass(frozen=True)
class Loudspeaker:
    device: Path
    delay_ms: int
    clips: bool

    def __str__(self) -> str:
        return f"{self.device.stem}, {self.delay_ms} ms{', clipping' * self.clips}"


@dataclass
class Result:
    loudspeaker: Loudspeaker | None
    file: str = ""
    is_cut: bool = False
    heard: str = ""
    paused_share: float = 0
    phrases: Sequence[bool] = ()


Attempt = Callable[[], Awaitable[list[Result]]]


class EchoingCaller(ClipCaller):
    """Sends the echo of what it hears, and adds up how long the agent pauses."""

    def __init__(self, url: str, loudspeaker: Loudspeaker | None) -> None:
        super().__init__(url)
        self._room = loudspeaker and Room(
            loudspeaker.device, loudspeaker.delay_ms, loudspeaker.clips
        )
        self._resampler, self._to_play = (
            Reframer(HEAR_RATE, SEND_RATE, SEND_FRAME),
            deque[Samples](),
        )
        self._is_playing, self._paused_at, self.paused_s = False, 0.0, 0.0

    def on_packet(self, packet: RtpPacket) -> None:
        super().on_packet(packet)
        self._to_play += self._resampler.write(self.heard[-1].pcm)

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        if event["type"] == "speech.paused":
            self._paused_at = time.monotonic()
        elif event["type"] == "speech.resumed":
            self.paused_s += time.monotonic() - self._paused_at

    def next_frame(self) -> Samples | None:
        self._is_playing = len(self._to_play) > (0 if self._is_playing else BUFFERED_FRAMES)
        played = self._to_play.popleft() if self._is_playing else None
        return mixed(super().next_frame(), self._room and self._room.echo(played))


async def listen(url: str, loudspeaker: Loudspeaker) -> list[Result]:
    """Hear a call's first two replies in silence. Any turn counts as cutting one off."""
    sentences, results = script.sentences(random.Random(str(loudspeaker))), []
    async with EchoingCaller(url, loudspeaker) as caller:
        await caller.until(lambda: caller.arrived("session.created"), 1)
        for name in ("first", "second"):
            began = await caller.start_reply(" ".join(itertools.islice(sentences, REPLY_SENTENCES)))
            await caller.until(partial(caller.reply_statuses, began), REPLY_TIMEOUT_S)
            share, caller.paused_s = caller.paused_s / (time.monotonic() - began), 0
            await asyncio.sleep(1)  # The last of the echo could still become a turn.
            is_cut = bool(caller.arrived("input_audio_buffer.speech_started", began))
            results.append(Result(loudspeaker, name, is_cut, caller.transcript() or "", share))
            await caller.wait_reply_end()
    return results


async def talk_over(url: str, loudspeaker: Loudspeaker | None, clip: LabelledClip) -> list[Result]:
    """Play a clip over a call's first reply."""
    audio: Clip = await asyncio.to_thread(clip.read)
    chance = random.Random(clip.labels.file)
    text = " ".join(itertools.islice(script.sentences(chance), REPLY_SENTENCES))
    async with EchoingCaller(url, loudspeaker) as caller:
        await caller.until(lambda: caller.arrived("session.created"), 1)
        began = await caller.start_reply(text)
        await asyncio.sleep(chance.uniform(*INTO_REPLY_S) - audio.first * FRAME_S)
        await caller.speak(audio)
        is_cut = bool(await caller.until(lambda: caller.has_cancelled(began), DECISION_S))
        await caller.until(lambda: not caller.owes_transcript(), TRANSCRIPT_WAIT_S)
        heard = caller.transcript() or ""
    phrases = [has_phrase(heard, phrase) for phrase in clip.labels.phrases or () if phrase]
    return [Result(loudspeaker, clip.labels.file, is_cut, heard, phrases=phrases)]


async def play_back(url: str, rooms: Path, delay_ms: int) -> list[Result]:
    """Send a real microphone's recording, while the agent plays what its loudspeaker did."""
    played, heard = (
        Clip.of(read_audio(rooms / f"{FAR_END}_{end}.wav", SEND_RATE, 60)) for end in ("lpb", "mic")
    )
    # The server trims the silence before its first sound.
    first = next(at for at, frame in enumerate(played.frames) if level_db(frame) > AUDIBLE_DB)
    async with EchoingCaller(url, None) as caller:
        await caller.until(lambda: caller.arrived("session.created"), 1)
        began = await caller.start_reply("This stands for a recording that lasts ten seconds")
        await asyncio.sleep(delay_ms / 1000)
        await caller.speak(Clip.of(np.concatenate(heard.frames[first:])))
        await asyncio.sleep(1)
        is_cut = bool(caller.arrived("input_audio_buffer.speech_started"))
        share = caller.paused_s / (time.monotonic() - began)
        return [Result(None, f"{delay_ms} ms", is_cut, caller.transcript() or "", share)]


class Bench:
    def __init__(self, url: str, flags: argparse.Namespace) -> None:
        self._url, self._flags = url, flags
        kinds = itertools.product(devices(flags.rooms), flags.delays, (False, True))
        self._loudspeakers = list(itertools.starmap(Loudspeaker, kinds))
        random.Random(0).shuffle(self._loudspeakers)

    def replies(self) -> None:
        calls = (partial(listen, self._url, x) for x in self._loudspeakers[: self._flags.sample])
        results = self._run(calls)
        head("Replies over their own echo", "", "played to the end, with no turn", "paused")
        for name, some in self._groups(results):
            paused = [one.paused_share for one in some if not one.is_cut] or [0]
            spread = f"{sum(paused) / len(paused):.2%} of the time, {max(paused):.1%} at most"
            row(name, share_cell([not one.is_cut for one in some]), spread)
        _print_faults([one for one in results if one.is_cut or one.paused_share > 0.02])

    def far_end(self) -> None:
        head("The real far-end recording", "delay", "a turn", "paused")
        for delay in self._flags.delays:
            [one] = self._run(iter([partial(play_back, self._url, self._flags.rooms, delay)]))
            row(one.file, one.is_cut, f"{one.paused_share:.1%}")

    def stops(self) -> None:
        clips = [one for one in self._clips("words") if one.labels.text == "stop"]
        self._talk_over('"Stop"', clips * self._flags.repeat, should_cut=True)

    def orders(self) -> None:
        self._talk_over("Coffee orders", self._clips("coffee"), should_cut=True)

    def backchannels(self) -> None:
        clips = self._clips("words", "meetings", "sounds")
        clips = [one for one in clips if one.labels.interrupts is False]
        self._talk_over("Backchannels and noises", clips, should_cut=False)

    def _talk_over(self, title: str, clips: list[LabelledClip], should_cut: bool) -> None:
        clips = clips[: self._flags.sample]
        pairs = zip(itertools.cycle(self._loudspeakers), clips)
        results = self._run(partial(talk_over, self._url, *pair) for pair in pairs)
        unique = {clip.labels.file: clip for clip in clips}.values()
        plain = self._run(partial(talk_over, self._url, None, clip) for clip in unique)
        head(f"{title} over a reply", "", "cancelled it", "phrases heard")
        for name, some in [("no echo", plain), *self._groups(results)]:
            phrases = [is_heard for one in some for is_heard in one.phrases]
            row(name, share_cell([one.is_cut for one in some]), share_cell(phrases))
        _print_faults([one for one in results if one.is_cut != should_cut])

    def _groups(self, results: list[Result]) -> Iterator[tuple[str, list[Result]]]:
        held_out = devices(self._flags.rooms)[1::2]
        yield "all echoes", results
        yield "held-out devices", [one for one in results if one.loudspeaker.device in held_out]
        yield "clipping", [one for one in results if one.loudspeaker.clips]

    def _clips(self, *folders: str) -> list[LabelledClip]:
        clips = (clip for folder in folders for clip in read_clips(self._flags.people / folder))
        is_wanted = self._flags.half == "held-out"
        chosen = [clip for clip in clips if is_held_out(clip.labels.file) == is_wanted]
        return random.Random(0).sample(chosen, len(chosen))

    def _run(self, calls: Iterator[Attempt]) -> list[Result]:
        results: list[Result] = []

        async def work() -> None:
            for call in calls:
                results.extend(await _once_admitted(call))
                print(end=".", file=sys.stderr, flush=True)

        async def work_together() -> None:
            await asyncio.gather(*(work() for _ in range(self._flags.parallel)))

        run(work_together())
        return results


async def _once_admitted(call: Attempt) -> list[Result]:
    """A slow machine refuses new calls for a while after several turns have ended together."""
    for _ in range(MAX_REFUSALS):
        with contextlib.suppress(RefusedError):
            return await call()
        await asyncio.sleep(2)
    return await call()


def _print_faults(results: Sequence[Result]) -> None:
    if results:
        head("Faults", "loudspeaker", "clip or reply", "cancelled", "paused", "heard")
    for one in results:
        row(one.loudspeaker, one.file, one.is_cut, f"{one.paused_share:.1%}", one.heard)


SCENARIOS = {
    "replies": Bench.replies,
    "far-end": Bench.far_end,
    "stops": Bench.stops,
    "orders": Bench.orders,
    "backchannels": Bench.backchannels,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--people", type=Path, required=True, help="the folder of recordings")
    add("--rooms", type=Path, required=True, help="the folder of echo paths")
    add("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("--half", choices=("tuning", "held-out"), default="held-out")
    add("--delays", nargs="+", type=int, default=[100, 300, 500], metavar="MS")
    add("--sample", type=int, metavar="N", help="only N calls of each scenario, always the same")
    add("--repeat", type=int, default=4, metavar="N", help='say each "stop" on N loudspeakers')
    add("--parallel", type=int, default=3, metavar="N", help="calls at once")
    add("--server", choices=servers.NAMES, default="voxline")
    servers.add_flags(parser)
    flags = parser.parse_args()
    os.environ["FAR_END"] = str(flags.rooms / f"{FAR_END}_lpb.wav")
    for name in flags.only:
        own = [RECORDED_VOICE] if name == "far-end" else vocabulary_flags("coffee")
        with servers.measured(flags.server, flags, *own) as server:
            SCENARIOS[name](Bench(server.url, flags))


if __name__ == "__main__":
    main()
