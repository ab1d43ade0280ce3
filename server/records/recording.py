"""One call's recording: its audio and its transcript, on their way to a disk that may fail."""

import logging
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ...agent.api import Event
from ...agent.call.agent_call import AgentCall
from ...media.audio import FRAME_S, Samples
from .files import BYTES_PER_MS, RecordingFiles
from .mixdown import Mixdown

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
PART_MS = 18 * 3_600_000  # A WAV holds 4 GB, which is 18.6 hours.
HOLD_MS = 120_000  # What can't be written is kept in memory for this long.
# A part's last turn or reply may end in the next part, so its files stay open for this long.
LATE_ENTRIES_MS = 600_000


class _Part:
    """Holds PART_MS of a call, as a recording of its own whose times count from its start."""

    def __init__(self, call: AgentCall, folder: Path, started: datetime, start_ms: int) -> None:
        self._call, self.start_ms = call, start_ms
        self._started = started + timedelta(milliseconds=start_ms)
        self.files = RecordingFiles(folder, f"{self._started:%Y%m%dT%H%M%SZ}-{call.id[:28]}")
        self._saved_state: object = None

    def write_transcript(self) -> None:
        call = self._call
        state = call.record.revision, call.end_reason
        if state == self._saved_state and self.files.has_document:
            return
        entries = map(self._on_own_clock, call.record.entries.copy())
        document = {
            "version": FORMAT_VERSION,
            "call_id": call.id,
            "started_at": self._started.isoformat(timespec="milliseconds"),
            "end_reason": call.end_reason,
            "transcript": [entry for entry in entries if 0 <= entry["start_ms"] < PART_MS],
        }
        self.files.write_document(document)
        self._saved_state = state

    def _on_own_clock(self, entry: Event) -> Event:
        times = (name for name in ("start_ms", "end_ms") if entry.get(name) is not None)
        return entry | {name: entry[name] - self.start_ms for name in times}


class Recording:
    """The event loop calls `heard`, `said` and `end`, and the recorder's thread calls `write`."""

    def __init__(self, call: AgentCall, folder: Path) -> None:
        self._call, self._folder, self._began_at = call, folder, call.record.began_at
        self._started = datetime.now(UTC) - timedelta(seconds=self._now_s)
        self._mixdown = Mixdown()
        self._parts: dict[int, _Part] = {}
        self._unwritten = bytearray()
        self._offset_bytes = 0  # Where in the call's audio `_unwritten` begins.
        self._ended_s = math.inf
        self._problems = set[str]()

    @property
    def has_failed(self) -> bool:
        """Whether a write has ever failed, or audio was lost."""
        return bool(self._problems) or self._mixdown.has_lost_audio

    def heard(self, frame: Samples) -> None:
        self._mixdown.caller.add(self._now_s - FRAME_S, frame)

    def said(self, frame: Samples | None) -> None:
        self._mixdown.agent.add(self._now_s, frame)

    def end(self) -> None:
        self._ended_s = self._now_s

    def write(self) -> bool:
        """Write what has come, and return whether to call again. No failure goes further."""
        now_s = self._now_s
        has_ended = self._ended_s <= now_s
        try:
            is_saved = self._write(now_s, has_ended)
        except Exception as error:
            self._report("met a fault in the server", error)
            is_saved = False
        if not has_ended or (not is_saved and now_s < self._ended_s + HOLD_MS / 1000):
            return True
        if not is_saved:
            self._report("is given up, and lacks what could not be written")
        for part in self._parts.values():
            self._try(part.files.close)
        return False

    @property
    def _now_s(self) -> float:
        return time.monotonic() - self._began_at

    def _write(self, now_s: float, is_last: bool) -> bool:
        """Return whether the files hold all that has come. Each step may work without the rest."""
        results = [self._try(part.files.keep_in_place) for part in self._parts.values()]
        for pcm in self._mixdown.take(now_s, is_last):
            self._hold(pcm)
        if self._mixdown.has_lost_audio:
            self._report("has lost audio, which came much faster than it could be written")
        results.append(self._try(self._write_audio))
        self._part(max(0, self._offset_bytes - 1))  # A call with no audio yet has its files too.
        for number, part in list(self._parts.items()):
            results.append(self._try(part.write_transcript))
            if self._offset_bytes // BYTES_PER_MS > part.start_ms + PART_MS + LATE_ENTRIES_MS:
                self._try(self._parts.pop(number).files.close)
        return all(results)

    def _hold(self, pcm: bytes) -> None:
        """Add audio to what waits. If too much does, and it can't be written, the oldest goes."""
        self._unwritten += pcm
        if len(self._unwritten) > HOLD_MS * BYTES_PER_MS and not self._try(self._write_audio):
            self._report("has a gap, since the disk did not recover in time")
            self._advance(max(0, len(self._unwritten) - HOLD_MS * BYTES_PER_MS))

    def _write_audio(self) -> None:
        while self._unwritten:
            part = self._part(self._offset_bytes)
            offset_bytes = self._offset_bytes - part.start_ms * BYTES_PER_MS
            pcm = bytes(self._unwritten[: PART_MS * BYTES_PER_MS - offset_bytes])
            self._advance(part.files.write_audio(offset_bytes, pcm))

    def _advance(self, count_bytes: int) -> None:
        del self._unwritten[:count_bytes]
        self._offset_bytes += count_bytes

    def _part(self, offset_bytes: int) -> _Part:
        """Return the part that holds this place in the call's audio."""
        number = offset_bytes // (PART_MS * BYTES_PER_MS)
        if number not in self._parts:
            self._parts[number] = _Part(self._call, self._folder, self._started, number * PART_MS)
        return self._parts[number]

    def _try(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except OSError as error:
            self._report(f"can't be written, and will be tried again: {error.strerror}")
            return False
        return True

    def _report(self, problem: str, error: Exception | None = None) -> None:
        if problem not in self._problems:
            self._problems.add(problem)
            log.error("The recording of call %s %s", self._call.id[:12], problem, exc_info=error)
