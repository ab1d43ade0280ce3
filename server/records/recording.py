"""One call's recording: a stereo WAV file, and its transcript as JSON."""

import json
import logging
import os
import struct
import time
import wave
from collections import deque
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soxr

from ...agent.call.handle import CallHandle
from ...media.audio import (
    AUDIBLE_DB,
    FRAME_MS,
    FRAME_S,
    HEAR_FRAME,
    HEAR_RATE,
    SEND_FRAME,
    SEND_RATE,
    Samples,
    level_db,
    to_pcm16,
)

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_WAITING_FRAMES = 120_000 // FRAME_MS  # For a disk that stalls, or audio that comes early.
# A channel stays within this many frames of the clock. Silence is added or left out to keep it so.
SLACK_FRAMES, LONGEST_LAG_FRAMES = 3, 25


class _Channel:
    """Lays one side's frames out on the call's clock, whatever bursts and gaps they came in."""

    def __init__(self, frame_size: int) -> None:
        self.arrived = deque[tuple[float, Samples | None]](maxlen=MAX_WAITING_FRAMES)
        self._silence = np.zeros(frame_size, np.float32)
        self._placed: list[Samples] = []
        self._start = 0  # The number of the first frame in `_placed`.

    @property
    def end(self) -> int:
        return self._start + len(self._placed)

    def place(self, began_at: float) -> None:
        for _ in range(len(self.arrived)):
            arrived_at, frame = self.arrived.popleft()
            ahead = self.end - int((arrived_at - began_at) / FRAME_S)
            is_off = abs(ahead) > SLACK_FRAMES
            is_quiet = is_off and (frame is None or level_db(frame) < AUDIBLE_DB)
            if ahead > MAX_WAITING_FRAMES or (ahead > 0 and is_quiet):
                continue
            # Late speech is kept in one piece, since the frames behind it come in a burst.
            if is_quiet or ahead < -LONGEST_LAG_FRAMES or not self.end:
                self._placed += [self._silence] * -ahead
            self._placed.append(self._silence if frame is None else frame)

    def take(self, until: int) -> Samples:
        count, self._start = until - self._start, until
        taken, self._placed = self._placed[:count], self._placed[count:]
        return np.concatenate(taken + [self._silence] * (count - len(taken)))


class Recording:
    """The event loop calls `heard`, `said` and `end`, and the recorder's thread calls `write`."""

    def __init__(self, call: CallHandle, folder: Path) -> None:
        self._call, self._began_at = call, call.record.began_at
        self._started = datetime.now(UTC) - timedelta(seconds=time.monotonic() - self._began_at)
        self._path = folder / f"{self._started:%Y%m%dT%H%M%SZ}-{call.id[:28]}.wav"
        self._caller, self._agent = _Channel(HEAR_FRAME), _Channel(SEND_FRAME)
        self._resampler = soxr.ResampleStream(SEND_RATE, HEAR_RATE, 1, quality="MQ")
        self._left: Samples = np.zeros(0, np.float32)  # This waits for the resampler's delay.
        self._files, self._wav = ExitStack(), None
        self._frames, self._saved_revision = 0, -1
        self._has_failed = self._has_ended = False

    def heard(self, frame: Samples) -> None:
        self._caller.arrived.append((time.monotonic() - FRAME_S, frame))

    def said(self, frame: Samples | None) -> None:
        self._agent.arrived.append((time.monotonic(), frame))

    def end(self) -> None:
        self._has_ended = True

    def write(self) -> bool:
        """Write what has come, and return whether more may. No failure goes further than this."""
        has_ended = self._has_ended
        for write in (self._write_audio, self._write_transcript):
            try:
                write(has_ended)
            except (OSError, struct.error) as error:  # The second is at WAV's limit of 4 GB.
                self._fail(getattr(error, "strerror", None) or "it is too long")
            except Exception:
                log.exception("A recording failed")
                self._fail("a fault in the server")
        return not has_ended

    def _fail(self, why: str) -> None:
        if not self._has_failed:
            log.error("The recording of call %s stops here: %s", self._call.id[:12], why)
        self._has_failed = True
        with suppress(OSError, struct.error):
            self._files.close()

    def _write_audio(self, is_last: bool) -> None:
        channels = self._caller, self._agent
        for channel in channels:
            channel.arrived.clear() if self._has_failed else channel.place(self._began_at)
        if self._has_failed:
            return
        now = int((time.monotonic() - self._began_at) / FRAME_S)
        until = max(channel.end for channel in channels)
        until = until if is_last else min(until, now) - LONGEST_LAG_FRAMES
        if until > self._frames:
            self._append(self._caller.take(until), self._agent.take(until), is_last)
            self._frames = until
        if is_last:
            self._files.close()

    def _append(self, caller: Samples, agent: Samples, is_last: bool) -> None:
        right = self._resampler.resample_chunk(agent, last=is_last)
        left = np.concatenate([self._left, caller])
        right = right[: len(left)]
        self._left = left[len(right) :]
        if not self._wav:
            self._file = self._files.enter_context(_create(self._path))
            self._wav = self._files.enter_context(wave.open(self._file, "wb"))  # noqa: SIM115
            self._wav.setparams((2, 2, HEAR_RATE, 0, "NONE", ""))
        # This also brings the header up to date, so the file is whole if the process is killed.
        self._wav.writeframes(to_pcm16(np.column_stack([left[: len(right)], right])))
        self._file.flush()

    def _write_transcript(self, is_last: bool) -> None:
        call, revision = self._call, self._call.record.revision
        if revision == self._saved_revision and not is_last:
            return
        self._saved_revision = revision
        document = {
            "version": FORMAT_VERSION,
            "call_id": call.id,
            "started_at": self._started.isoformat(timespec="milliseconds"),
            "duration_ms": self._frames * FRAME_MS,
            "end_reason": call.end_reason,
            "transcript": call.record.entries,
        }
        draft = self._path.with_suffix(".json.part")
        try:
            with _create(draft) as file:
                file.write(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
            draft.replace(self._path.with_suffix(".json"))
        finally:
            draft.unlink(missing_ok=True)


def _create(path: Path) -> BinaryIO:
    """Open a new file that only its owner can read."""
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))
