"""Holds the trials on recorded people that the probe lacks, and the plain timer to compare with."""

import asyncio
import itertools
import random
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from voxline.agent.turns.thresholds import VOICED
from voxline.media.audio import (
    FRAME_MS,
    FRAME_S,
    HEAR_FRAME,
    HEAR_RATE,
    SEND_RATE,
    SPEECH_RANGE_DB,
    Samples,
    level_db,
)
from voxline.media.vad import SileroModel, Vad
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.clips import LabelledClip
from voxline.probe.measure import Clip
from voxline.probe.outcomes import ClipOutcome

OFFER = (
    "I found a table for two. Shall I book it? "
    "It is by the window on the first floor and has a good view of the old harbour."
)
BELOW_DB = 20
LEAD_S = 1.5
ANSWER_WITHIN_MS = 2000
TIMER_SILENCES_MS = (200, 300, 400, 500, 600, 800, 1000, 1300, 1600, 2000)
_LONGEST_GAP_FRAMES = 5
_HELD_OUT_CALL = (
    "01cefd6f5c044a6f"  # It has a dictated number, which the other held-out calls lack.
)


def is_held_out(file: str) -> bool:
    """Returns whether a clip is kept out of tuning. A bank call's turns stay together."""
    if file.startswith("bank/"):
        call = file.split("-")[1]
        return call[0] != "0" or call == _HELD_OUT_CALL
    return zlib.crc32(file.encode()) % 2 == 1


async def answer_early(caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
    """Says "yes" while the agent talks on after a question. A wait means that it became a turn."""

    def has_asked() -> bool:
        words = [word["text"].strip() for word in caller.arrived("speech.word")]
        return "It" in words

    await caller.start_reply(OFFER)
    await caller.until(has_asked, 10)
    await asyncio.sleep(random.Random(outcome.file).uniform(0.3, 0.9) - clip.first * FRAME_S)
    start, end = await caller.speak(clip)
    # The server may cut its reply short, or finish it first.
    await caller.until(lambda: caller.arrived("response.done", start), 15)
    if await caller.until(lambda: caller.arrived("output_audio_buffer.started", start), 3):
        began = await caller.first_audible(time.monotonic() - FRAME_S, 1)
        if began and caller.transcript():
            outcome.voice_to_voice_ms = round(1000 * (began - end), 1)


class CallerWithBackground(ClipCaller):
    """Adds the frames of `background` to all that it sends."""

    background: Iterator[Samples] = iter(())

    def next_frame(self) -> Samples | None:
        own, other = super().next_frame(), next(self.background, None)
        if own is None or other is None:
            return other if own is None else own
        return own + other


@dataclass
class OtherVoices:
    """Plays an order while other people talk without a break, far below the caller's level."""

    others: Sequence[LabelledClip]

    async def __call__(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
        """Sets `cancelled` to False only if the answer was played to its end."""
        assert isinstance(caller, CallerWithBackground)
        level = _speech_db(clip.frames[clip.first : clip.last + 1]) - BELOW_DB
        frames = await asyncio.to_thread(self._background, outcome.file, level)
        caller.background = itertools.cycle(frames)
        await asyncio.sleep(LEAD_S - clip.first * FRAME_S)
        start, end = await caller.speak(clip)
        began = await caller.first_audible(start, 2 * ANSWER_WITHIN_MS / 1000)
        if began and began <= end:
            outcome.talked_over_at_ms = round(clip.first * FRAME_MS + 1000 * (began - start))
        elif began:
            outcome.voice_to_voice_ms = round(1000 * (began - end), 1)
            statuses = await caller.until(lambda: caller.reply_statuses(began), 15)
            outcome.cancelled = statuses[:1] != ["completed"]
        caller.background = iter(())  # This lets a turn that the voices held open be transcribed.
        await caller.until(lambda: not caller.owes_transcript(), 8)

    def _background(self, file: str, level: float) -> list[Samples]:
        """Returns about 20 s of other speech, all at `level`, with its pauses cut short."""
        others = [one for one in self.others if is_held_out(one.labels.file) == is_held_out(file)]
        frames: list[Samples] = []
        for other in random.Random(file).sample(others, len(others)):
            clip = other.read()
            speech = clip.frames[clip.first : clip.last + 1]
            gain = 10 ** ((level - _speech_db(speech)) / 20)
            least = max(map(level_db, speech)) - SPEECH_RANGE_DB
            for is_loud, run in itertools.groupby(speech, lambda f, db=least: level_db(f) > db):
                kept = itertools.islice(run, None if is_loud else _LONGEST_GAP_FRAMES)
                frames += [frame * gain for frame in kept]
            if len(frames) * FRAME_S > 20:
                break
        return frames


def _speech_db(frames: Sequence[Samples]) -> float:
    """Returns the RMS level of the frames that hold speech, so that pauses don't lower it."""
    least = max(map(level_db, frames)) - SPEECH_RANGE_DB
    return level_db(np.concatenate([frame for frame in frames if level_db(frame) > least]))


def plain_timers(clips: Sequence[LabelledClip]) -> dict[int, list[ClipOutcome]]:
    """Computes what a server would do that is audible after a fixed silence in Voxline's VAD.

    The silence includes any time for the answer, so no real timer can do better.
    """
    model = SileroModel()
    outcomes: dict[int, list[ClipOutcome]] = {silence: [] for silence in TIMER_SILENCES_MS}
    for labelled in clips:
        clip = labelled.read()
        start_ms, end_ms = clip.first * FRAME_MS, (clip.last + 1) * FRAME_MS
        voiced = [at for at in _voiced_ms(Vad(model), clip) if at > start_ms]
        for silence, some in outcomes.items():
            some.append(outcome := ClipOutcome(labelled.labels.file))
            gaps = itertools.pairwise([*voiced, np.inf])
            fired = next((at + silence for at, then in gaps if then - at > silence), None)
            if fired is not None and fired <= end_ms:
                outcome.talked_over_at_ms = fired
            elif fired is not None:
                outcome.voice_to_voice_ms = fired - end_ms
    return outcomes


def _voiced_ms(vad: Vad, clip: Clip) -> Iterator[int]:
    """Yields the time at which each voiced frame ends."""
    pcm = soxr.resample(np.concatenate(clip.frames), SEND_RATE, HEAR_RATE)
    pcm = np.pad(pcm, (0, -len(pcm) % HEAR_FRAME + 10 * HEAR_FRAME))
    for count, frame in enumerate(pcm.reshape(-1, HEAR_FRAME), 1):
        vad.begin(frame)
        if vad.finish() >= VOICED:
            yield count * FRAME_MS
