"""Parakeet as a recogniser: when each window is heard, and on which thread."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from ....languages.known import language_for
from ....media.audio import HEAR_FRAME, HEAR_RATE, Samples
from ....runtime.models.files import ModelError
from ....runtime.models.sessions import stopped_on_exit
from ....runtime.scheduler import URGENT_S, Scheduler
from ....runtime.spare_time import SpareTime
from ....runtime.tasks import Tasks
from ...protocol import MAX_UTTERANCE_S, SttContext, SttStream, Transcript
from ...segments import ends_quietly, without_last_word
from ...utterance import RECORDING_S, UtteranceStt, came_at_once
from .capabilities import LANGUAGES, MODEL, PARAKEET
from .model import ParakeetModel, Recognition
from .pieces import Vocabulary
from .windows import Heard

# Even on a busy server, a window is heard once this much audio waits, so that little is left to do
# when the caller stops.
BEHIND_S = 4.5

_Run = Callable[[Callable[[], Recognition]], Awaitable[Recognition]]


class Parakeet(UtteranceStt):
    """Constructing it loads it. With no `language`, it writes whichever of its own it hears."""

    capabilities = PARAKEET

    def __init__(self, model: str, language: str | None, scheduler: Scheduler) -> None:
        if language and language not in LANGUAGES:
            known = ", ".join(sorted(LANGUAGES))
            raise ModelError(f"{model} knows no language {language!r}, but only {known}.")
        self._model, self._language = ParakeetModel(model, language), language
        self._model.recognize(np.zeros(HEAR_RATE, np.float32), Vocabulary())
        self._scheduler, self._unhurried = scheduler, Scheduler("recordings")
        self.spare_time = SpareTime("partials", scheduler)

    def stream(self, on_partial: Callable[[Transcript], None]) -> SttStream:
        return _Stream(self, on_partial)

    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        return await self.finish(Utterance(), pcm, context)

    async def close(self) -> None:
        self._unhurried.close()
        self.spare_time.close()

    async def finish(self, utterance: "Utterance", pcm: Samples, context: SttContext) -> Transcript:
        """Hear the rest of `pcm`. A long rest is an upload, and live turns go before it."""
        is_upload = len(pcm) - utterance.heard.end > RECORDING_S * HEAR_RATE
        return await self.hear(utterance, pcm, context, self.soon if is_upload else self.at_once)

    async def hear(
        self, utterance: "Utterance", pcm: Samples, context: SttContext, run: _Run
    ) -> Transcript:
        """Bring `utterance.heard` up to the end of `pcm`, and return all of its words."""
        language = language_for(self._language)
        vocabulary = Vocabulary(
            [*context.vocabulary, *language.digit_names * context.expects_digits]
        )
        with stopped_on_exit() as options:
            while (heard := utterance.heard).end < len(pcm):
                start, end = heard.next_window(len(pcm))
                window = pcm[start:end], vocabulary, start / HEAR_RATE, options
                result = await run(partial(self._model.recognize, *window))
                features = tuple(result.features.tolist())
                utterance.heard = heard.including(start, end, result.words, features)
        text = language.write_numbers(" ".join(word.text for word in heard.words))
        return Transcript(
            re.sub(r"^[^\W\d]+(?![^\s,.?!'])", _capitalised, text),
            fmean(word.confidence for word in heard.words) if heard.words else None,
            self._language,
            words=tuple(heard.words),
            features=heard.features,
        )

    async def at_once(self, job: Callable[[], Recognition]) -> Recognition:
        return await self._scheduler.run(job, time.monotonic())

    async def soon(self, job: Callable[[], Recognition]) -> Recognition:
        return await self._unhurried.run(job, time.monotonic() + 2 * URGENT_S)


class Utterance:
    def __init__(self) -> None:
        self.frames: list[Samples] = []
        self.began_at, self.heard = time.monotonic(), Heard()
        self.ahead: asyncio.Task[None] | None = None
        """A run that nobody waits for yet."""
        self.pause_at: int | None = None
        """Where the voice stopped, if that run began there and the voice has not gone on."""

    @property
    def length(self) -> int:
        return len(self.frames) * HEAR_FRAME

    @property
    def is_upload(self) -> bool:
        return came_at_once(self.length / HEAR_RATE, self.began_at)

    def stop(self) -> None:
        if self.ahead:
            self.ahead.cancel()
        self.ahead = self.pause_at = None


class _Stream:
    """Hears the caller while they speak. A run begins as each pause does, and is the final
    transcript if only silence follows."""

    def __init__(self, stt: Parakeet, on_partial: Callable[[Transcript], None]) -> None:
        self._stt, self._on_partial = stt, on_partial
        self._utterance, self._tasks = Utterance(), Tasks()

    def push(self, frame: Samples) -> None:
        if not self._utterance.frames:
            self._utterance.began_at = time.monotonic()
        if self._utterance.length < MAX_UTTERANCE_S * HEAR_RATE:
            self._utterance.frames.append(frame)

    def request_partial(self, context: SttContext, in_pause: bool = False) -> None:
        utterance, spare_time = self._utterance, self._stt.spare_time
        utterance.pause_at, waiting = None, utterance.length - utterance.heard.end
        is_running = utterance.ahead and not utterance.ahead.done()
        if waiting <= 0 or utterance.is_upload or (is_running and not in_pause):
            return
        if spare_time.is_free(at_once=in_pause):
            utterance.stop()
            run, utterance.pause_at = spare_time.run, utterance.length if in_pause else None
        elif waiting > BEHIND_S * HEAR_RATE and not is_running:
            run = self._stt.soon
        else:
            return
        pcm = np.concatenate(utterance.frames)
        utterance.ahead = self._tasks.spawn(self._hear_ahead(utterance, pcm, context, run))

    def flush(self, context: SttContext) -> asyncio.Future[Transcript]:
        utterance, pcm = self._utterance, np.concatenate(self._utterance.frames)
        if utterance.pause_at and ends_quietly(pcm, utterance.pause_at):
            pcm = pcm[: utterance.pause_at]
        else:
            utterance.stop()
        return self._tasks.keep(asyncio.create_task(self._finish(utterance, pcm, context)))

    def reset(self) -> None:
        if not self._utterance.pause_at:  # Otherwise a flush may be waiting for it.
            self._utterance.stop()
        self._utterance = Utterance()

    async def close(self) -> None:
        await self._tasks.close()

    async def _hear_ahead(
        self, utterance: Utterance, pcm: Samples, context: SttContext, run: _Run
    ) -> None:
        transcript = await self._stt.hear(utterance, pcm, context, run)
        if utterance.pause_at == len(pcm):
            self._show(utterance, replace(transcript, is_stable=True))
        else:
            self._show(utterance, replace(transcript, text=without_last_word(transcript.text)))

    async def _finish(self, utterance: Utterance, pcm: Samples, context: SttContext) -> Transcript:
        if utterance.ahead:
            await asyncio.wait([utterance.ahead])
        self._show(utterance, transcript := await self._stt.finish(utterance, pcm, context))
        return transcript

    def _show(self, utterance: Utterance, transcript: Transcript) -> None:
        if utterance is self._utterance and transcript.text:
            self._on_partial(transcript)


def _capitalised(word: re.Match[str]) -> str:
    """The model leaves the capital off some turns. "iPhone" keeps its own."""
    return word[0].capitalize() if word[0].islower() else word[0]


def load(model: str, language: str | None, scheduler: Scheduler) -> Parakeet:
    return Parakeet(MODEL if model == "parakeet" else model, language, scheduler)
