"""Tells a caller who has waited long in silence that their answer is still coming.

The notice stands outside the replies and the turn machine. So it works whichever stage is slow,
and it enters neither the history nor any answer's latency.
"""

import asyncio
from contextlib import aclosing

import numpy as np

from ...languages.known import language_for
from ...media.audio import FRAME_MS, SEND_RATE, Samples
from ...media.playout import Playout
from ...runtime.tasks import Tasks
from ...tts.options import SpeechOptions
from ...tts.speech import SpeechStream
from .. import events
from ..config import ResponseConfig

# It is due after this much silence on both sides, and again after each longer one.
FIRST_MS, AGAIN_MS = 4000, 10_000
SYNTHESIS_MS = 1500  # The voice gets this long, and so does an answer after a long end of turn.
_PAUSE = np.zeros(SEND_RATE // 5, np.float32)  # This parts it from an answer that follows at once.
_TIMES = np.arange(SEND_RATE // 4) / SEND_RATE
_NOTES = (np.sin(2 * np.pi * hz * _TIMES) * np.hanning(len(_TIMES)) for hz in (660, 880))
_CHIME = (0.15 * np.concatenate(list(_NOTES))).astype(np.float32)


class WaitNotice:
    """One call's notices. A chime takes the place of the words if the voice is what is slow."""

    def __init__(self, tasks: Tasks, emit: events.Emit) -> None:
        self.wording: str | None = None
        """None is the built-in words, and an empty text is no notice at all."""
        self._tasks, self._emit = tasks, emit
        self._left_ms, self._playout = FIRST_MS, None
        self._speech: asyncio.Task[Samples | None] | None = None

    @property
    def is_playing(self) -> bool:
        return self._playout is not None

    @property
    def has_spare_frame(self) -> bool:
        return bool(self._playout and self._playout.has_spare_frame)

    def count_silence(self, is_waiting: bool, config: ResponseConfig) -> None:
        """Take 20 ms in which nobody has spoken, and begin the notice if it is due."""
        if not (is_waiting and config.spoken and self.wording != ""):
            self._left_ms = max(self._left_ms - FRAME_MS, SYNTHESIS_MS)
            return self._drop_speech()
        self._left_ms -= FRAME_MS
        if self._left_ms > SYNTHESIS_MS:
            return
        language = language_for(config.speech.runner.voice.language)
        text = self.wording or language.wait_notice
        if not self._speech:
            self._speech = self._tasks.keep(asyncio.create_task(_spoken(text, config.speech)))
        if self._left_ms <= 0:
            pcm = self._speech.result() if self._speech.done() else None
            self._drop_speech()
            self._left_ms, self._playout = AGAIN_MS, Playout()
            self._playout.write(np.concatenate([_PAUSE, _CHIME if pcm is None else pcm, _PAUSE]))
            self._playout.finish()
            self._emit(events.WaitNoticed("" if pcm is None else text, config))

    def read(self) -> Samples | None:
        """Return the next frame. After the last one, the notice ends."""
        if self._playout and not self._playout.done:
            return self._playout.read()
        self._end()

    def restart(self) -> Samples | None:
        """Count afresh, since somebody has spoken. Return the frame that fades a notice out."""
        self._left_ms, fade_out = FIRST_MS, self._playout and self._playout.clear()
        self._drop_speech()
        self._end()
        return fade_out

    def _end(self) -> None:
        if self._playout:
            self._playout = None
            self._emit(events.WaitNoticeEnded())

    def _drop_speech(self) -> None:
        if self._speech:
            self._speech.cancel()
            self._speech = None


async def _spoken(text: str, options: SpeechOptions) -> Samples | None:
    """Return the text's audio, or None if the voice can't give all of it."""
    speech = SpeechStream(options, SEND_RATE, (problems := []).append)
    speech.write(text)
    speech.finish()
    async with aclosing(speech.pieces()) as pieces:
        parts = [piece.pcm async for piece in pieces]
    return np.concatenate(parts) if parts and not any(one.lost for one in problems) else None
