"""Runs a voice on the right thread, tracks its speed and loudness, and handles hangs."""

import inspect
import logging
import math
import time
from collections.abc import Callable, Generator
from contextlib import aclosing
from typing import cast

import numpy as np

from ...languages.known import language_for
from ...languages.scripts import SYLLABLE_S, length, scripts_in
from ...runtime.cost import Cost, measured
from ...runtime.scheduler import Scheduler
from ..growing import NEEDS_WORDS
from ..postprocess import speech_level
from ..text.readings import RARE_HAN, PinyinDictionary
from ..text.tokens import Token
from ..traits import traits_of
from ..visemes.shapes import TimedAudio
from ..voice import Audio, Phrase, Samples, Voice, VoiceBusyError, VoiceError
from .busy import BusyWait
from .hangs import Hangs
from .job import AudioBlocks, SynthesisJob
from .step import StepLimits, WatchedStep

log = logging.getLogger(__name__)

TIMEOUT_S = 10.0  # Each block may take this long, plus three times the phrase's expected work.
SHARED_STEP_S = 2.0  # In place of that, a step may hold up the other voices for this long.
QUEUE_TIMEOUT_S = 30.0
WARM_UP_TIMEOUT_S = 600.0  # torch may compile the model.

Deadline = Callable[[], float]  # Returns when the next audio is needed, on `time.monotonic()`.


class VoiceRunner:
    """Runs one voice for all calls."""

    def __init__(
        self, voice: Voice, scripts: frozenset[str] | None = None, stepper: Scheduler | None = None
    ) -> None:
        """`scripts` are the writing systems that the voice can read, or None for all.

        Give a `stepper` for a voice whose steps are short, can be interleaved and are evenly loud.
        Each step then runs on that scheduler, and only when its audio is needed.
        """
        self.voice, self._scripts, self._stepper = voice, scripts, stepper
        self.traits = traits_of(voice)
        self.is_stepwise = stepper is not None
        self.fallback: VoiceRunner | None = None
        self.others: list[VoiceRunner] = []
        """The other voices that are loaded."""
        self.has_scripts = scripts is not None
        self.rtf = 0.0
        """The real-time factor: a moving average of the seconds of work per second of audio."""
        self.first_audio_s = 0.0
        self.pace = 1.0
        """The duration of its speech, relative to an ordinary speaker's."""
        self.level: float | None = None
        """A moving average of the RMS of its speech."""
        self.warm_up_pcm: Samples = np.zeros(0, np.float32)
        self.cost_per_s = Cost()
        """What a second of audio cost at the warm-up."""
        self._thread: Scheduler | None = None
        self._hangs = Hangs(voice)
        self._pinyin = PinyinDictionary() if self.traits.reads_pinyin else None

    @property
    def overdue_s(self) -> float:
        """How overdue the work waiting for its thread is. A remote voice has no thread."""
        if self._stepper:
            return self._stepper.overdue_s()
        # A job that runs here makes a whole phrase, of which only the start was due.
        return self._thread.overdue_s(count_running=False) if self._thread else 0

    @property
    def recent_hang(self) -> VoiceError | None:
        return self._hangs.recent

    def unreadable(self, word: str) -> set[str]:
        return set() if self._scripts is None else scripts_in(word) - self._scripts

    def unreadable_in(self, token: Token) -> set[str]:
        """Return the scripts that keep it from saying a word, whose pronunciation may be given."""
        alphabet = token.pronunciation.alphabet if token.pronunciation else None
        if alphabet == "ipa" and self.traits.takes_ipa:
            return set()
        if alphabet != "pinyin" and self._pinyin and self._pinyin.lacks(token.spoken):
            return {RARE_HAN}
        return self.unreadable(token.spoken)

    def expected_s(self, phrase: Phrase) -> float:
        return length(phrase.text) * SYLLABLE_S * self.pace / phrase.speed

    async def warm_up(self) -> None:
        """Measure the voice, after a first run unless it has warmed itself. Raises VoiceError."""
        text = language_for(self.voice.language).sample
        for _ in range(1 if self.is_stepwise else 2):
            self.rtf = self.first_audio_s = 0
            with measured() as cost:
                blocks = self.render(Phrase(text.split()), time.monotonic, WARM_UP_TIMEOUT_S)
                parts = [audio.pcm async for audio in blocks]
            if sum(map(len, parts)):
                self.warm_up_pcm = np.concatenate(parts)
                self.cost_per_s = cost * (self.voice.rate / len(self.warm_up_pcm))

    async def render(self, phrase: Phrase, due: Deadline, timeout_s: float = 0) -> AudioBlocks:
        """Yield a phrase's audio. A timeout of 0 is derived from its length. Raises VoiceError."""
        expected_s = self.expected_s(phrase)
        timeout_s = timeout_s or TIMEOUT_S + 3 * self.rtf * expected_s
        made = self._run_steps if self._stepper else self._run_jobs
        try:
            async with aclosing(made(phrase, due, timeout_s)) as blocks:
                async for audio in blocks:
                    yield audio
        except VoiceError:
            raise
        except TimeoutError:
            raise self._hangs.note(timeout_s) from None
        except Exception as error:
            log.exception("The voice %s raised an exception", self.voice.name)
            message = f"The voice {self.voice.name} failed ({type(error).__name__})."
            raise VoiceError(message) from error

    async def close(self) -> None:
        if self._thread:
            self._thread.close()
        closed = getattr(self.voice, "close", lambda: None)()
        if inspect.isawaitable(closed):
            await closed

    async def _run_steps(self, phrase: Phrase, due: Deadline, timeout_s: float) -> AudioBlocks:
        stepper = self._stepper
        assert stepper
        steps = cast(Generator[Audio, None, None], self.voice.synthesize(phrase))
        elapsed_s, samples = 0.0, 0
        share_s = min(timeout_s, timeout_s - TIMEOUT_S + SHARED_STEP_S)
        limits = StepLimits(QUEUE_TIMEOUT_S + timeout_s, share_s, timeout_s)

        def step() -> tuple[Audio | None, float]:
            """Run up to the next result. Steps without one follow at once while they are urgent."""
            began = time.monotonic()
            while (audio := next(steps, None)) and _is_blank(audio):
                if stepper.should_give_way():
                    break
            return audio, time.monotonic() - began

        try:
            while True:
                audio, step_s = await WatchedStep(stepper, self._hangs, limits).run(step, due())
                elapsed_s += step_s
                if audio is None:
                    break
                samples += len(audio.pcm)
                yield audio
        finally:  # Close it on its own thread, where a step may still be running.
            stepper.submit(steps.close, due())
        if samples:
            self.rtf = _moving_average(self.rtf, elapsed_s * self.voice.rate / samples)

    async def _run_jobs(self, phrase: Phrase, due: Deadline, timeout_s: float) -> AudioBlocks:
        """Run the phrase as a job, and again for as long as a busy service is worth waiting for."""
        waits = BusyWait(due(), has_fallback=self.fallback is not None)
        while True:
            try:
                async with aclosing(self._run_job(phrase, due, timeout_s)) as blocks:
                    async for audio in blocks:
                        yield audio
                return
            except VoiceBusyError as busy:
                await waits.wait(busy)

    async def _run_job(self, phrase: Phrase, due: Deadline, timeout_s: float) -> AudioBlocks:
        if not (self._thread or inspect.isasyncgenfunction(self.voice.synthesize)):
            self._thread = Scheduler(self.voice.name)
        expected_s, parts = self.expected_s(phrase), list[Samples]()
        job = SynthesisJob(self.voice, phrase, self._hangs, timeout_s, 10 + 4 * expected_s)
        async with aclosing(job.run(self._thread, due(), QUEUE_TIMEOUT_S + timeout_s)) as made:
            async for audio in made:
                parts.append(audio.pcm)
                yield audio
        if not job.seconds:
            return
        self.rtf = _moving_average(self.rtf, job.elapsed_s / job.seconds)
        self.first_audio_s = _moving_average(self.first_audio_s, job.first_audio_s)
        if expected_s > 1:
            pace = min(max(self.pace * job.seconds / expected_s, 0.5), 2)
            self.pace = _moving_average(self.pace, pace)
        if level := speech_level(np.concatenate(parts), self.voice.rate):
            self.level = math.sqrt(_moving_average((self.level or 0) ** 2, level**2))


def _is_blank(audio: Audio) -> bool:
    has_times = audio.word_times or isinstance(audio, TimedAudio)
    return not (len(audio.pcm) or has_times or audio is NEEDS_WORDS)


def _moving_average(average: float, latest: float) -> float:
    return average + (latest - average) * (0.3 if average else 1)
