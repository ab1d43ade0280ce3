"""One reply: its text, its synthesis and its audio, which are cancelled together."""

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from ...llm.protocol import LlmError, Message, Usage
from ...media.audio import FRAME_MS, SEND_RATE, Samples
from ...media.playout import Playout
from ...runtime.endpoint_errors import for_caller
from ...runtime.token_bucket import TokenBucket
from ...tts.pieces import Problem, TimedCue, Word
from ...tts.speech import SpeechStream
from .. import events
from ..config import MAX_TEXT_CHARS, ResponseConfig
from ..turns.turn_end import TurnEnd
from ..user_code import UserCodeError
from .spoken import SpokenText
from .visemes import VisemeBatches

log = logging.getLogger(__name__)

ENDING_S = 0.4  # The last word, and the quiet after it.
_CUTS_OFF = "llm_failed", "agent_failed", "reply_timeout"


@dataclass(frozen=True)
class TurnTimes:
    """The monotonic times from which a reply's latency is counted."""

    speech_ended: float
    closed: float
    transcribed: float
    end: TurnEnd | None = None
    """Why the turn closed then. It is None if the reply follows no spoken turn."""


class Reply:
    """A reply can be written and synthesised ahead. It emits no event until it is announced."""

    def __init__(
        self, config: ResponseConfig, emit: events.Emit, apology_for: str | None = None
    ) -> None:
        self.config, self._is_aloud, self._emit = config, config.spoken, emit
        self.apology_for = apology_for
        """If this is an apology, the code of the error that it is for."""
        self._speech = SpeechStream(config.speech, SEND_RATE, self._on_problem)
        self._chars_read = self._chars_played = 0
        self._playout = Playout()
        self._has_room = asyncio.Event()
        self._words, self._cues = deque[Word](), deque[TimedCue]()
        self._visemes = VisemeBatches()
        self._played_end = 0  # As an offset in the text.
        self._word: Word | None = None  # The last that has begun.
        self._repeated: Word | None = None
        self._times = TurnTimes(now := time.monotonic(), now, now)
        self._first_audio_at = self._yielding_since = 0.0
        self._task: asyncio.Task[None] | None = None
        self._failures: list[events.ReplyFailed] = []
        self._is_failed = self._announced = self._audible = False
        self.spoken = SpokenText()
        self._tools_ended_at: int | None = None  # As an offset in the text.
        self.is_answer = self.is_written = self.is_cut_off = self.has_ended = False

    @property
    def text(self) -> str:
        return self._speech.text

    @property
    def done(self) -> bool:
        return self._playout.done

    @property
    def ending(self) -> bool:
        return self._playout.finished and self._playout.ahead_s < ENDING_S

    @property
    def has_spare_frame(self) -> bool:
        return self._playout.has_spare_frame

    @property
    def played_text(self) -> str:
        """The text up to the end of the last word or cue that has begun to play."""
        if not self._is_aloud:
            return self.text
        return self.text[: self._played_end].strip()

    @property
    def played_without_fillers(self) -> str:
        """The same for a reply that has ended, without the words that were not the model's."""
        if not self.spoken.fillers:
            return self.played_text
        return self.spoken.up_to(self._played_end if self._is_aloud else len(self.text))

    @property
    def has_got_past_tools(self) -> bool:
        """Whether any word has played that was written after the last tool's result."""
        return bool(self._word and self._word.text_end > (self._tools_ended_at or 0))

    @property
    def lost_to(self) -> str | None:
        """The code of the failure, if any, that cut the reply off or left most of it unspoken."""
        is_mostly_lost = 2 * self._chars_played <= len("".join(self.text.split()))
        lost = (failure.code for failure in self._failures if failure.lost and self._is_failed)
        return next((code for code in lost if is_mostly_lost or code in _CUTS_OFF), None)

    def write(self, text: str) -> None:
        if self.has_ended or not text:
            return
        self._speech.write(text)
        if self._announced:
            self._emit(events.ReplyText(text))

    def write_filler(self, text: str) -> None:
        """Add words that are not the model's, as a paragraph, so that they are spoken at once."""
        start, gap = len(self.text), "\n\n" if self.text[-1:].strip() else ""
        self.write(f"{gap}{text.strip()}\n\n"[: MAX_TEXT_CHARS - start])
        self.spoken.fillers.append(slice(start + len(gap), len(self.text)))
        self.note_tool_use()

    def note_tool_use(self) -> None:
        self._tools_ended_at = len(self.text)

    def finish_text(self) -> None:
        self._speech.finish()

    def begin(
        self, writer: AsyncGenerator[str, None] | None, is_answer: bool, rate: TokenBucket | None
    ) -> asyncio.Task[None]:
        """Synthesise what was and will be written, by any `writer`, once `rate` allows it."""
        self.is_answer, self.is_written = is_answer, writer is not None
        self._task = asyncio.create_task(self._run(writer, rate))
        return self._task

    def announce(self, message: Message, times: TurnTimes | None = None) -> None:
        """Start emitting events. An answer's latency is counted from the `times` of its turn."""
        self._announced, self._times = True, times or self._times
        self._emit(events.ReplyStarted(message, self.is_answer, self.config, self.apology_for))
        if self.text:
            self._emit(events.ReplyText(self.text))
        for failure in self._failures:
            self._report(failure)

    def hold(self, yielding: bool, duck: bool, since: float = 0) -> None:
        """Pause or duck for a sound that began at `since`, or go on after it."""
        self._yielding_since = since if yielding and self._audible else 0
        playout = self._playout
        # A reply that has not begun waits in either mode.
        playout.ducked = yielding and duck and self._audible
        word = self._word
        # A broken word is said again, but only once: sounds that keep coming must not stop all.
        is_broken = word and playout.played < word.end_s * SEND_RATE
        if word and is_broken and playout.paused and not yielding and word is not self._repeated:
            self._repeated = word
            playout.rewind(round(word.start_s * SEND_RATE))
        playout.paused = yielding and not playout.ducked
        if yielding:
            self._visemes.resend()
        if self._audible:
            self._emit(events.ReplyHeld(yielding))

    def read(self) -> tuple[Samples | None, bool]:
        """Return the next frame, and whether the reply advanced. A fade-out doesn't advance it."""
        if not self._is_aloud:
            before, self._chars_read = self._chars_read, len(self.text)
            return None, self._chars_read > before
        if since := self._yielding_since:
            self._yielding_since = 0
            self._emit(events.ReplyYielded(round((time.monotonic() - since) * 1000)))
        before = self._playout.played
        lead_s = 0 if self._audible or not self._first_audio_at else self._playout.quiet_lead_s()
        frame = self._playout.read()
        if self._playout.played == before:
            return frame, False
        if not self._audible:
            self._audible, self.spoken.audible_at = True, time.monotonic()
            stages_ms = self._stages_ms(time.monotonic() + lead_s)
            self._emit(events.ReplyAudible(stages_ms, self._times.end))
        if visemes := self._visemes.take_due(before / SEND_RATE):
            self._emit(events.VisemesDue(visemes, before * 1000 // SEND_RATE))
        self._play_words(until_s=self._playout.played / SEND_RATE)
        if self._playout.ahead_s <= self._speech.look_ahead_s:
            self._has_room.set()
        return frame, True

    def fail(self, code: str, message: str, lost: bool = True) -> None:
        self._failures.append(failure := events.ReplyFailed(code, message, lost))
        if self._announced:
            self._report(failure)

    def end(self, outcome: events.Outcome, usage: Usage | None = None) -> Samples | None:
        """Stop all of its work. Return the frame that fades out, if sound is being cut."""
        self.has_ended, self.spoken.text = True, self.text
        # Both refer back to the reply, whose audio would then wait for the garbage collector.
        task, self._task = self._task, None
        self._speech.stop_reporting()
        if task:
            task.cancel()
        if not self._announced:
            return None
        self._announced = False
        if outcome == "completed":
            self._play_words(until_s=float("inf"))
            if self.is_cut_off:
                outcome = "incomplete"
                log.warning("A reply stopped at the LLM's limit on tokens, or at the longest text")
            outcome = "failed" if any(failure.lost for failure in self._failures) else outcome
            if outcome != "failed":  # Code at the very end is unspoken, but was not cut off.
                self._played_end = len(self.text)
        self._is_failed = outcome == "failed"
        played_ms = self._playout.played * 1000 // SEND_RATE
        # The silence while a tool runs is no fault of the voice's.
        starved_ms = self._playout.starved_frames * FRAME_MS if self._tools_ended_at is None else 0
        self._emit(events.ReplyEnded(outcome, self.played_text, played_ms, starved_ms, usage))
        return self._playout.clear()

    def _on_problem(self, problem: Problem) -> None:
        if problem.code != "nothing_to_say" or not (self._failures or self._cues):
            self.fail(problem.code, problem.message, problem.lost)

    def _report(self, failure: events.ReplyFailed) -> None:
        log.warning("%s%s", "A reply failed: " if failure.lost else "", failure.message)
        self._emit(replace(failure, message=for_caller(failure.message)))

    async def _run(
        self, writer: AsyncGenerator[str, None] | None, rate: TokenBucket | None
    ) -> None:
        if rate:
            await rate.take()
        jobs = [self._synthesize()] if self._is_aloud else []
        jobs += [self._copy_text(writer)] if writer else []
        # In Python 3.11 a cancelled TaskGroup would leave the reply in a reference cycle.
        for result in await asyncio.gather(*jobs, return_exceptions=True):
            if isinstance(result, Exception):
                raise result
        self._playout.finish()

    async def _copy_text(self, writer: AsyncGenerator[str, None]) -> None:
        try:
            async with aclosing(writer):
                async for text in writer:
                    room = MAX_TEXT_CHARS - len(self.text)
                    self.write(text[:room])
                    self.is_cut_off = len(text) > room
                    if self.has_ended or self.is_cut_off:
                        break
        except LlmError as error:
            self.fail("llm_failed", str(error))
        except UserCodeError as error:
            self.fail("agent_failed", str(error))
        except Exception as error:
            log.exception("The LLM raised")
            self.fail("llm_failed", f"The LLM failed ({type(error).__name__}).")
        finally:
            self.finish_text()  # What was written before a failure is still spoken.

    async def _synthesize(self) -> None:
        playout = self._playout  # The speech keeps the lambda, which must not hold the reply.
        try:
            pieces = self._speech.pieces(lambda: playout.ahead_s, mid_clause=True)
            async with aclosing(pieces):
                async for piece in pieces:
                    self._first_audio_at = self._first_audio_at or time.monotonic()
                    playout.write(piece.pcm)
                    self._words += piece.words
                    self._cues += piece.cues
                    self._visemes.add(piece.visemes)
                    while playout.ahead_s > self._speech.look_ahead_s:
                        self._has_room.clear()
                        await self._has_room.wait()
        except Exception as error:
            log.exception("Synthesis raised")
            self.fail("tts_failed", f"The voice failed ({type(error).__name__}).")
        playout.finish()

    def _play_words(self, until_s: float) -> None:
        while self._cues and self._cues[0].start_s < until_s:
            cue = self._cues.popleft()
            self._mark(cue.start_s, cue.text_end)
            self._emit(events.CuePlayed(cue.name, round(cue.start_s * 1000), cue.text_end))
        while self._words and self._words[0].start_s < until_s:
            word = self._word = self._words.popleft()
            self._chars_played += len(word.text)
            self._mark(word.start_s, word.text_end)
            times = round(word.start_s * 1000), round(word.end_s * 1000)
            self._emit(events.WordPlayed(word.text, *times, word.text_end))

    def _mark(self, start_s: float, text_end: int) -> None:
        self._played_end = max(self._played_end, text_end)
        self.spoken.marks.append((round(start_s * 1000), text_end))

    def _stages_ms(self, audible_at: float) -> dict[str, int]:
        """Split the latency by stage. Stages overlap, so each gets only the wait that it added."""
        later = [self._speech.first_chunk_at or 0, self._first_audio_at, audible_at]
        earlier = [self._times.speech_ended, self._times.closed, self._times.transcribed]
        times = itertools.accumulate(earlier + later, max)
        marks = [round(at * 1000) for at in times]
        waits = (end - start for start, end in itertools.pairwise(marks))
        return dict(zip(("endpoint", "stt", "llm", "tts", "playout"), waits, strict=True))
