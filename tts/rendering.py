"""Renders one phrase with one voice."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

import numpy as np

from .growing import NEEDS_WORDS, GrowingPhrase
from .postprocess import PostProcessor, gain_for, speech_level
from .runner import Deadline, VoiceRunner
from .timing import Span, WordTimer
from .voice import Phrase, Samples, VoiceError

# A streaming voice keeps more trailing silence, so that the listener doesn't run dry in a pause.
STREAMED_TAIL_S, TAIL_S = 0.1, 0.04

Block = tuple[Samples, list[Span]]


class PhraseRenderer:
    """Runs a voice on a phrase, post-processes the audio, and times the words."""

    def __init__(self, runner: VoiceRunner, phrase: Phrase, rate: int) -> None:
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

    def extend(self, words: Sequence[str], following: Sequence[str]) -> None:
        assert isinstance(self._phrase, GrowingPhrase)
        self._phrase.extend(words, following)
        self._timer.add_words(words)

    async def render(self, due: Deadline) -> AsyncGenerator[Block | None, None]:
        """Yield blocks of audio, each with the times of the next words. Raises VoiceError.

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
                    if not runner.voice.streams:
                        whole.append(audio.pcm)
                        continue
                    pcm, count = self._processed(audio.pcm), count + 1
                    if self._made_s:
                        spans = timer.take_exact(post.trimmed_s)
                        # The voice's own times may still come in its second block.
                        if count > 1 and not is_growing:
                            spans += timer.take_estimated(self._made_s, is_final=False)
                        yield pcm, spans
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
        yield pcm, spans + timer.take_estimated(self._made_s, is_final=not failure)
        if failure:
            raise failure

    def _processed(self, pcm: Samples, last: bool = False) -> Samples:
        pcm = self.post.add(pcm, last)
        self._made_s += len(pcm) / self._rate
        self.left_s = max(0, self._expected_s - self._made_s)
        return pcm
