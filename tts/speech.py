"""Turns text that is still being written into audio with word times."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace

import numpy as np

from .feed import Buffered, TextFeed
from .growing import GrowingPhrase, joins_phrases
from .hangs import VoiceHungError
from .profiles import DEFAULT_PROFILE, Profile
from .rendering import PhraseRenderer
from .runner import VoiceRunner
from .text.chunker import OVERRUN, Chunk, Chunker, Fits
from .text.scripts import SYLLABLE_S, length, script_name
from .text.tokens import Cut, Token
from .voice import Phrase, PhraseTooLongError, Samples, VoiceError

MIN_SPEED, MAX_SPEED = 0.25, 4.0
MAX_STYLE_CHARS = 1000
# The pause between two chunks depends on the kind of cut.
PAUSES_S = {Cut.CLAUSE: 0.16, Cut.SENTENCE: 0.3, Cut.PARAGRAPH: 0.5}
# A voice that runs in steps works further ahead, since its steps give way to urgent work.
LOOK_AHEAD_S, STEPWISE_LOOK_AHEAD_S = 1.0, 3.0
MAX_FAILURES = 3  # This many in a row end the speech. So does one hang, since it takes so long.
# A clause is begun early only by a voice that is this fast, and with words that are this short.
MID_CLAUSE_RTF, MID_CLAUSE_WORD = 0.7, 30
_DAY_S = 86_400


@dataclass(frozen=True)
class SpeechOptions:
    """The voice that speaks a text, and its settings."""

    runner: VoiceRunner
    profile: Profile = DEFAULT_PROFILE
    speed: float = 1.0
    style: str | None = None

    @property
    def rtf(self) -> float:
        """The voice's real-time factor at this speed. Audio is made whole, and then stretched."""
        return self.runner.rtf * (1 if self.runner.voice.takes_speed else self.speed)


@dataclass(frozen=True)
class Word:
    text: str
    text_end: int
    """The offset at which the word ends in the whole text."""
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Piece:
    """The next block of audio, and the words that start near it or after it."""

    pcm: Samples
    words: list[Word] = field(default_factory=list)
    opens: Chunk | None = None
    """The chunk that this piece begins, if it is the chunk's first."""
    closes: bool = False


@dataclass(frozen=True)
class Problem:
    """Part of the text went unspoken, or was spoken by the fallback voice."""

    code: str
    message: str
    lost: bool = True


_NO_AUDIO: Samples = np.zeros(0, np.float32)
_CLOSING = Piece(_NO_AUDIO, closes=True)

Pieces = AsyncGenerator[Piece, None]
OnProblem = Callable[[Problem], None]
Attempt = tuple[VoiceRunner, list[Token]]


class SpeechStream:
    """Speaks one text. A chunk is synthesised only when its first piece is requested."""

    def __init__(self, options: SpeechOptions, rate: int, report: OnProblem) -> None:
        """`report` is called once for each distinct problem, and the speech continues."""
        self._options, self._rate, self._report = options, rate, report
        voice = options.runner.voice
        self._chunker = Chunker(voice.language, options.profile, voice.streams)
        self._feed = TextFeed(self._chunker)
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
        runner, profile = self._options.runner, self._options.profile
        if runner.is_stepwise:
            return STEPWISE_LOOK_AHEAD_S + profile.buffer_s
        whole_s = self._options.rtf * OVERRUN * profile.chunk * SYLLABLE_S / self._options.speed
        wait_s = runner.first_audio_s if runner.voice.streams else whole_s
        return min(LOOK_AHEAD_S + profile.buffer_s + 1.5 * wait_s, 30)

    def write(self, text: str) -> None:
        self._feed.write(text)

    def finish(self) -> None:
        self._feed.finish()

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
        if self.gave_up:
            message = "The voice keeps failing, or has hung: the rest is left out."
            self._report_once(Problem("tts_failed", message))
        if self.text.strip() and not (self._samples or self._reported):
            self._report_once(Problem("nothing_to_say", "The text has nothing that can be spoken."))

    async def _next_chunk(self, mid_clause: bool) -> Chunk | None:
        is_able = joins_phrases(self._options.runner.voice) and self._options.rtf < MID_CLAUSE_RTF
        is_wanted = mid_clause and self._options.profile.starts_mid_clause
        fits: Fits | None = self._fits if is_able and is_wanted else None
        chunk = await self._feed.next_chunk(self._ahead_s, fits)
        self.first_chunk_at = self.first_chunk_at or time.monotonic()
        return chunk

    def _fits(self, token: Token) -> bool:
        is_short = 0 < length(token.spoken) <= MID_CLAUSE_WORD
        return is_short and not self._options.runner.unreadable(token.spoken)

    async def _buffered(self, pieces: Pieces) -> Pieces:
        """Hold back a chunk's start until the rest can follow without a gap. With a voice that is
        slower than real time, the waits then fall between chunks and never inside a word."""
        held, held_s, flowing = list[Piece](), 0.0, False
        async with aclosing(pieces):
            async for piece in pieces:
                held.append(piece)
                held_s += len(piece.pcm) / self._rate
                lag_s = self._left_s * max(0, 1.2 * self._options.rtf - 1)
                needed_s = self._options.profile.buffer_s + lag_s
                if flowing := flowing or self._ahead_s() + held_s >= needed_s:
                    while held:
                        yield held.pop(0)
        for piece in held:
            yield piece

    async def _speak(self, chunk: Chunk) -> Pieces:
        before, self._quiet_s = self._samples, 0
        runner, tokens = self._readable([token for token in chunk.tokens if token.spoken])
        attempts, following = [(runner, tokens)] if tokens else [], chunk.following
        self._last_token = chunk.tokens[-1] if chunk.tokens else None
        while attempts:
            attempt, start = attempts.pop(0), self._samples
            try:
                async with aclosing(self._render(*attempt, following)) as pieces:
                    async for piece in pieces:
                        yield piece
                self._failures = 0
            except VoiceError as error:
                attempts[:0] = self._retries(attempt, error, has_spoken=self._samples > start)
                following = []
        last, self._left_s = self._last_token or Token(0, 0, ""), 0
        pause_s = last.pause_s
        if pause_s is None and self._samples > before and not self._chunker.exhausted:
            pause_s = PAUSES_S.get(last.cut, 0) / self._options.speed
        if (samples := round(((pause_s or 0) - self._quiet_s) * self._rate)) > 0:
            self._samples += samples
            yield Piece(np.zeros(samples, np.float32))

    def _readable(self, tokens: list[Token]) -> Attempt:
        """Switch to the fallback, or drop words, where the voice would garble their script."""
        runner = self._options.runner
        unreadable = {script for token in tokens for script in runner.unreadable(token.spoken)}
        other = runner.fallback
        if unreadable and other and not any(other.unreadable(token.spoken) for token in tokens):
            runner = other
        elif unreadable:
            self._report_once(unspeakable(runner, unreadable))
            tokens = [token for token in tokens if not runner.unreadable(token.spoken)]
        return runner, tokens

    def _retries(self, failed: Attempt, error: VoiceError, has_spoken: bool) -> list[Attempt]:
        """Return what to try after a failure: the phrase in halves, the fallback, or nothing."""
        runner, tokens = failed
        if isinstance(error, PhraseTooLongError) and (halves := _halves(tokens)):
            return [(runner, half) for half in halves]
        other = None if has_spoken else runner.fallback
        if other and not any(other.unreadable(token.spoken) for token in tokens):
            message = f"{error} {other.voice.name} speaks in its place."
            self._report_once(Problem("tts_fallback", message, lost=False))
            return [(other, tokens)]
        weight = MAX_FAILURES if isinstance(error, VoiceHungError) and not runner.fallback else 1
        self._failures = min(self._failures + weight, MAX_FAILURES)
        self._report_once(Problem("tts_failed", str(error)))
        return []

    async def _render(
        self, runner: VoiceRunner, tokens: list[Token], following: list[str]
    ) -> Pieces:
        if runner.fallback and (hang := runner.recent_hang):
            raise hang
        options, at, untimed = self._options, self._samples / self._rate, deque(tokens)
        settings = [token.spoken for token in tokens], options.speed, options.style
        phrase = GrowingPhrase(*settings, [*following]) if following else Phrase(*settings)
        renderer = PhraseRenderer(runner, phrase, self._rate)
        async with aclosing(renderer.render(self._due)) as render:
            async for block in render:
                if not block:
                    part = await self._feed.next_part(self._ahead_s, self._fits)
                    renderer.extend([token.spoken for token in part.tokens], part.following)
                    untimed += part.tokens
                    self._last_token = part.tokens[-1]
                    yield Piece(_NO_AUDIO, opens=part)
                    continue
                pcm, spans = block
                self._samples += len(pcm)
                self._left_s, self._quiet_s = renderer.left_s, renderer.post.quiet_s
                words = [
                    self._word(untimed.popleft(), at + start, at + end) for start, end in spans
                ]
                yield Piece(pcm, [word for word in words if word.text])

    def _word(self, token: Token, start_s: float, end_s: float) -> Word:
        return Word(self.text[token.start : token.end], token.end, start_s, end_s)

    def _due(self) -> float:
        return time.monotonic() + self._ahead_s() + self._deadline_slack_s

    def _report_once(self, problem: Problem) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            self._report(problem)


def unspeakable(runner: VoiceRunner, scripts: set[str]) -> Problem:
    names = " or ".join(sorted({script_name(script) for script in scripts})[:3])
    hint = "Use --language zh, or" if "CJK" in scripts else "Use"
    message = f"The voice {runner.voice.name} can't speak {names} text. {hint} a voice that can."
    return Problem("unsupported_script", message)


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
    rest = replace(tokens[0], start=tokens[0].end, spoken=spoken[cut:].strip())
    return [[replace(tokens[0], spoken=spoken[:cut])], [rest]] if cut else []
