"""Turns text that is still being written into audio with word times."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

import numpy as np

from ..languages.scripts import SYLLABLE_S, length
from .feed import Buffered, TextFeed
from .options import SpeechOptions
from .phrasing import Phrasing, PlannedPhrase
from .pieces import Piece, Problem, TimedCue, Word, left_out, unspeakable
from .rendering import Block, PhraseRenderer
from .running.hangs import VoiceHungError
from .running.runner import VoiceRunner
from .text.chunker import OVERRUN, Chunk, Chunker, Fits
from .text.tokens import Cue, Cut, Token
from .visemes.shapes import SILENCE, Viseme
from .visemes.track import shifted
from .voice import PhraseTooLongError, Samples, VoiceBusyError, VoiceError

# The pause between two chunks depends on the kind of cut.
PAUSES_S = {Cut.CLAUSE: 0.16, Cut.SENTENCE: 0.3, Cut.PARAGRAPH: 0.5}
# A voice that runs in steps works further ahead, since its steps give way to urgent work.
LOOK_AHEAD_S, STEPWISE_LOOK_AHEAD_S = 1.0, 3.0
# This many in a row end the speech. So does one hang or one vain wait, since those take so long.
MAX_FAILURES = 3
# A clause is begun early only by a voice that is this fast, and with words that are this short.
MID_CLAUSE_RTF, MID_CLAUSE_WORD = 0.7, 30
_DAY_S = 86_400


_NO_AUDIO: Samples = np.zeros(0, np.float32)
_CLOSING = Piece(_NO_AUDIO, closes=True)

Pieces = AsyncGenerator[Piece, None]
OnProblem = Callable[[Problem], None]


class SpeechStream:
    """Speaks one text. A chunk is synthesised only when its first piece is requested."""

    def __init__(self, options: SpeechOptions, rate: int, report: OnProblem) -> None:
        """`report` is called once for each distinct problem, and the speech continues."""
        self._options, self._rate, self._report = options, rate, report
        voice = options.runner.voice
        self._chunker = Chunker(voice.language, options.profile, voice.streams, options.lexicon)
        self._feed, self._phrasing = TextFeed(self._chunker), Phrasing(options)
        self._runner = options.runner  # The voice that spoke last.
        self._last_token: Token | None = None
        self._ahead_s: Buffered = lambda: 0.0
        self._reported: set[Problem] = set()
        self._samples = self._failures = 0
        self._quiet_s = self._left_s = self._deadline_slack_s = 0.0
        self.first_chunk_at: float | None = None

    @property
    def text(self) -> str:
        return self._chunker.text

    @property
    def look_ahead_s(self) -> float:
        """How much audio a listener should hold before asking for more."""
        runner, profile = self._runner, self._options.profile
        if runner.is_stepwise:
            return STEPWISE_LOOK_AHEAD_S + profile.buffer_s
        whole_s = self._rtf * OVERRUN * profile.chunk * SYLLABLE_S / self._options.speed
        wait_s = runner.first_audio_s if runner.voice.streams else whole_s
        return min(LOOK_AHEAD_S + profile.buffer_s + 1.5 * wait_s, 30)

    @property
    def _rtf(self) -> float:
        """The voice's real-time factor at this speed. Audio is made whole, and then stretched."""
        return self._runner.rtf * (1 if self._runner.voice.takes_speed else self._options.speed)

    def write(self, text: str) -> None:
        self._feed.write(text)

    def finish(self) -> None:
        self._feed.finish()

    def stop_reporting(self) -> None:
        self._report = lambda problem: None

    @property
    def gave_up(self) -> bool:
        return self._failures == MAX_FAILURES and not self._chunker.exhausted

    async def pieces(
        self, ahead_s: Buffered = lambda: 0.0, after_calls: bool = False, mid_clause: bool = False
    ) -> Pieces:
        """Yield the speech. With `after_calls`, its synthesis is scheduled behind every call's.

        With `mid_clause`, a chunk may end inside a sound, so the chunks must play without a gap.
        """
        self._ahead_s, self._deadline_slack_s = ahead_s, _DAY_S * after_calls
        while self._failures < MAX_FAILURES and (chunk := await self._next_chunk(mid_clause)):
            is_open, opens = False, chunk
            async with aclosing(self._buffered(self._speak(chunk))) as pieces:
                async for piece in pieces:
                    if piece.opens and is_open:
                        yield _CLOSING
                    yield replace(piece, opens=_joined(opens, piece.opens))
                    is_open, opens = True, None
            if is_open:
                yield _CLOSING
            else:  # A long text with nothing to say must not hog the loop.
                await asyncio.sleep(0)
            if self._samples:  # Until then, it may yet turn out that there is nothing to say.
                self._report_left_out()
        if self.gave_up:
            message = "The voice keeps failing, or has hung: the rest is left out."
            self._report_once(Problem("tts_failed", message))
        if self.text.strip() and not (self._samples or self._reported):
            self._report_once(Problem("nothing_to_say", "The text has nothing that can be spoken."))
        self._report_left_out()

    async def _next_chunk(self, mid_clause: bool) -> Chunk | None:
        fits: Fits | None = self._fits if mid_clause and self._joins(self._options.runner) else None
        chunk = await self._feed.next_chunk(self._ahead_s, fits)
        self.first_chunk_at = self.first_chunk_at or time.monotonic()
        return chunk

    def _joins(self, runner: VoiceRunner) -> bool:
        """Tell whether this voice may begin a clause on its first words."""
        is_able = runner.traits.joins_phrases and self._rtf < MID_CLAUSE_RTF
        return is_able and self._options.profile.starts_mid_clause

    def _fits(self, token: Token) -> bool:
        is_plain = 0 < length(token.spoken) <= MID_CLAUSE_WORD and token.rate == 1
        return is_plain and self._phrasing.runner_for([token]) is self._options.runner

    async def _buffered(self, pieces: Pieces) -> Pieces:
        """Hold back a chunk's start until the rest can follow without a gap. With a voice that is
        slower than real time, the waits then fall between chunks and never inside a word."""
        held, held_s, flowing = list[Piece](), 0.0, False
        async with aclosing(pieces):
            async for piece in pieces:
                held.append(piece)
                held_s += len(piece.pcm) / self._rate
                lag_s = self._left_s * max(0, 1.2 * self._rtf - 1)
                needed_s = self._options.profile.buffer_s + lag_s
                if flowing := flowing or self._ahead_s() + held_s >= needed_s:
                    while held:
                        yield held.pop(0)
        for piece in held:
            yield piece

    async def _speak(self, chunk: Chunk) -> Pieces:
        (tokens, last_cues), before = self._readable(chunk.tokens), self._samples
        self._last_token, self._quiet_s = chunk.tokens[-1] if chunk.tokens else None, 0
        while tokens:
            planned = self._phrasing.take(tokens, self._ahead_s(), bool(chunk.following))
            async with aclosing(self._try(planned, chunk.following)) as pieces:
                async for piece in pieces:
                    yield piece
            if tokens and (pause := self._pause(planned.tokens[-1], is_between_words=True)):
                yield pause
        if last_cues:
            self._phrasing.note_cues(last_cues)
            last_sound_s = self._samples / self._rate - self._quiet_s
            yield Piece(_NO_AUDIO, cues=_timed(last_cues, last_sound_s))
        is_between_words = self._samples > before and not self._chunker.exhausted
        if self._last_token and (pause := self._pause(self._last_token, is_between_words)):
            yield pause

    def _readable(self, tokens: list[Token]) -> tuple[list[Token], list[Cue]]:
        """Return the words that some voice can read, and the cues that none of those follows."""
        runner, readable, cues, unreadable = self._options.runner, [], [], set[str]()
        for token in tokens:
            cues += token.cues
            if not (parts := self._phrasing.readable_parts(token)):
                unreadable |= runner.unreadable_in(token)
            elif token.spoken:
                readable += [replace(parts[0], cues=cues), *parts[1:]]
                cues = []
        if unreadable:
            self._report_once(unspeakable(runner, unreadable))
        return readable, cues

    def _pause(self, last: Token, is_between_words: bool) -> Piece | None:
        usual_s = PAUSES_S.get(last.cut, 0) / self._options.speed * is_between_words
        pause_s = (usual_s if last.pause_s is None else last.pause_s) - self._quiet_s
        start_s, self._left_s, self._quiet_s = self._samples / self._rate, 0, 0
        if (samples := round(pause_s * self._rate)) <= 0:
            return None
        self._samples += samples
        visemes = [Viseme(SILENCE, start_s, self._samples / self._rate)] * self._options.visemes
        return Piece(np.zeros(samples, np.float32), visemes=visemes)

    async def _try(self, planned: PlannedPhrase, following: list[str]) -> Pieces:
        attempts = [planned]
        while attempts:
            attempt, start = attempts.pop(0), self._samples
            try:
                async with aclosing(self._render(attempt, following)) as pieces:
                    async for piece in pieces:
                        yield piece
                self._failures = 0
            except VoiceError as error:
                attempts[:0] = self._retries(attempt, error, has_spoken=self._samples > start)
                following = []

    def _retries(
        self, failed: PlannedPhrase, error: VoiceError, has_spoken: bool
    ) -> list[PlannedPhrase]:
        """Return what to try after a failure: the phrase in halves, the fallback, or nothing."""
        runner, tokens = failed.runner, failed.tokens
        if isinstance(error, PhraseTooLongError) and (halves := _halves(tokens)):
            return [replace(failed, tokens=half) for half in halves]
        other = None if has_spoken else runner.fallback
        if other and not any(map(other.unreadable_in, tokens)):
            message = f"{error} {other.voice.name} speaks in its place."
            self._report_once(Problem("tts_fallback", message, lost=False))
            return [replace(failed, runner=other)]
        took_long = isinstance(error, VoiceHungError | VoiceBusyError) and not runner.fallback
        weight = MAX_FAILURES if took_long else 1
        self._failures = min(self._failures + weight, MAX_FAILURES)
        self._report_once(Problem("tts_failed", str(error)))
        return []

    async def _render(self, planned: PlannedPhrase, following: list[str]) -> Pieces:
        runner = self._runner = planned.runner
        if runner.fallback and (hang := runner.recent_hang):
            raise hang
        at_s, untimed = self._samples / self._rate, deque(planned.tokens)
        phrase = planned.phrase(following, is_awaited=not self._samples and self._joins(runner))
        renderer = PhraseRenderer(runner, phrase, self._rate, self._options.visemes)
        async with aclosing(renderer.render(self._due)) as render:
            async for block in render:
                if not block:
                    part = await self._feed.next_part(self._ahead_s, self._fits)
                    renderer.extend(part.tokens, part.following)
                    untimed += part.tokens
                    self._last_token = part.tokens[-1]
                    yield Piece(_NO_AUDIO, opens=part)
                    continue
                self._samples += len(block.pcm)
                self._left_s, self._quiet_s = renderer.left_s, renderer.post.quiet_s
                yield self._piece(block, untimed, at_s)

    def _piece(self, block: Block, untimed: deque[Token], at_s: float) -> Piece:
        """Give the block's times to the next of the `untimed` words. Its phrase began at `at_s`."""
        piece = Piece(block.pcm, visemes=shifted(block.visemes, at_s))
        for start_s, end_s in block.spans:
            token = untimed.popleft()
            piece.cues.extend(_timed(token.cues, at_s + start_s))
            if text := self.text[token.start : token.end]:
                piece.words.append(Word(text, token.end, at_s + start_s, at_s + end_s))
        return piece

    def _due(self) -> float:
        return time.monotonic() + self._ahead_s() + self._deadline_slack_s

    def _report_left_out(self) -> None:
        for hidden in self._chunker.left_out:
            self._report_once(left_out(hidden))

    def _report_once(self, problem: Problem) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            self._report(problem)


def _timed(cues: list[Cue], start_s: float) -> list[TimedCue]:
    return [TimedCue(cue.name, cue.text_end, start_s) for cue in cues]


def _joined(chunk: Chunk | None, part: Chunk | None) -> Chunk | None:
    """Put a chunk that has made no sound yet together with the part that continues it."""
    if chunk and part:
        return Chunk(chunk.source + part.source, chunk.tokens + part.tokens, part.following)
    return chunk or part


def _halves(tokens: list[Token]) -> list[list[Token]]:
    if len(tokens) > 1:
        return [tokens[: len(tokens) // 2], tokens[len(tokens) // 2 :]]
    spoken, middle = tokens[0].spoken, len(tokens[0].spoken) // 2
    cut = space if (space := spoken.rfind(" ", 0, middle + 1)) > 0 else middle
    first = replace(tokens[0], spoken=spoken[:cut], pronunciation=None)
    rest = replace(first, start=first.end, spoken=spoken[cut:].strip(), cues=[])
    return [[first], [rest]] if cut else []
