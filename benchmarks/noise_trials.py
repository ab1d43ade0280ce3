"""Holds the trials in which a caller competes with noise and other voices, or is hard to hear."""

import asyncio
import itertools
import random
import re
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import acoustics
import numpy as np
from markdown import share_cell
from people_trials import is_held_out, mixed

from voxline.media.audio import FRAME_S, SEND_FRAME, SEND_RATE, Samples
from voxline.media.files import read_audio
from voxline.probe.caller import REPLY_TIMEOUT_S
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.clips import LabelledClip
from voxline.probe.measure import Clip
from voxline.probe.outcomes import ClipOutcome
from voxline.probe.trials import TRANSCRIPT_WAIT_S, time_answer

LEAD_S = 1.5
ANSWER_WITHIN_MS = 2000
BACKGROUND_S = 20
SILENCE_S, TELEVISION_S = 1.0, 8.0
WHISPER_BELOW_DB = 15
_LONGEST_GAP_FRAMES = 5
_ORDER_WORDS = {"i", "a", "like", "want", "can", "me", "and", "with", "of"}

Background = Callable[[str], tuple[Samples, str]]
"""Gives the sound that goes with a clip's file, and the words in it."""


class CallerWithBackground(ClipCaller):
    """Adds the frames of `background` to all that it sends."""

    background: Iterator[Samples] = iter(())

    def next_frame(self) -> Samples | None:
        return mixed(super().next_frame(), next(self.background, None))


def noise(path: Path) -> Background:
    """Returns the recording, begun at another place for each clip."""
    pcm = read_audio(path, SEND_RATE, 600)
    return lambda file: (np.roll(pcm, random.Random(file).randrange(len(pcm))), "")


def talk(others: Sequence[LabelledClip]) -> Background:
    """Returns other people of the clip's half, talking by turns with their pauses cut short."""

    def background(file: str) -> tuple[Samples, str]:
        some = [one for one in others if is_held_out(one.labels.file) == is_held_out(file)]
        parts, texts = list[Samples](), list[str]()
        for other in random.Random(file).sample(some, len(some)):
            speech = acoustics.at_level(_speech(other.read()), 0, SEND_RATE)
            parts.append(acoustics.without_pauses(speech, _LONGEST_GAP_FRAMES, SEND_RATE))
            texts.append(other.labels.text or "")
            if sum(map(len, parts)) > BACKGROUND_S * SEND_RATE:
                break
        return np.concatenate(parts), " ".join(texts)

    return background


@dataclass
class Tally:
    """Counts the clips of which something was true, as rows for the table."""

    _files: dict[str, set[str]] = field(default_factory=dict)

    def note(self, name: str, outcome: ClipOutcome, is_true: bool) -> None:
        self._files.setdefault(name, set()).update([outcome.file] * is_true)

    def rows(self, *names: str) -> dict[str, Callable[[Sequence[ClipOutcome]], str]]:
        return {
            name: lambda some, name=name: share_cell(
                [one.file in self._files.get(name, ()) for one in some]
            )
            for name in names
        }


SERVED = "answered within 2 s and to the end"
JOINED = "with three of the background's words in a row"
ANSWERED, TRANSCRIBED = "the television was answered", "the television was transcribed"


@dataclass
class OverBackground:
    """Plays a turn over a background that begins before it, and goes on under the answer."""

    background: Background
    below_db: float
    tally: Tally = field(default_factory=Tally)

    async def __call__(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
        text = await self.start(caller, clip, outcome)
        await asyncio.sleep(LEAD_S - clip.first * FRAME_S)
        self.tally.note(SERVED, outcome, await _is_served(caller, clip, outcome))
        await self.stop(caller)
        self.tally.note(JOINED, outcome, bool(_triples(text) & _triples(caller.transcript() or "")))

    async def start(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> str:
        assert isinstance(caller, CallerWithBackground)
        pcm, text = await asyncio.to_thread(self.background, outcome.file)
        level = acoustics.speech_db(_speech(clip), SEND_RATE) - self.below_db
        caller.background = itertools.cycle(_frames(acoustics.at_level(pcm, level, SEND_RATE)))
        return text

    async def stop(self, caller: ClipCaller) -> None:
        assert isinstance(caller, CallerWithBackground)
        caller.background = iter(())  # This lets a turn that it held open be transcribed.
        await caller.until(lambda: not caller.owes_transcript(), TRANSCRIPT_WAIT_S)


class BeforeTelevision(OverBackground):
    """Plays a turn in a quiet room. The background starts in the silence after the answer."""

    async def __call__(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
        await _is_served(caller, clip, outcome)
        await caller.wait_reply_end()
        await asyncio.sleep(SILENCE_S)
        heard, began = caller.transcript(), time.monotonic()
        await self.start(caller, clip, outcome)
        await asyncio.sleep(TELEVISION_S)
        await self.stop(caller)
        answers = await caller.until(lambda: caller.arrived("response.created", began), 1)
        self.tally.note(ANSWERED, outcome, bool(answers))
        self.tally.note(TRANSCRIBED, outcome, (caller.transcript() or "") != (heard or ""))


@dataclass
class Altered:
    """Plays a turn in a quiet room, after a change to its sound."""

    change: Callable[[Clip, acoustics.Chance], Clip]
    tally: Tally = field(default_factory=Tally)

    async def __call__(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
        chance = np.random.default_rng(zlib.crc32(outcome.file.encode()))
        clip = await asyncio.to_thread(self.change, clip, chance)
        self.tally.note(SERVED, outcome, await _is_served(caller, clip, outcome))
        await caller.until(lambda: not caller.owes_transcript(), TRANSCRIPT_WAIT_S)


def dropped(clip: Clip, _: acoustics.Chance, db: float) -> Clip:
    """Returns the clip with its second half turned down."""
    middle = (clip.first + clip.last) // 2
    soft = [frame * acoustics.gain(-db) for frame in clip.frames[middle:]]
    return replace(clip, frames=clip.frames[:middle] + soft)


def whispered(clip: Clip, chance: acoustics.Chance) -> Clip:
    level = acoustics.speech_db(_speech(clip), SEND_RATE) - WHISPER_BELOW_DB
    pcm = acoustics.whispered(np.concatenate(clip.frames), chance, SEND_RATE)
    return replace(clip, frames=_frames(acoustics.at_level(pcm, level, SEND_RATE)))


async def _is_served(caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> bool:
    began = await time_answer(caller, clip, outcome)
    if not (began and (wait_ms := outcome.voice_to_voice_ms) and wait_ms <= ANSWER_WITHIN_MS):
        return False
    statuses = await caller.until(lambda: caller.reply_statuses(began), REPLY_TIMEOUT_S)
    return statuses[:1] == ["completed"]


def _speech(clip: Clip) -> Samples:
    return np.concatenate(clip.frames[clip.first : clip.last + 1])


def _frames(pcm: Samples) -> list[Samples]:
    return list(pcm[: len(pcm) - len(pcm) % SEND_FRAME].reshape(-1, SEND_FRAME))


def _triples(text: str) -> set[tuple[str, ...]]:
    """Returns each three words in a row, but for those that an order might have too."""
    words = re.findall(r"[\w']+", text.lower())
    triples = zip(words, words[1:], words[2:], strict=False)
    return {triple for triple in triples if len(_ORDER_WORDS.intersection(triple)) < 2}
