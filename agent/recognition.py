"""One call's hearing: scores the caller's frames, keeps those still needed, and reads them."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from ..media.audio import FRAME_S, HEAR_FRAME, HEAR_RATE, SPEECH_RANGE_DB, Samples, level_db
from ..media.echo import EchoGuard
from ..media.vad import Vad
from ..runtime.endpoint import for_log
from ..stt.protocol import Stt, SttError, believed
from . import events
from .models import Models
from .turns import meaning
from .turns.decisions import Transcribe
from .turns.meaning import Reading
from .turns.thresholds import VOICED, WORD_VOICE

log = logging.getLogger(__name__)

# A draft of this much, up to a pause, is kept: later drafts of the turn read only what follows.
SETTLED_S = 5
_ECHO_WORDS = 6  # How many of the words last played an echo could still be repeating.


@dataclass(frozen=True)
class _Settled:
    turn: int = 0
    end: int = 0
    voice: int = 0
    text: str = ""


@dataclass
class _Job:
    seconds: float
    task: asyncio.Task[None] | None = None
    settles: bool = False
    failure: str | None = None


class Recognition:
    def __init__(
        self, models: Models, emit: events.Emit, on_reading: Callable[[int, Reading], None]
    ) -> None:
        self._models, self._emit, self._on_reading = models, emit, on_reading
        self._vad = Vad(models.vad)
        self.echo = EchoGuard()
        self._frames: deque[Samples] = deque()
        self.unscored: Samples | None = None
        self._now = 0
        self._heard_at = 0.0
        self._jobs: dict[int, _Job] = {}
        self._settled = _Settled()
        self._settling: asyncio.Task[None] | None = None
        self._language: str | None = None

    def take(self, frame: Samples) -> bool:
        """Whether it pays to put `score` off, for the VAD to do many calls' frames at once."""
        self.unscored, self._heard_at = frame, time.monotonic()
        return self._vad.begin(frame)

    def score(self, frame: Samples, needed_from: int) -> float:
        """How likely that frame is the caller's speech."""
        probability, self.unscored = self._vad.finish(), None
        if self.echo.explains(frame, probability >= VOICED):
            probability = 0.0
            if not self.echo.hears_caller:  # Kept out of the transcript, but no word is broken.
                frame = frame * np.float32(0.1)
        self._frames.append(frame)
        self._now += HEAR_FRAME
        while len(self._frames) * HEAR_FRAME > self._now - needed_from:
            self._frames.popleft()
        return probability

    def fell_silent_at(self, voice_end: int) -> float:
        """On `time.monotonic()`. The VAD lets go a little early or late, so the end is sought by
        loudness, near its own."""
        levels = [level_db(frame) for frame in islice(reversed(self._frames), 200)]
        by_vad = (self._now - voice_end) // HEAR_FRAME
        floor = max(levels, default=0) - SPEECH_RANGE_DB
        near = range(max(0, by_vad - 8), min(len(levels), by_vad + 8))
        loud = [ago for ago in near if levels[ago] > floor]
        # If all is loud, that is the room's noise.
        return self._heard_at - (loud[0] if loud and loud[0] != near[0] else by_vad) * FRAME_S

    def sound_began_at(self) -> float:
        """When the first frame came of the sound that has just been found. 0 if noise hides it."""
        levels = [level_db(frame) for frame in islice(reversed(self._frames), 20)]
        for range_db in (SPEECH_RANGE_DB, SPEECH_RANGE_DB / 3):
            floor = max(levels, default=0) - range_db
            if loud := next((ago for ago, level in enumerate(levels) if level < floor), 0):
                return self._heard_at - (loud - 1) * FRAME_S
        return 0

    def transcribe(self, request: Transcribe, just_played: str) -> asyncio.Task[None]:
        """The request ends at the newest frame."""
        count = (request.end - request.start) // HEAR_FRAME
        frames = list(islice(reversed(self._frames), count))[::-1]
        echo_of = " ".join(just_played.split()[-_ECHO_WORDS:]) if self.echo.may_echo else ""
        job = self._jobs[request.turn] = _Job(count * FRAME_S)
        job.task = asyncio.create_task(self._run(job, request, frames, echo_of))
        return job.task

    def discard(self, turn: int) -> None:
        job = self._jobs.pop(turn)
        if job.task and not job.settles:
            job.task.cancel()

    def accept(self, turn: int, text: str | None) -> None:
        """Tell the client. Until now the transcript was a draft, which leaves no trace."""
        job = self._jobs[turn]
        job.settles = False
        self.discard(turn)
        if text is None or job.failure:
            message = job.failure or "Transcription took too long: the server is overloaded."
            log.warning("A turn was lost: %s", for_log(message))
            self._emit(events.TranscriptionFailed(turn, message))
        elif self._models.stt:
            self._emit(events.Transcribed(turn, text, job.seconds))

    async def _run(self, job: _Job, request: Transcribe, frames: list[Samples], echo: str) -> None:
        reading = Reading("")
        try:
            if self._models.stt and request.voice >= WORD_VOICE:
                pcm = np.concatenate(frames)
                reading = await self._read(self._models.stt, job, request, pcm, echo)
        except Exception as error:
            if not isinstance(error, SttError):
                log.exception("Transcription raised")
                error = f"Transcription failed ({type(error).__name__})."
            # Whatever the caller said, they should not be talked over, and should hear of this.
            job.failure, reading = str(error), Reading("", interrupts=True)
        if self._jobs.get(request.turn) is job:
            self._on_reading(request.turn, reading)

    async def _read(
        self, stt: Stt, job: _Job, request: Transcribe, pcm: Samples, echo_of: str
    ) -> Reading:
        sounds_done = asyncio.ensure_future(self._sounds_done(pcm))
        try:
            if self._settling:
                await asyncio.wait([self._settling])
            before = self._settled if self._settled.turn == request.turn else _Settled()
            new = pcm[max(0, before.end - request.start) :]
            voice_s = (request.voice - before.voice) / HEAR_RATE
            if before.text and voice_s * HEAR_RATE < WORD_VOICE:  # Only a blip has followed.
                return Reading(before.text, True, meaning.ending(before.text, await sounds_done))
            if len(new) >= SETTLED_S * HEAR_RATE:
                job.settles, self._settling = True, job.task
            transcript = await stt.transcribe(new, self._language, brief=request.contested)
            text = f"{before.text} {believed(transcript, voice_s)}".strip()
            if job.settles:
                self._settled = _Settled(request.turn, request.end, request.voice, text)
            if voice_s > 1:
                self._language = transcript.language
            interrupts = bool(text) and meaning.interrupts(transcript, voice_s, echo_of)
            return Reading(text, interrupts, meaning.ending(text, await sounds_done))
        finally:
            sounds_done.cancel()

    async def _sounds_done(self, pcm: Samples) -> float | None:
        if not (model := self._models.smart_turn):
            return None
        return await self._models.turn_scheduler.run(partial(model.finished, pcm), time.monotonic())
