"""Calls a server and measures what a caller would experience.

In each round, the probe has the server say a sentence, talks over it, and listens to the answer.
Every figure comes from the audio alone, so other servers can be measured too.
"""

import asyncio
import itertools
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import soxr

from ..media.audio import FRAME_S, HEAR_RATE, SEND_RATE, Samples
from ..media.files import AudioFileError, read_audio
from . import measure, script
from .base_caller import BaseCaller, CallError
from .caller import QUIET_S, REPLY_TIMEOUT_S, RESPONSE_TIMEOUT_S, Caller, MeasuringCaller
from .measure import FIGURES, Clip, TurnTiming, audible_times

# Each call fixes the phase between the two sides' 20 ms clocks, so several calls are fairer.
ROUNDS_PER_CALL = 4
MAX_CLIP_S = 25
MAX_ATTEMPTS = 4  # A round is repeated if its barge-in falls between two words.
MAX_BARGE_IN_S = 1.5  # Much later than this, the sentence would simply have ended.
INTO_SENTENCE_S = (0.4, 1.0)  # The caller's clip starts this long after the first audio.


def read_clip(path: Path) -> Clip:
    """Read a recording of a caller. Raises AudioFileError."""
    try:
        return Clip.of(read_audio(path, SEND_RATE, MAX_CLIP_S))
    except ValueError as error:
        raise AudioFileError(f"Can't use {path}: {error}.") from None


async def barge_in(caller: BaseCaller, clip: Clip) -> tuple[float, float, float | None]:
    """Talk over the agent. Return when the speech began and ended, and when the agent stopped.

    The last is None if the agent did not yield, and equals the first if it was between two words.
    """
    start, end = await caller.speak(clip)
    stopped = await caller.until(
        lambda: measure.stopped_at(audible_times(caller.heard, start), start, time.monotonic()),
        MAX_BARGE_IN_S + measure.STOPPED_S,
    )
    return start, end, None if stopped is None or stopped - start > MAX_BARGE_IN_S else stopped


@dataclass
class Probe:
    """Runs rounds against a server, one call at a time, and collects their latencies."""

    url: str
    clips: list[Clip] = field(default_factory=list)
    """The caller plays these. Without any, the server's own voice is recorded asking questions."""
    addresses: Sequence[str] = ()
    key: str = field(default="", repr=False)
    seed: int = 0
    on_round: Callable[[], None] = lambda: None
    on_audio: Callable[[Samples], None] = lambda pcm: None

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)
        self._sentences = itertools.cycle(script.sentences(self._random))
        self.seconds: dict[str, list[float | None]] = {figure: [] for figure in FIGURES}
        self.was_locked = False
        self.turn: TurnTiming | None = None
        """The report plots this round, which is the first that gave the most figures."""

    async def run(self, rounds: int) -> dict[str, Any]:
        clips = itertools.cycle(self.clips or await self._record_questions(rounds))
        late, frames, errors = 0, 0, []
        for done in range(0, rounds, ROUNDS_PER_CALL):
            async with MeasuringCaller(self.url, self.addresses, self.key) as caller:
                self.seconds["connect"].append(caller.connect_s)
                await self._wait_for_greeting(caller)
                for _ in range(min(ROUNDS_PER_CALL, rounds - done)):
                    await self._round(caller, next(clips))
                    self.on_round()
            call_late, call_frames = caller.frames.count()
            late, frames = late + call_late, frames + call_frames
            errors += caller.errors()
            self.was_locked |= caller.is_locked
            self.on_audio(caller.audio())
        figures = {f"{name}_ms": measure.summarize(s) for name, s in self.seconds.items()}
        percent = round(100 * late / frames, 3) if frames else None
        counts = {"late_frames": late, "frames": frames, "late_percent": percent}
        return {**figures, **counts, "errors": list(dict.fromkeys(errors))}

    async def _round(self, caller: Caller, clip: Clip) -> None:
        """Measure each figure once. An attempt that gave no barge-in is repeated."""
        for attempts_left in reversed(range(MAX_ATTEMPTS)):
            before = {figure: len(seconds) for figure, seconds in self.seconds.items()}
            # A locked agent chooses its own words, and they may have been too few to interrupt.
            await self._attempt(caller, clip, caller.is_locked and attempts_left < MAX_ATTEMPTS - 1)
            if len(self.seconds["barge_in"]) > before["barge_in"] or not attempts_left:
                return
            for figure, count in before.items():  # Its times are dropped, but never a miss.
                self.seconds[figure][count:] = [
                    s for s in self.seconds[figure][count:] if s is None
                ]

    async def _attempt(self, caller: Caller, clip: Clip, is_early: bool) -> None:
        await asyncio.sleep(self._random.uniform(0, FRAME_S))  # Vary the phase against the packets.
        asked, began = await self._say(caller, next(self._sentences))
        spans = {"first_audio": (asked, began)}

        await asyncio.sleep(0 if is_early else self._random.uniform(*INTO_SENTENCE_S))
        start, end, stopped = await barge_in(caller, clip)
        if stopped is None:
            self.seconds["barge_in"].append(None)
        else:
            if stopped > start:  # A gap between two words must not count as an instant stop.
                spans["barge_in"] = start, stopped
            after = stopped + measure.STOPPED_S
            if _has_agent(caller) and (answered := await self._hear_answer(caller, after, end)):
                spans["voice_to_voice"] = end, answered
        for figure, (since, until) in spans.items():
            self.seconds[figure].append(until - since)
        # The next round must not begin while the server still counts this turn as the caller's.
        await asyncio.sleep(max(0, end + QUIET_S - time.monotonic()))
        await self._wait_quiet(caller)
        if not self.turn or len(spans) > len(self.turn.spans):
            self.turn = _turn_timing(caller, clip, start, spans)

    async def _hear_answer(self, caller: Caller, after: float, speech_end: float) -> float | None:
        """Wait for the whole answer, and return the time at which it began."""
        began = await caller.answer_began(after, RESPONSE_TIMEOUT_S)
        if began is None or began < speech_end:  # An answer that talks over the caller is a miss.
            self.seconds["voice_to_voice"].append(None)
            return None
        await self._wait_quiet(caller)
        pause = measure.longest_pause(audible_times(caller.heard, began))
        self.seconds["longest_pause"].append(pause)
        return began

    async def _record_questions(self, rounds: int) -> list[Clip]:
        clips = []
        async with MeasuringCaller(self.url, self.addresses, self.key) as caller:
            await self._wait_for_greeting(caller)
            for question in script.QUESTIONS[:rounds]:
                if caller.is_locked:
                    clips.append(Clip.of(await caller.fetch_speech(question)))
                    continue
                _, began = await self._say(caller, question)
                await self._wait_quiet(caller)
                pcm = caller.audio(began - 0.1, audible_times(caller.heard, began)[-1] + 0.1)
                pcm = pcm[: MAX_CLIP_S * HEAR_RATE]  # A model may answer, and not just repeat.
                clips.append(Clip.of(soxr.resample(pcm, HEAR_RATE, SEND_RATE)))
        return clips

    async def _say(self, caller: Caller, text: str) -> tuple[float, float]:
        asked = caller.say(text)
        if (began := await caller.reply_began(asked, RESPONSE_TIMEOUT_S)) is None:
            raise caller.silence_error()
        return asked, began

    async def _wait_for_greeting(self, caller: Caller) -> None:
        await asyncio.sleep(QUIET_S)  # Give a greeting time to begin.
        await self._wait_quiet(caller)

    async def _wait_quiet(self, caller: Caller) -> None:
        if not await caller.wait_quiet(QUIET_S, REPLY_TIMEOUT_S):
            raise CallError(f"The server was still speaking after {REPLY_TIMEOUT_S:g} s.")


def _has_agent(caller: Caller) -> bool:
    sessions = [event.get("session") for event in caller.events_of("session.created")]
    return not any(isinstance(s, dict) and s.get("model") == "none" for s in sessions)


def _turn_timing(
    caller: Caller, clip: Clip, start: float, spans: dict[str, tuple[float, float]]
) -> TurnTiming:
    origin = spans["first_audio"][0]
    sent_at = start - origin - clip.first * FRAME_S
    sent = [(sent_at + index * FRAME_S, frame) for index, frame in enumerate(clip.frames)]
    spans = {name: (since - origin, until - origin) for name, (since, until) in spans.items()}
    over = max(sent[-1][0], *(until for _, until in spans.values())) + 1
    heard = [(p.at - origin, p.pcm) for p in caller.heard if 0 <= p.at - origin <= over]
    return TurnTiming(heard, sent, spans)
