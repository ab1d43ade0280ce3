"""Holds many calls at once, and measures them.

A muted caller is spoken to a third of the time. A talking caller plays a clip, hears the whole
answer, waits 1 to 2 s, and starts again.
"""

import asyncio
import gc
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..media.audio import FRAME_S
from . import script
from .base_caller import CallError
from .caller import QUIET_S, RefusedError
from .capacity import LAG_S, Level, next_calls
from .light_caller import LightCaller
from .measure import Clip

SENTENCE_S = 5.0  # A sentence takes about this long. Calls start over three times this span.
REST_S = 1.0  # This lets a server close one level's calls, and set up the next one's.
DIALLING_AT_ONCE = 4
BETWEEN_TURNS_S = (1.0, 2.0)
SECOND_ANSWER_S = 2.0  # The rest of a clip that was talked over may get an answer of its own.
MAX_LOAD_CLIPS = 300  # Their audio is held in memory.


@dataclass
class Load:
    """Measures a server under concurrent calls, at one level or in a search for its capacity."""

    url: str
    seconds: float
    """Each level is measured for this long."""
    addresses: Sequence[str] = ()
    key: str = field(default="", repr=False)
    on_level: Callable[[Level], None] = lambda level: None
    clips: Sequence[Clip] = ()
    """The callers say these. Without any, they are muted."""

    def __post_init__(self) -> None:
        self._random = random.Random()
        self._sentences = script.sentences_for_load(self._random)
        self._is_reachable = self.was_locked = False

    async def ramp(self, most: int) -> list[Level]:
        """Search for the capacity, and return the levels in the order in which they ran."""
        levels: list[Level] = []
        while calls := next_calls(levels, most):
            await asyncio.sleep(REST_S if levels else 0)
            levels.append(await self.hold(calls))
        return levels

    async def hold(self, calls: int) -> Level:
        """Measure one level. Raises CallError if the first call fails, which load can't cause."""
        level, callers = Level(calls, talking=bool(self.clips)), list[LightCaller]()
        try:
            await self._dial(level, callers)
            for done in range(1, calls, DIALLING_AT_ONCE):
                more = min(DIALLING_AT_ONCE, calls - done)
                async with asyncio.TaskGroup() as group:
                    for _ in range(more):
                        group.create_task(self._dial(level, callers))
                if level.failed and (untried := calls - done - more):  # Each could take 20 s.
                    level.failed += untried
                    level.errors["The call was not tried, because others had failed."] += untried
                    break
            if callers:
                await asyncio.sleep(REST_S)
                self.was_locked = callers[0].is_locked and not self.clips
                gc.freeze()  # A full garbage collection would stall every call at once.
                await self._measure(level, callers)
        finally:
            gc.unfreeze()
            await asyncio.gather(*(caller.__aexit__() for caller in callers))
        self.on_level(level)
        return level

    async def _dial(self, level: Level, callers: list[LightCaller]) -> None:
        try:
            callers.append(await LightCaller(self.url, self.addresses, self.key).__aenter__())
        except RefusedError as error:
            level.refused += 1
            level.errors[str(error)] += 1
        except CallError as error:
            if not self._is_reachable:
                raise
            level.failed += 1
            level.errors[str(error)] += 1
        self._is_reachable = True

    async def _measure(self, level: Level, callers: list[LightCaller]) -> None:
        self._window = math.inf, math.inf  # Only requests made between these times are measured.
        asking: set[LightCaller] = set()
        async with asyncio.TaskGroup() as group:
            act = self._talk if self.clips else self._listen
            talks = [group.create_task(act(level, caller, asking)) for caller in callers]
            await asyncio.sleep(SENTENCE_S)  # Wait for the load to reach a steady state.
            self._window = (began := time.monotonic()), math.inf
            for caller in callers:
                caller.frames.restart()
                caller.audible_packets = 0

            def is_over() -> bool:
                # A short level with few calls goes on until it has something to be judged by.
                has_sample = level.first_audio or level.turns
                is_due = has_sample and time.monotonic() > began + self.seconds
                return bool(is_due) or all(talk.done() for talk in talks)

            await _watch_probe(level, is_over)
            self._window = began, time.monotonic()
            for caller, talk in zip(callers, talks, strict=True):
                if not talk.done():  # A finished task has already been counted as a failed call.
                    late, frames = caller.frames.count(time.monotonic())
                    level.late_frames += late
                    level.frames += frames
                    level.audible_frames += caller.audible_packets
                level.errors.update(caller.errors())
            # The slowest answers are the likeliest to be outstanding: wait for them, under load.
            waiting = set(asking)
            while waiting := waiting & asking:
                await asyncio.sleep(0.1)
            for caller, talk in zip(callers, talks, strict=True):
                if talk.cancel() and caller.has_ended():  # It ended unnoticed, between sentences.
                    level.failed += 1
                    level.errors["The server ended the call."] += 1

    async def _listen(self, level: Level, caller: LightCaller, asking: set[LightCaller]) -> None:
        due = time.monotonic() + self._random.uniform(0, 3 * SENTENCE_S)
        try:
            while True:
                await asyncio.sleep(due - time.monotonic())
                await caller.wait_reply_end()  # Let a greeting or a stalled sentence finish.
                asked = time.monotonic()
                is_measured = self._window[0] <= asked < self._window[1]
                asking.add(caller)
                try:
                    first_audio = await caller.first_audio(next(self._sentences))
                finally:
                    asking.discard(caller)
                if is_measured:
                    level.first_audio.append(first_audio)
                spoken_s, pause = await caller.wait_reply_end()
                if is_measured:
                    level.longest_pause.append(pause)
                # Delays and pauses don't postpone the next request, so a slow server gets as many.
                due = asked + (spoken_s - pause) * self._random.uniform(2, 4)
        except CallError as error:
            level.failed += 1
            level.errors[str(error)] += 1

    async def _talk(self, level: Level, caller: LightCaller, asking: set[LightCaller]) -> None:
        try:
            await asyncio.sleep(self._random.uniform(0, 2 * SENTENCE_S))  # A turn takes this long.
            await caller.wait_reply_end()  # Let a greeting finish.
            while True:
                is_measured = self._window[0] <= time.monotonic() < self._window[1]
                asking.add(caller)
                try:
                    wait_s = await caller.voice_to_voice(self._random.choice(self.clips))
                finally:
                    asking.discard(caller)
                is_answered = wait_s is not None and wait_s > 0
                if is_measured:
                    _count_turn(level, wait_s)
                if not is_answered:
                    await asyncio.sleep(SECOND_ANSWER_S)
                _, pause = await caller.wait_reply_end()
                if is_measured and is_answered:
                    level.longest_pause.append(pause)
                # Telling that the answer was over has already taken QUIET_S.
                await asyncio.sleep(self._random.uniform(*BETWEEN_TURNS_S) - QUIET_S)
        except CallError as error:
            level.failed += 1
            level.errors[str(error)] += 1


def _count_turn(level: Level, wait_s: float | None) -> None:
    if wait_s is None:
        level.unanswered += 1
    elif wait_s > 0:
        level.voice_to_voice.append(wait_s)
    else:
        level.talked_over += 1


async def _watch_probe(level: Level, is_over: Callable[[], bool]) -> None:
    """Tick once a frame, and record this process's own lag and CPU use in `level`."""
    began, cpu_s = time.monotonic(), time.process_time()
    ticks = late = 0
    while not ticks or not is_over():
        ticks += 1
        await asyncio.sleep(max(0, began + ticks * FRAME_S - time.monotonic()))
        lag_s = time.monotonic() - (began + ticks * FRAME_S)
        # Each tick that fell due meanwhile was late too, by a frame less than the one before.
        late += max(0, math.ceil((lag_s - LAG_S) / FRAME_S))
        ticks += max(0, int(lag_s / FRAME_S))
        level.probe_lag_s = max(level.probe_lag_s, lag_s)
    level.probe_late_share = late / ticks
    level.probe_cpu = (time.process_time() - cpu_s) / (time.monotonic() - began)
