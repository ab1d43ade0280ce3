"""Reads a call that `voxline serve --record` saved: the caller's audio, and what was said."""

import json
import struct
import wave
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
import soxr
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..media.audio import HEAR_RATE, SEND_FRAME, SEND_RATE, Samples

VERSION = 1
MAX_JSON_BYTES = 100_000_000
_BYTES_PER_SAMPLE = 4  # There are two channels of 16 bits.

_Time = Annotated[float, Field(ge=0, lt=1e12)]


class ReplaySourceError(Exception):
    """A recording can't be replayed. The message names the file at fault."""


@dataclass
class Exchange:
    """Holds a caller's turn and the replies that followed it. Times are on the WAV's clock."""

    start_ms: int = 0
    end_ms: int = 0
    heard: str | None = None
    typed: bool = False
    answered: str | None = None
    interrupted: bool = False
    voice_to_voice_ms: float | None = None

    def add_reply(self, text: str, interrupted: bool) -> None:
        self.answered = f"{self.answered or ''} {text}".strip()
        self.interrupted |= interrupted


class _Entry(BaseModel):
    """Holds a turn or a reply of the transcript. Other fields are ignored."""

    model_config = ConfigDict(strict=True)

    type: str
    start_ms: _Time
    end_ms: _Time | None = None
    text: str | None = None
    typed: bool = False
    interrupted: bool = False


@dataclass(frozen=True)
class ReplaySource:
    """Names a recording. Its audio is read as it is played, so that any length fits in memory."""

    path: Path
    duration_ms: int
    turns: list[Exchange] | None
    """This is None if the recording has no JSON file."""

    @classmethod
    def read(cls, path: Path) -> "ReplaySource":
        """Check the recording that has `path` as one of its files. Raises ReplaySourceError."""
        is_json = path.suffix.lower() == ".json"
        try:
            _require_file(path)
            wav_path, json_path = path.with_suffix(".wav"), path.with_suffix(".json")
            wav_path, json_path = (wav_path, path) if is_json else (path, json_path)
            _require_file(wav_path)
            with wav_path.open("rb") as file:
                promised = _open_wav(file, wav_path).getnframes()
                present = (wav_path.stat().st_size - file.tell()) // _BYTES_PER_SAMPLE
            if not (duration_ms := 1000 * min(promised, present) // HEAR_RATE):
                raise ReplaySourceError(f"{wav_path} holds no audio.")
            turns = _exchanges(_read_entries(json_path)) if json_path.is_file() else None
        except OSError as error:
            raise _unreadable(path, error) from None
        return cls(wav_path, duration_ms, turns)

    def blocks(self) -> Iterator[list[Samples]]:
        """Yield the left channel as frames at SEND_RATE, about a second at a time."""
        resampler, pcm, is_last = soxr.ResampleStream(HEAR_RATE, SEND_RATE, 1), np.zeros(0), False
        try:
            with self.path.open("rb") as file, _open_wav(file, self.path) as wav:
                while not is_last:
                    data = wav.readframes(HEAR_RATE)
                    count = len(data) // _BYTES_PER_SAMPLE  # A file may be cut inside a sample.
                    left = np.frombuffer(data, np.int16, 2 * count)[::2] / np.float32(32768)
                    is_last = count < HEAR_RATE
                    pcm = np.append(pcm, resampler.resample_chunk(left, last=is_last))
                    if is_last:
                        pcm = np.pad(pcm, (0, -len(pcm) % SEND_FRAME))
                    whole, pcm = np.split(pcm, [len(pcm) - len(pcm) % SEND_FRAME])
                    yield list(whole.astype(np.float32).reshape(-1, SEND_FRAME))
        except OSError as error:
            raise _unreadable(self.path, error) from None


def _require_file(path: Path) -> None:
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise ReplaySourceError(f"There is no file {path}.")
    if not path.stat().st_size:
        raise ReplaySourceError(f"{path} is empty.")


def _unreadable(path: Path, error: OSError) -> ReplaySourceError:
    return ReplaySourceError(f"Could not read {error.filename or path}: {error.strerror}.")


def _open_wav(file: BinaryIO, path: Path) -> wave.Wave_read:
    try:
        wav = wave.Wave_read(file)
    except (wave.Error, EOFError, RuntimeError, struct.error):
        raise ReplaySourceError(f"{path} is not a PCM WAV file, or ends in its header.") from None
    channels, bits, rate = wav.getnchannels(), 8 * wav.getsampwidth(), wav.getframerate()
    if (channels, bits, rate) != (2, 16, HEAR_RATE):
        layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
        raise ReplaySourceError(
            f"{path} is {layout}, {bits}-bit, {rate} Hz. A recording of `voxline serve --record` "
            f"is stereo, 16-bit, {HEAR_RATE} Hz. For other audio, use --wav or --clips."
        )
    return wav


def _read_entries(path: Path) -> list[_Entry]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ReplaySourceError(f"{path} is larger than {MAX_JSON_BYTES // 1_000_000} MB.")
    try:
        saved = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        advice = "Move it away to replay the audio alone."
        raise ReplaySourceError(f"{path} is not valid JSON: {error}. {advice}") from None
    match saved:
        case {"version": int(version)} if version > VERSION:
            raise ReplaySourceError(
                f"{path} has version {version}, and this Voxline reads {VERSION}. Upgrade Voxline."
            )
        case {"version": int(), "transcript": list(transcript)}:
            return [
                _parse(entry, f"{path}, entry {number}")
                for number, entry in enumerate(transcript, 1)
                if isinstance(entry, dict) and entry.get("type") in ("turn", "reply")
            ]
    raise ReplaySourceError(f"{path} lacks a recording's `version` or `transcript`.")


def _parse(entry: dict[str, Any], where: str) -> _Entry:
    try:
        return _Entry.model_validate(entry)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ReplaySourceError(f"{where}: {fault['loc'][0]}: {fault['msg']}.") from None


def _exchanges(entries: list[_Entry]) -> list[Exchange]:
    """Give each reply to the turn before it. A greeting follows no turn, and is left out."""
    turns: list[Exchange] = []
    for entry in sorted(entries, key=lambda entry: (entry.start_ms, entry.type == "reply")):
        start_ms = round(entry.start_ms)
        if entry.type == "turn":
            turns.append(
                Exchange(start_ms, round(entry.end_ms or start_ms), entry.text, entry.typed)
            )
        elif turns:
            turn = turns[-1]
            if entry.text and not turn.answered and start_ms >= turn.end_ms:
                turn.voice_to_voice_ms = start_ms - turn.end_ms
            turn.add_reply(entry.text or "", entry.interrupted)
    return turns
