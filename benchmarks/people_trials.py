"""Holds the trials on recorded people that the probe lacks, and the callers that they need."""

import asyncio
import hashlib
import itertools
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from markdown import share_cell

from voxline.media.audio import FRAME_S, SPEECH_RANGE_DB, Samples, level_db
from voxline.probe.caller import REPLY_TIMEOUT_S
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.clips import LabelledClip
from voxline.probe.measure import Clip
from voxline.probe.outcomes import ClipOutcome
from voxline.probe.trials import TRANSCRIPT_WAIT_S, time_answer

OFFER = (
    "I found a table for two. Shall I book it? "
    "It is by the window on the first floor and has a good view of the old harbour."
)
LEAD_S = 1.5
ANSWER_WITHIN_MS = 2000
_LONGEST_GAP_FRAMES = 5
# This call has a dictated number, which the other held-out calls lack.
_HELD_OUT_CALL = "01cefd6f5c044a6f"


def is_held_out(file: str) -> bool:
    """Returns whether a clip is kept out of tuning. A speaker's clips stay together."""
    if file.startswith("bank/"):
        call = file.split("-")[1]
        return call[0] != "0" or call == _HELD_OUT_CALL
    if file.startswith("unfinished/"):
        return "held-out" in file
    return hashlib.sha256(speaker_of(file).encode()).digest()[0] % 2 == 1


def speaker_of(file: str) -> str:
    """Returns who speaks in a clip, or its call, as far as its name tells."""
    folder, _, name = file.removesuffix(".flac").partition("/")
    if folder in ("bank", "words"):
        return f"{folder}/{name.split('-')[1]}"
    return f"{folder}/{name[:5]}" if folder == "accents" else file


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
        return mixed(super().next_frame(), next(self.background, None))


def mixed(own: Samples | None, other: Samples | None) -> Samples | None:
    if own is None or other is None:
        return other if own is None else own
    return own + other


@dataclass
class OtherVoices:
    """Plays a turn while other people talk without a break, below the caller's level."""

    others: Sequence[LabelledClip]
    below_db: float
    _served: set[str] = field(default_factory=set)

    async def __call__(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
        assert isinstance(caller, CallerWithBackground)
        level = _speech_db(clip.frames[clip.first : clip.last + 1]) - self.below_db
        frames = await asyncio.to_thread(self._background, outcome.file, level)
        caller.background = itertools.cycle(frames)
        await asyncio.sleep(LEAD_S - clip.first * FRAME_S)
        began = await time_answer(caller, clip, outcome)
        if began and (wait_ms := outcome.voice_to_voice_ms) and wait_ms <= ANSWER_WITHIN_MS:
            statuses = await caller.until(lambda: caller.reply_statuses(began), REPLY_TIMEOUT_S)
            if statuses[:1] == ["completed"]:
                self._served.add(outcome.file)
        caller.background = iter(())  # This lets a turn that the voices held open be transcribed.
        await caller.until(lambda: not caller.owes_transcript(), TRANSCRIPT_WAIT_S)

    def served(self, outcomes: Sequence[ClipOutcome]) -> str:
        """Formats the share of these turns whose answer came in time, and was played to its end."""
        return share_cell([one.file in self._served for one in outcomes])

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
