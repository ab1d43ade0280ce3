"""Renders one phrase with one voice."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import numpy as np

from .postprocess import PostProcessor, gain_for, speech_level
from .runner import Deadline, VoiceRunner
from .timing import Span, WordTimer
from .voice import Phrase, Samples, VoiceError

# A streaming voice keeps more trailing silence, so that the listener doesn't run dry in a pause.
STREAMED_TAIL_S, TAIL_S = 0.1, 0.04


class PhraseRenderer:
    """Runs a voice on a phrase, post-processes the audio, and times the words."""

    def __init__(self, runner: VoiceRunner, phrase: Phrase, rate: int) -> None:
        self._runner, self._rate, voice = runner, rate, runner.voice
        self._stretch = 1 if voice.takes_speed else phrase.speed
        style = phrase.style if voice.takes_style else None
        self._phrase = Phrase(phrase.words, phrase.speed / self._stretch, style)
        tail_s = STREAMED_TAIL_S if voice.streams else TAIL_S
        self.post = PostProcessor(voice.rate, rate, self._stretch, tail_s)
        self.post.gain = 1 if runner.is_stepwise else gain_for(runner.level)
        self._expected_s, self._made_s = runner.expected_s(phrase), 0.0
        self.left_s = self._expected_s
        self._timer = WordTimer(phrase.words, self._expected_s)

    async def render(self, due: Deadline) -> AsyncGenerator[tuple[Samples, list[Span]], None]:
        """Yield blocks of audio, each with the times of the next words. Raises VoiceError."""
        runner, timer, post = self._runner, self._timer, self.post
        whole, count, failure = [np.zeros(0, np.float32)], 0, None
        try:
            async with aclosing(runner.render(self._phrase, due)) as blocks:
                async for audio in blocks:
                    timer.set_times(audio.word_times, self._stretch)
                    if not runner.voice.streams:
                        whole.append(audio.pcm)
                        continue
                    pcm, count = self._processed(audio.pcm), count + 1
                    if self._made_s:
                        spans = timer.take_exact(post.trimmed_s)
                        if count > 1:  # The voice's own times may still come in its second block.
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
