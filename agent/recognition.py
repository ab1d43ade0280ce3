"""One call's input: runs the VAD on each frame, and has the caller's utterances recognised."""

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
from ..stt.protocol import SttContext, SttError, Transcript
from . import events
from .models import Models
from .turns import meaning
from .turns.decisions import Transcribe
from .turns.meaning import Interpretation
from .turns.thresholds import VOICED, WORD_VOICE

log = logging.getLogger(__name__)

_ECHO_WORDS = 6  # How many of the words last played an echo could still be repeating.


@dataclass
class _Draft:
    seconds: float
    task: asyncio.Task[None]
    final: asyncio.Future[Transcript] | None
    failure: str | None = None


class Recognition:
    def __init__(
        self, models: Models, emit: events.Emit, on_result: Callable[[int, Interpretation], None]
    ) -> None:
        self._models, self._emit, self._on_result = models, emit, on_result
        self._vad, self.echo = Vad(models.vad), EchoGuard()
        self._stream = models.stt.stream(self._on_partial) if models.stt else None
        self._frames: deque[Samples] = deque()
        self.unscored: Samples | None = None
        self._now, self._heard_at = 0, 0.0
        self._streamed_turn = self._streamed_until = 0
        self._drafts: dict[int, _Draft] = {}

    def add_frame(self, frame: Samples) -> bool:
        """Take a frame. Return True if `score` should wait, so that the VAD can batch calls."""
        self.unscored, self._heard_at = frame, time.monotonic()
        return self._vad.begin(frame)

    def score(self, frame: Samples, needed_from: int) -> float:
        """Return the probability that the frame is the caller's speech, and buffer it."""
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

    def stream(self, turn: int, start: int) -> None:
        """Give the recogniser the new audio of the utterance `turn`. 0 means that there is none."""
        if self._stream and turn != self._streamed_turn:
            self._stream.reset()
            self._streamed_turn, self._streamed_until = turn, start
        if self._stream and turn:
            for frame in self._frames_since(self._streamed_until):
                self._stream.push(frame)
            self._streamed_until = self._now

    def speech_ended_at(self, voice_end: int) -> float:
        """Return the monotonic time of the speech's end, refining the VAD's by loudness."""
        levels = [level_db(frame) for frame in islice(reversed(self._frames), 200)]
        by_vad = (self._now - voice_end) // HEAR_FRAME
        floor = max(levels, default=0) - SPEECH_RANGE_DB
        near = range(max(0, by_vad - 8), min(len(levels), by_vad + 8))
        loud = [ago for ago in near if levels[ago] > floor]
        # If all is loud, that is the room's noise.
        return self._heard_at - (loud[0] if loud and loud[0] != near[0] else by_vad) * FRAME_S

    def sound_began_at(self) -> float:
        """Return the monotonic time at which the current sound began, or 0 if noise hides it."""
        levels = [level_db(frame) for frame in islice(reversed(self._frames), 20)]
        for range_db in (SPEECH_RANGE_DB, SPEECH_RANGE_DB / 3):
            floor = max(levels, default=0) - range_db
            if loud := next((ago for ago, level in enumerate(levels) if level < floor), 0):
                return self._heard_at - (loud - 1) * FRAME_S
        return 0

    def transcribe(self, request: Transcribe, just_played: str) -> asyncio.Task[None]:
        """Start a draft transcript of the utterance, up to the newest frame."""
        frames, final = self._frames_since(request.start), None
        if self._stream and request.voice >= WORD_VOICE:
            self.stream(request.turn, request.start)
            context = SttContext(voice_s=request.voice / HEAR_RATE, over_reply=request.contested)
            final = self._stream.flush(context)
        echo_of = " ".join(just_played.split()[-_ECHO_WORDS:]) if self.echo.may_echo else ""
        task = asyncio.create_task(self._interpret(request, final, frames, echo_of))
        self._drafts[request.turn] = _Draft(len(frames) * FRAME_S, task, final)
        return task

    def discard(self, turn: int) -> None:
        draft = self._drafts.pop(turn)
        draft.task.cancel()
        if draft.final:  # At once, so that a recogniser that has not begun never does.
            draft.final.cancel()

    def accept(self, turn: int, text: str | None) -> None:
        """Report a closed turn's transcript. Until now it was a draft, which leaves no trace."""
        draft = self._drafts[turn]
        self.discard(turn)
        if text is None or draft.failure:
            message = draft.failure or "Transcription took too long: the server is overloaded."
            log.warning("A turn was lost: %s", for_log(message))
            self._emit(events.TranscriptionFailed(turn, message))
        elif self._stream:
            self._emit(events.Transcribed(turn, text, draft.seconds))

    async def close(self) -> None:
        if self._stream:
            await self._stream.close()

    def _frames_since(self, start: int) -> list[Samples]:
        return list(islice(reversed(self._frames), (self._now - start) // HEAR_FRAME))[::-1]

    def _on_partial(self, transcript: Transcript) -> None:
        self._emit(events.PartlyTranscribed(self._streamed_turn, transcript.text))

    async def _interpret(
        self,
        request: Transcribe,
        final: asyncio.Future[Transcript] | None,
        frames: list[Samples],
        echo_of: str,
    ) -> None:
        if not final:
            return self._on_result(request.turn, Interpretation(""))
        sounds_done = asyncio.create_task(self._sounds_done(frames))
        try:
            transcript = await final
            interrupts = meaning.interrupts(transcript, request.voice / HEAR_RATE, echo_of)
            ending = meaning.ending(transcript.text, await sounds_done)
            result = Interpretation(transcript.text, interrupts, ending)
        except Exception as error:
            if not isinstance(error, SttError):
                log.exception("Transcription raised")
                error = f"Transcription failed ({type(error).__name__})."
            # Whatever the caller said, they should not be talked over, and should hear of this.
            self._drafts[request.turn].failure = str(error)
            result = Interpretation("", interrupts=True)
        finally:
            sounds_done.cancel()
        self._on_result(request.turn, result)

    async def _sounds_done(self, frames: list[Samples]) -> float | None:
        if not (model := self._models.smart_turn):
            return None
        job = partial(model.finished, np.concatenate(frames))
        return await self._models.turn_scheduler.run(job, time.monotonic())
