"""Reads a folder of labelled recordings, which its `clips.jsonl` lists one on each line."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from ..media.audio import AUDIBLE_DB, FRAME_MS, SEND_FRAME, SEND_RATE, SPEECH_RANGE_DB, level_db
from ..media.files import AudioFileError, read_audio
from .measure import Clip

LIST_NAME = "clips.jsonl"
MAX_LIST_BYTES = 10_000_000
MAX_RECORDING_S = 60
_OVER_NOISE_DB = 10

_Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
_Time = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ClipListError(Exception):
    """The folder's list can't be used. The message names the line at fault."""


class ClipLabels(BaseModel):
    """Holds one line of the list. Other fields are kept, and have no effect."""

    model_config = ConfigDict(strict=True, extra="allow", frozen=True)

    file: Annotated[str, StringConstraints(min_length=1, max_length=1000)]
    start_ms: _Time | None = None
    end_ms: _Time | None = None
    text: _Text | None = None
    phrases: list[_Text] | None = None
    after: _Text | None = None
    interrupts: bool | None = None
    spoken: bool | None = None

    @property
    def is_turn(self) -> bool:
        return self.interrupts is None

    @property
    def is_spoken(self) -> bool | None:
        """Whether this is speech and not a noise, or None if the labels don't say."""
        if self.spoken is None and self.text is not None:
            return bool(self.text)
        return self.spoken


@dataclass(frozen=True)
class LabelledClip:
    """Names a recording. Its audio is read when it is played, so that any number fit in memory."""

    path: Path
    labels: ClipLabels

    def read(self) -> Clip:
        """Return the whole recording, with its speech marked. Raises AudioFileError."""
        pcm = read_audio(self.path, SEND_RATE, MAX_RECORDING_S)
        if not len(pcm) or not np.isfinite(pcm).all():
            raise AudioFileError(f"{self.path} holds no usable audio.")
        frames = list(np.pad(pcm, (0, -len(pcm) % SEND_FRAME)).reshape(-1, SEND_FRAME))
        levels = np.array([level_db(frame) for frame in frames])
        if levels.max() <= AUDIBLE_DB - 15:
            raise AudioFileError(f"{self.path} is silent.")
        first, last = loud_span(levels)
        if self.labels.start_ms is not None:
            first = int(self.labels.start_ms // FRAME_MS)
        if self.labels.end_ms is not None:
            last = math.ceil(self.labels.end_ms / FRAME_MS) - 1
        if max(first, last) >= len(frames):
            length = f"{1000 * len(pcm) / SEND_RATE:.0f} ms"
            raise AudioFileError(f"start_ms or end_ms is past the end of {self.path}, at {length}.")
        if last < first:
            raise AudioFileError(f"The speech in {self.path} must start before it ends.")
        return Clip(frames, first, last)


def read_clips(folder: Path) -> list[LabelledClip]:
    """Return and check the clips under `folder`, whose list may be in a folder above it.

    Raises ClipListError.
    """
    folder = folder.resolve()
    root = next((one for one in (folder, *folder.parents) if (one / LIST_NAME).is_file()), None)
    if root is None:
        raise ClipListError(f"There is no {LIST_NAME} in {folder}, or in a folder above it.")
    listed = [(where, _parse(root, line, where)) for where, line in _lines(root / LIST_NAME)]
    chosen = [(where, clip) for where, clip in listed if clip.path.is_relative_to(folder)]
    if not chosen:
        raise ClipListError(f"{root / LIST_NAME} lists no clip in {folder}.")
    for where, clip in chosen:
        try:
            if not clip.path.is_file():  # Opening a pipe would wait for ever.
                raise AudioFileError(f"There is no file {clip.path}.")
            clip.read()
        except (AudioFileError, OSError) as error:
            raise ClipListError(f"{where}: {error}") from None
    return [clip for _, clip in chosen]


def lacking_labels(figure: str, clips: Sequence[LabelledClip]) -> str | None:
    """Return the kind of clip that a figure is measured on, if there is none of that kind."""
    turns = [clip.labels for clip in clips if clip.labels.is_turn]
    others = [clip.labels for clip in clips if clip.labels.interrupts is False]
    kind = "a clip with `interrupts` false"
    needed, is_there = {
        "word_errors": ("a turn with `text`", any(one.text for one in turns)),
        "phrases_heard": ("a turn with `phrases`", any(one.phrases for one in turns)),
        "cancelled": ("a clip with `interrupts` true", any(c.labels.interrupts for c in clips)),
        "went_on": (kind, others),
        "hole_ms": (kind, others),
        "spoken_hole_ms": (f"{kind} that is `spoken`", any(one.is_spoken for one in others)),
        "noise_hole_ms": (f"{kind} and `spoken` false", False in [one.is_spoken for one in others]),
    }.get(figure, ("a turn, which is a clip with no `interrupts`", turns))
    return None if is_there else needed


def _lines(path: Path) -> list[tuple[str, str]]:
    """Return each line that is not blank, after its place for an error message."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_LIST_BYTES + 1)
    except OSError as error:
        raise ClipListError(f"Could not read {path}: {error.strerror}.") from None
    if len(data) > MAX_LIST_BYTES:
        raise ClipListError(f"{path} is larger than {MAX_LIST_BYTES // 1_000_000} MB.")
    try:
        lines = enumerate(data.decode(json.detect_encoding(data)).split("\n"), 1)
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise ClipListError(f"{path}, line {number}: Invalid JSON: save it as UTF-8.") from None
    return [(f"{path}, line {number}", line) for number, line in lines if line.strip()]


def _parse(root: Path, line: str, where: str) -> LabelledClip:
    try:
        labels = ClipLabels.model_validate_json(line)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].replace("line 1 column", "column")
        raise ClipListError(
            ": ".join([where, *map(str, fault["loc"][:1]), f"{message}."])
        ) from None
    try:
        path = (root / labels.file).resolve()
    except (OSError, RuntimeError, ValueError):
        raise ClipListError(f"{where}: {labels.file!r} is not a usable path.") from None
    if not path.is_relative_to(root):
        raise ClipListError(f"{where}: {labels.file!r} is outside {root}.")
    return LabelledClip(path, labels)


def loud_span(levels: np.ndarray) -> tuple[int, int]:
    """Return the first and last frames that are near the loudest, and clear of the room's noise."""
    loudest, noise = levels.max(), np.percentile(levels, 10)
    least = max(loudest - SPEECH_RANGE_DB, min(noise + _OVER_NOISE_DB, loudest - _OVER_NOISE_DB))
    loud = np.flatnonzero(levels > least)
    return int(loud[0]), int(loud[-1])
