"""Renders one phrase with one voice."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .growing import NEEDS_WORDS, GrowingPhrase
from .phrasing import pronunciations_of
from .postprocess import PostProcessor, gain_for, speech_level
from .running.runner import Deadline, VoiceRunner
from .text.tokens import Token
from .timing import Span, WordTimer
from .visemes.shapes import SILENCE, TimedAudio, Viseme
from .visemes.track import estimated, shifted, shut_in_pauses, within, word_phonemes
from .voice import Phrase, Samples, VoiceError

# A streaming voice keeps more trailing silence, so that the listener doesn't run dry in a pause.
STREAMED_TAIL_S, TAIL_S = 0.1, 0.04


class Block(NamedTuple):
    """Audio, the times of the next words, and the audio's mouth shapes if they are wanted."""

    pcm: Samples
    spans: list[Span]
    visemes: list[Viseme]


class PhraseRenderer:
    """Runs a voice on a phrase, post-processes the audio, and times its words and visemes."""

    def __init__(self, runner: VoiceRunner, phrase: Phrase, rate: int, visemes: bool) -> None:
        self._runner, self._rate, voice = runner, rate, runner.voice
        self._stretch = 1 if voice.takes_speed else phrase.speed
        style = phrase.style if voice.takes_style else None
        self._phrase = replace(phrase, speed=phrase.speed / self._stretch, style=style)
        tail_s = (STREAMED_TAIL_S if voice.streams else TAIL_S) / max(1, phrase.speed)
        self.post = PostProcessor(voice.rate, rate, self._stretch, tail_s)
        self.post.gain = 1 if runner.is_stepwise else gain_for(runner.level)
        self._expected_s, self._made_s = runner.expected_s(phrase), 0.0
        self.left_s = self._expected_s
        self._timer = WordTimer(phrase.words, self._expected_s)
        self._wants_visemes, self._visemes = visemes, list[Viseme]()
        # An estimate's phonemes are found ahead, unless the voice is likely to give its own.
        self._phonemes = self._find_phonemes() if visemes and not runner.is_stepwise else None

    def extend(self, tokens: Sequence[Token], following: Sequence[str]) -> None:
        assert isinstance(self._phrase, GrowingPhrase)
        words = [token.spoken for token in tokens]
        self._phrase.extend(words, pronunciations_of(tokens), following)
        self._timer.add_words(words)
        self._phonemes = None

    async def render(self, due: Deadline) -> AsyncGenerator[Block | None, None]:
        """Yield the phrase's blocks. Raises VoiceError.

        A growing phrase also yields None, after which it has to be extended.
        """
        runner, timer, post = self._runner, self._timer, self.post
        is_growing = isinstance(self._phrase, GrowingPhrase)
        whole, count, failure = [np.zeros(0, np.float32)], 0, None
        try:
            async with aclosing(runner.render(self._phrase, due)) as blocks:
                async for audio in blocks:
                    if audio is NEEDS_WORDS:
                        yield None
                        continue
                    timer.set_times(audio.word_times, self._stretch)
                    self._visemes += audio.visemes if isinstance(audio, TimedAudio) else ()
                    if not runner.voice.streams:
                        whole.append(audio.pcm)
                        continue
                    pcm, count = self._processed(audio.pcm), count + 1
                    if self._made_s:
                        spans = timer.take_exact(post.trimmed_s)
                        # The voice's own times may still come in its second block.
                        if count > 1 and not is_growing:
                            spans += timer.take_estimated(self._made_s, is_final=False)
                        yield Block(pcm, spans, await self._visemes_of(pcm))
        except VoiceError as error:
            if not self._made_s:
                raise
            failure = error  # The audio that has begun still has to fade out.
        if len(pcm := np.concatenate(whole)) and not runner.is_stepwise:
            post.gain = gain_for(speech_level(pcm, runner.voice.rate))
        pcm = self._processed(pcm, last=True)
        if not self._made_s:
            raise VoiceError(f"The voice {runner.voice.name} gave no sound.")
        spans = timer.take_exact(post.trimmed_s, self._made_s)
        spans += timer.take_estimated(self._made_s, is_final=not failure)
        yield Block(pcm, spans, await self._visemes_of(pcm, self._made_s))
        if failure:
            raise failure

    async def _visemes_of(self, pcm: Samples, total_s: float | None = None) -> list[Viseme]:
        """Return the shapes of the block that was processed last."""
        start_s, trimmed_s = self._made_s - len(pcm) / self._rate, self.post.trimmed_s
        if not (self._wants_visemes and len(pcm)):
            return []
        if self._visemes:
            known = shifted(self._visemes, -trimmed_s, self._stretch)
            visemes = within(known, start_s, self._made_s, other=SILENCE)
        else:
            self._phonemes = self._phonemes or self._find_phonemes()
            spans = self._timer.all_spans(trimmed_s, total_s)
            visemes = estimated(await self._phonemes, spans, start_s, self._made_s)
        return shut_in_pauses(visemes, pcm, self._rate)

    def _find_phonemes(self) -> asyncio.Future[list[str]]:
        return asyncio.get_running_loop().run_in_executor(None, word_phonemes, self._phrase)

    def _processed(self, pcm: Samples, last: bool = False) -> Samples:
        pcm = self.post.add(pcm, last)
        self._made_s += len(pcm) / self._rate
        self.left_s = max(0, self._expected_s - self._made_s)
        return pcm
