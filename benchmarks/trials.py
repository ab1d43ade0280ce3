"""Runs turn-taking trials. In each, a caller does one thing and records the server's reaction."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import phrases
from room import CallerInRoom

from voxline.probe import measure, script
from voxline.probe.caller import Caller
from voxline.probe.measure import Clip, audible_times
from voxline.probe.rounds import MAX_BARGE_IN_S

T = TypeVar("T")

TRIALS_PER_CALL = 8
TIMEOUT_S = 8.0

_random = random.Random(0)
_sentences = script.sentences(_random)


async def each(
    url: str, trial: Callable[[Caller, Clip], Awaitable[T]], clips: Sequence[Clip]
) -> list[T]:
    results = []
    for start in range(0, len(clips), TRIALS_PER_CALL):
        async with Caller(url) as caller:
            await asyncio.sleep(1)
            for clip in clips[start : start + TRIALS_PER_CALL]:
                caller.events.clear()
                results.append(await trial(caller, clip))
                await _stop_reply(caller)
    return results


async def _stop_reply(caller: Caller) -> None:
    caller.send({"type": "output_audio_buffer.clear"})
    await asyncio.sleep(0.1)
    await caller.wait_quiet(0.3, 30)


async def _talk_over(caller: Caller, clip: Clip, text: str = "") -> tuple[float, float]:
    asked = caller.say(text or next(_sentences))
    await caller.first_audible(asked, TIMEOUT_S)
    await asyncio.sleep(_random.uniform(0.4, 1.0))
    return await caller.speak(clip)


def _cancelled(caller: Caller) -> bool:
    return bool(caller.events_of("output_audio_buffer.cleared"))


@dataclass
class Answered:
    silence_s: float | None
    talked_over: bool
    cut_off: bool
    reported_s: float | None


async def ask(caller: Caller, clip: Clip) -> Answered:
    # The clip's silent tail is dropped, so a turn that has ended when this returns ended too soon.
    start, end = await caller.speak(Clip(clip.frames[: clip.last + 1], clip.first, clip.last))
    cut_off = bool(caller.events_of("input_audio_buffer.speech_stopped"))
    talked_over = any(at < end for at in audible_times(caller.heard, start))
    began = await caller.first_audible(end + talked_over * 0.5, TIMEOUT_S)
    await asyncio.sleep(0.05)
    metrics = caller.events_of("turn.metrics")
    return Answered(
        began - end if began and not talked_over else None,
        talked_over,
        cut_off,
        metrics[-1]["total_ms"] / 1000 if metrics else None,
    )


@dataclass
class Interrupted:
    barge_in_s: float | None
    cancelled: bool


async def interrupt(caller: Caller, clip: Clip) -> Interrupted:
    start, end = await _talk_over(caller, clip)
    stopped = await caller.until(
        lambda: measure.stopped_at(audible_times(caller.heard, start), start, time.monotonic()), 2
    )
    barge_in_s = stopped - start if stopped and stopped - start < MAX_BARGE_IN_S else None
    if barge_in_s is not None:  # Its answer must be over before the next trial.
        await caller.first_audible(max(end, start + barge_in_s + measure.STOPPED_S), 4)
    # Pipecat sends no such event, and never goes on once it has stopped.
    reports = bool(caller.events_of("response.created"))
    return Interrupted(barge_in_s, _cancelled(caller) if reports else barge_in_s is not None)


async def backchannel(caller: Caller, clip: Clip) -> tuple[bool, float | None]:
    """Returns whether the reply went on and, if it paused, how long after the sound it resumed."""
    _, end = await _talk_over(caller, clip)
    resumed = await caller.first_audible(end, 3)
    await asyncio.sleep(0.3)
    if not resumed or _cancelled(caller):
        return False, None
    return True, resumed - end if caller.events_of("speech.paused") else None


async def lone_word(caller: Caller, clip: Clip) -> bool:
    """Returns whether a single word started a turn that was answered."""
    _, end = await caller.speak(clip)
    return bool(await caller.first_audible(end, 3))


async def noise(url: str, clip: Clip, over_speech: bool) -> dict[str, int]:
    async with Caller(url) as caller:
        if over_speech:
            caller.say(phrases.STORY * 10)
        await caller.speak(clip)
        await asyncio.sleep(1)
        return _disturbances(caller)


async def echo(url: str, delay_ms: int, voices: Sequence[Clip]) -> dict[str, float]:
    """Measures a call's first reply, before the echo is learned, and then interrupted replies."""
    async with CallerInRoom(url, delay_ms) as caller:
        asked = caller.say(phrases.STORY)
        await caller.until(lambda: caller.events_of("response.done"), 60)
        await asyncio.sleep(2)
        result: dict[str, float] = {**_disturbances(caller)}
        audible = audible_times(caller.heard, asked)
        spoken_s = caller.events_of("speech.word")[-1]["end_ms"] / 1000
        result["longer"] = (audible[-1] - audible[0]) / spoken_s - 1
        result["voices"] = 0
        for voice in voices:
            caller.events.clear()
            await _talk_over(caller, voice)
            result["voices"] += await caller.until(lambda: _cancelled(caller), 1.5)
            await caller.until(lambda: len(caller.events_of("response.created")) > 1, 3)
            await _stop_reply(caller)
        return result


def _disturbances(caller: Caller) -> dict[str, int]:
    return {
        "pauses": len(caller.events_of("speech.paused")),
        "cancels": len(caller.events_of("output_audio_buffer.cleared")),
        "turns": len(caller.events_of("input_audio_buffer.speech_started")),
    }
