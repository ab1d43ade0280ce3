"""Runs a voice's generator once, and watches for hangs and unusable output."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing, nullcontext, suppress
from typing import Any, cast

import numpy as np

from ...runtime.scheduler import Scheduler
from ..visemes.shapes import TimedAudio
from ..voice import Audio, Phrase, Voice, VoiceError
from .hangs import Hangs

AudioBlocks = AsyncGenerator[Audio, None]

# After a stall of the event loop, a timer can run before the audio that came meanwhile is read.
GRACE_S = 0.1


class SynthesisJob:
    """Synthesises one phrase without pausing, so that a slow listener never blocks the voice."""

    def __init__(
        self, voice: Voice, phrase: Phrase, hangs: Hangs, timeout_s: float, max_s: float
    ) -> None:
        """`timeout_s` bounds each block's wait. `max_s` stops a voice that babbles endlessly."""
        self._voice, self._phrase, self._timeout_s, self._max_s = voice, phrase, timeout_s, max_s
        self._loop, self._hangs = asyncio.get_running_loop(), hangs
        self._results: asyncio.Queue[Audio | Exception | None] = asyncio.Queue()
        self._thread: Scheduler | None = None
        self._began, self._wanted = 0.0, True
        self.seconds = self.first_audio_s = self.elapsed_s = 0.0

    async def run(self, thread: Scheduler | None, deadline: float, wait_s: float) -> AudioBlocks:
        """Yield audio made on `thread`, or else on the loop. `wait_s` bounds the wait to start."""
        self._thread = thread
        work = thread.run(self._on_thread, deadline) if thread else self._on_loop()
        task = asyncio.create_task(work)
        too_busy = self._hangs.too_busy()
        self._watchdog = busy = self._loop.call_later(wait_s, self._results.put_nowait, too_busy)
        try:
            while (item := await self._results.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            self._wanted = False
            busy.cancel()
            task.cancel()

    def _on_thread(self) -> None:
        def call_on_loop(callback: Callable[..., None], *arguments: object) -> None:
            with suppress(RuntimeError):  # A hung job can outlive the event loop.
                self._loop.call_soon_threadsafe(callback, *arguments)

        call_on_loop(self._start)
        failure = None
        try:
            self._hangs.require_a_thread()
            blocks: Any = self._voice.synthesize(self._phrase)
            # A voice may return a list or a plain iterator, which has nothing to close.
            with closing(blocks) if hasattr(blocks, "close") else nullcontext():
                for audio in blocks:
                    if not self._wanted:
                        break
                    if checked := self._validated(audio):
                        call_on_loop(self._add, checked)
        except (Exception, SystemExit) as error:
            failure = error
        call_on_loop(self._end, failure)

    async def _on_loop(self) -> None:
        self._start()
        failure = None
        try:
            async with aclosing(cast(Any, self._voice.synthesize(self._phrase))) as blocks:
                async for audio in blocks:
                    if checked := self._validated(audio):
                        self._add(checked)
                    await asyncio.sleep(0)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            failure = error
        self._end(failure)

    def _validated(self, audio: object) -> Audio | None:
        """Return the audio as finite float32, or None if it is empty. Raises VoiceError."""
        try:
            if not isinstance(audio, Audio):
                raise TypeError
            pcm = np.atleast_1d(np.squeeze(np.asarray(audio.pcm)))
            given = () if audio.word_times is None else audio.word_times
            times = np.array(given, float).reshape(-1, 2)
            if pcm.ndim != 1 or pcm.dtype.kind != "f" or not np.isfinite(times).all():
                raise TypeError
        except (TypeError, ValueError):
            needed = "Audio, with mono float samples and word times as pairs of seconds"
            raise VoiceError(f"The voice {self._voice.name} must yield {needed}.") from None
        self.seconds += len(pcm) / self._voice.rate
        if self.seconds > self._max_s:
            raise VoiceError(f"The voice {self._voice.name} went on far longer than its text.")
        pcm = np.nan_to_num(pcm.astype(np.float32), posinf=0, neginf=0)
        word_times = [(start, end) for start, end in times.tolist()]
        if isinstance(audio, TimedAudio):
            return TimedAudio(pcm, word_times, audio.visemes)
        return Audio(pcm, word_times) if len(pcm) or word_times else None

    def _start(self) -> None:
        self._began = time.monotonic()
        self._reset_watchdog()

    def _add(self, audio: Audio) -> None:
        if len(audio.pcm):
            self.first_audio_s = self.first_audio_s or time.monotonic() - self._began
            self._reset_watchdog()
        self._results.put_nowait(audio)

    def _end(self, failure: BaseException | None) -> None:
        self._watchdog.cancel()
        self.elapsed_s = time.monotonic() - self._began
        if failure and not isinstance(failure, Exception):  # Re-raised, it would end our task.
            failure = RuntimeError(repr(failure))
        self._results.put_nowait(failure)

    def _reset_watchdog(self) -> None:
        """Restart the timeout. It outlives the listener, because the next job needs the thread."""
        self._watchdog.cancel()
        self._watchdog = self._loop.call_later(self._timeout_s, self._begin_grace)

    def _begin_grace(self) -> None:
        self._watchdog = self._loop.call_later(GRACE_S, self._on_timeout)

    def _on_timeout(self) -> None:
        self._wanted = False
        self._results.put_nowait(self._hangs.note(self._timeout_s))
        if self._thread:
            self._hangs.abandon_job(self._thread)
