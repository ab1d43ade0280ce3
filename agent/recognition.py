"""One call's input: runs the VAD on each frame, and has the caller's utterances recognised."""

import asyncio
import logging
import time
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Protocol

import numpy as np

from ..languages.known import language_for, language_of
from ..languages.turn_words import TurnWords
from ..media.audio import FRAME_S, HEAR_FRAME, HEAR_RATE, SPEECH_RANGE_DB, Samples, level_db
from ..media.echo import EchoGuard
from ..media.mixer import MAX_VOICES
from ..runtime.endpoint_errors import for_caller
from ..stt.protocol import SttContext, SttError, Transcript
from . import events
from .config import CallConfig
from .models.shared import Models
from .turns.decisions import Transcribe
from .turns.endpointing import Expectation, odds_of_going_on
from .turns.level import CallerLevel
from .turns.meaning import Interpretation, Sound, interrupts
from .turns.thresholds import VOICED, WORD_VOICE

log = logging.getLogger(__name__)

SMART_TURN_TIMEOUT_S = 1.0  # After this, the words alone decide when the turn ends.
PARTIAL_EVERY_FRAMES = 10  # Of voice, and also whenever a pause begins or ends.


class Listener(Protocol):
    """The conversation, as recognition sees it."""

    config: CallConfig

    def stt_context(self) -> SttContext: ...

    def on_draft(self, turn: int, result: Interpretation) -> None: ...

    def on_stable_partial(self, turn: int, result: Interpretation) -> None: ...


@dataclass
class _Draft:
    seconds: float
    task: asyncio.Task[None]
    final: asyncio.Future[Transcript] | None
    failure: str | None = None


class Recognition:
    def __init__(self, models: Models, emit: events.Emit, listener: Listener) -> None:
        self._models, self._emit, self._listener = models, emit, listener
        self._vad, self.echo, self.level = models.vad.detector(), EchoGuard(), CallerLevel()
        self._stream = models.stt.stream(self._on_partial) if models.stt else None
        self._frames: deque[Samples] = deque()
        self.unscored: Samples | None = None
        self._now, self._heard_at = 0, 0.0
        self._streamed_turn = self._streamed_until = self._pushed = 0
        self._ignores_other_voices = True
        self._is_filtered = False  # Whether the background was known when the utterance began.
        self._drafts: dict[int, _Draft] = {}
        self._shows_partials, self._last_partial, self._voiced_frames = False, (0, ""), 0
        self._was_voiced = False
        self._levels: dict[str | None, CallerLevel] = {}
        self.speaker: str | None = None
        self.expected = Expectation()
        self.requests = 0
        """How many transcripts the recogniser has been asked for."""

    def set_speaker(self, speaker: str | None) -> None:
        """Take the next frames as this speaker's, whose loudness is no measure of another's."""
        if speaker != self.speaker:
            self._levels[self.speaker] = self.level
            self.speaker, self.level = speaker, self._levels.pop(speaker, None) or CallerLevel()
            if len(self._levels) > MAX_VOICES:
                del self._levels[next(iter(self._levels))]

    def ignore_other_voices(self, on: bool) -> None:
        if on != self._ignores_other_voices:
            self._ignores_other_voices, self.level = on, CallerLevel()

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
        if probability < VOICED or not self._ignores_other_voices:
            self.level.add_silence()
        elif not self.level.add_voice(frame):
            probability = 0.0
        self._frames.append(frame)
        self._now += HEAR_FRAME
        while len(self._frames) * HEAR_FRAME > self._now - needed_from:
            self._frames.popleft()
        return probability

    def stream(self, turn: int, start: int, to_the_end: bool = False) -> None:
        """Give the recogniser the new audio of the utterance `turn`. 0 means that there is none."""
        if not self._stream:
            return
        level = self.level
        # An utterance begins again once a background is noticed, so that its words are left out.
        if turn != self._streamed_turn or (turn and level.has_background and not self._is_filtered):
            self._stream.reset()
            self._voiced_frames *= turn == self._streamed_turn
            self._streamed_turn, self._streamed_until, self._pushed = turn, start, 0
            self._is_filtered = level.has_background
        # Over a background, only what comes next shows whether a soft frame is the caller's.
        if turn and (to_the_end or not level.has_background or level.is_near(self._frames[-1])):
            new = self._frames_since(self._streamed_until)
            for frame in level.without_background(new, follow_caller=self._pushed > 0):
                self._stream.push(frame)
                self._pushed += 1
            self._streamed_until = self._now

    def hide_partials(self) -> None:
        self._shows_partials = False

    def follow_speech(self, has_floor: bool, probability: float) -> None:
        """Ask for the words so far while the caller `has_floor`, and so never of a backchannel."""
        was_voiced, self._was_voiced = self._was_voiced, probability >= VOICED
        self._shows_partials = has_floor
        self._voiced_frames += self._was_voiced
        count, rest = divmod(self._voiced_frames, PARTIAL_EVERY_FRAMES)
        # The first is passed over, since less than two words would show nothing.
        is_due = self._was_voiced and count > 1 and not rest
        if self._stream and has_floor and (is_due or was_voiced != self._was_voiced):
            context = replace(self._context(), voice_s=self._voiced_frames * FRAME_S)
            self._stream.request_partial(context, in_pause=not self._was_voiced)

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

    def transcribe(self, request: Transcribe, may_echo: bool) -> asyncio.Task[None]:
        """Start a draft transcript of the utterance, up to the newest frame."""
        frames, final = self._frames_since(request.start), None
        voice_s = request.voice / HEAR_RATE
        context = replace(self._context(), voice_s=voice_s, over_reply=request.contested)
        self.stream(request.turn, request.start, to_the_end=True)
        if self._stream and self._pushed and request.voice >= WORD_VOICE:
            final = self._stream.flush(context)
            self.requests += 1
        sound = Sound(voice_s, context.agent_text, may_echo, self.level.is_faint)
        task = asyncio.create_task(self._interpret(request, final, frames, sound))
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
        if text:
            self.expected = Expectation()
        if text is None:
            message = draft.failure or "Transcription took too long: the server is overloaded."
            log.warning("A turn was lost: %s", message)
            self._emit(events.TranscriptionFailed(turn, for_caller(message)))
        elif self._stream:
            self._emit(events.Transcribed(turn, text, draft.seconds))

    async def close(self) -> None:
        if self._stream:
            await self._stream.close()

    def _frames_since(self, start: int) -> list[Samples]:
        return list(islice(reversed(self._frames), (self._now - start) // HEAR_FRAME))[::-1]

    def _on_partial(self, transcript: Transcript) -> None:
        shown = self._streamed_turn, transcript.text
        if self._shows_partials and shown != self._last_partial:
            self._last_partial = shown
            self._emit(events.PartlyTranscribed(*shown))
        if self._shows_partials and transcript.is_stable:
            self._report_stable(self._streamed_turn, transcript)

    def _report_stable(self, turn: int, transcript: Transcript) -> None:
        said, lists = self._listener.stt_context().agent_text, self._turn_words(transcript)
        odds = odds_of_going_on(transcript.text, said, None, lists, self.expected)
        self._listener.on_stable_partial(turn, Interpretation(transcript.text, goes_on=odds))

    def _context(self) -> SttContext:
        context = self._listener.stt_context()
        words = [*self.expected.vocabulary, *context.vocabulary, *self._models.vocabulary]
        return replace(context, vocabulary=words)

    def _turn_words(self, transcript: Transcript) -> TurnWords:
        if transcript.language:
            return language_for(transcript.language).turn_words
        spoken = language_for(self._listener.config.response.speech.runner.voice.language)
        return language_of(transcript.text, otherwise=spoken).turn_words

    async def _interpret(
        self,
        request: Transcribe,
        final: asyncio.Future[Transcript] | None,
        frames: list[Samples],
        sound: Sound,
    ) -> None:
        if not final:
            return self._listener.on_draft(request.turn, Interpretation(""))
        # Smart Turn follows the transcript where it would slow it: on a busy server, and where a
        # reply is paused until the transcript comes.
        is_later = request.contested or self._models.cpu.is_high
        asked = None if is_later else asyncio.create_task(self._ask_smart_turn(frames))
        try:
            transcript = await final
            text, lists = transcript.text, self._turn_words(transcript)
            result = Interpretation(text, interrupts(transcript, sound, lists))
            if result.interrupts or not request.contested:
                if text and self._models.smart_turn and not (asked and asked.done()):
                    self._report_stable(request.turn, transcript)  # The LLM need not wait for it.
                finished = await (asked or self._ask_smart_turn(frames))
                odds = odds_of_going_on(text, sound.agent_text, finished, lists, self.expected)
                result = replace(result, goes_on=odds)
        except Exception as error:
            if not isinstance(error, SttError):
                log.exception("Transcription raised")
                error = f"Transcription failed ({type(error).__name__})."
            # Whatever the caller said, they should not be talked over, and should hear of this.
            self._drafts[request.turn].failure = str(error)
            result = Interpretation("", interrupts=True, has_failed=True)
        finally:
            if asked:
                asked.cancel()
        self._listener.on_draft(request.turn, result)

    async def _ask_smart_turn(self, frames: list[Samples]) -> float | None:
        """Return Smart Turn's probability that the turn is over, or None if it gives none."""
        model, frames = self._models.smart_turn, self.level.without_background(frames, False)
        if not (model and frames):
            return None
        try:
            job = partial(model.finished, np.concatenate(frames))
            async with asyncio.timeout(SMART_TURN_TIMEOUT_S):
                probability = await self._models.turn_scheduler.run(job, time.monotonic())
            return probability if 0 <= probability <= 1 else None
        except TimeoutError:
            return None
        except Exception:
            log.exception("Smart Turn raised")
            return None
