"""Gathers the speech that the turn model is fitted on. README.md lists its sources."""

import functools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import soxr
from people_trials import is_held_out

from voxline.media.audio import HEAR_RATE, Samples
from voxline.media.files import read_audio
from voxline.probe.clips import read_clips
from voxline.tts import Phrase
from voxline.tts.engines.piper import PiperVoice

TEXTS = Path(__file__).parent / "texts"
VOICES = ["en_US-john-medium", "en_US-norman-medium", "en_US-ljspeech-medium"]
MAX_S = 120
SYNTHETIC_PAUSE_S = 0.5

Kind = Literal["turn", "noise", "backchannel", "interruption"]


@dataclass(frozen=True)
class Take:
    """One whole turn, or one sound that could be made over a reply."""

    name: str
    kind: Kind
    read: Callable[[], Samples]
    end_s: float = MAX_S
    """Any voice after this is no part of it."""
    half: str | None = None
    """Which of the benchmarks' two halves a recording is in."""

    @property
    def source(self) -> str:
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class WrittenTurn:
    agent_text: str
    parts: list[str]
    """The caller pauses between these."""


def written_turns(*names: str) -> list[WrittenTurn]:
    """Read the texts whose names begin so, such as with a language's code."""
    files = sorted(file for name in names for file in TEXTS.glob(f"{name}*.tsv"))
    rows = (line.split("\t") for file in files for line in file.read_text("utf-8").splitlines())
    return [WrittenTurn(asked, [part.strip() for part in said.split("|")]) for asked, said in rows]


def recorded(people: Path, folder: str) -> Iterator[Take]:
    for clip in read_clips(people / folder):
        labels, kind = clip.labels, "turn"
        if labels.interrupts is not None:
            quiet = "noise" if folder == "sounds" else "backchannel"
            kind = "interruption" if labels.interrupts else quiet
        read = partial(read_audio, clip.path, HEAR_RATE, MAX_S)
        half = "held-out" if is_held_out(labels.file) else "tuning"
        yield Take(labels.file, kind, read, (labels.end_ms or 1000 * MAX_S) / 1000, half)


def synthetic_turns(count: int) -> Iterator[Take]:
    turns = written_turns("en-chat", "en-service")
    for number, turn in enumerate(random.Random(0).sample(turns, count)):
        read = partial(_spoken, turn.parts, VOICES[number % len(VOICES)])
        yield Take(f"synthetic/{number}", "turn", read)


def synthetic_remarks() -> Iterator[Take]:
    for line in (TEXTS / "remarks.tsv").read_text("utf-8").splitlines():
        kind, remarks = line.split("\t")
        for remark in remarks.split(" | "):
            for voice in VOICES:
                read = partial(_spoken, [remark], voice)
                yield Take(f"remarks/{remark} {voice}", kind, read)


def _spoken(parts: list[str], voice_name: str) -> Samples:
    """Speak the parts as one text, so that none but the last sounds finished, and part them."""
    voice, words = _voice(voice_name), [part.split() for part in parts]
    windows = list(voice.synthesize(Phrase([word for part in words for word in part])))
    pcm = soxr.resample(np.concatenate([one.pcm for one in windows]), voice.rate, HEAR_RATE)
    starts_s = [start for one in windows for start, _ in one.word_times or ()]
    cuts = [round(starts_s[at] * HEAR_RATE) for at in np.cumsum([*map(len, words)])[:-1]]
    silence, pieces = np.zeros(round(SYNTHETIC_PAUSE_S * HEAR_RATE), np.float32), []
    for piece in np.split(pcm, cuts):
        fade = np.minimum(1, np.arange(len(piece), 0, -1) / (0.02 * HEAR_RATE))
        pieces += [silence, (piece * fade).astype(np.float32)]
    return np.concatenate(pieces)


_voice = functools.cache(PiperVoice)
