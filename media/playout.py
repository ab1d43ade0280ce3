"""Plays out one reply's audio. It can pause, duck, resume and clear, and tracks its position."""

import numpy as np

from .audio import AUDIBLE_DB, FRAME_S, SEND_FRAME, SEND_RATE, Samples, fade_in, level_db

FADE = SEND_RATE * 5 // 1000
CODEC_DELAY = SEND_RATE * 65 // 10_000
MAX_REWIND = SEND_RATE  # No word is longer.
DUCKED_GAIN = 0.2  # -14 dB
_FADE_IN = fade_in(FADE)


class Playout:
    """Queues a reply's audio, and fades at every stop and restart so that none clicks.

    A fade-out borrows the samples that come next without using them up. To have them at hand
    when the writer falls behind, the last `FADE` samples are held back until `finish()`.
    """

    def __init__(self) -> None:
        self._queue: Samples = np.zeros(0, np.float32)
        self.finished = False
        self._playing = False
        self._history: Samples = self._queue  # The most recently played audio, for `rewind`.
        self._gain = 1.0
        self.paused = False
        self.ducked = False
        self.played = 0
        """The number of samples sent so far."""
        self.starved_frames = 0
        """The number of frames, after the first, that were not ready when due."""

    @property
    def ahead_s(self) -> float:
        return len(self._queue) / SEND_RATE

    @property
    def done(self) -> bool:
        return self.finished and not len(self._queue)

    @property
    def has_spare_frame(self) -> bool:
        """Whether a frame can be read early without running dry."""
        enough = 1 if self.finished else 2 * SEND_FRAME + FADE
        return not self.paused and len(self._queue) >= enough

    def quiet_lead_s(self) -> float:
        """Return how long the start of the queue will stay inaudible, codec delay included."""
        most = 12 * SEND_FRAME  # An "s" or "f" that opens a sentence can stay soft this long.
        frames = np.pad(self._queue[:most], (CODEC_DELAY, most))[:most].reshape(-1, SEND_FRAME)
        return next((i for i, f in enumerate(frames) if level_db(f) > AUDIBLE_DB), 0) * FRAME_S

    def rewind(self, position: int) -> None:
        """While paused, go back to `position`, if that is at most MAX_REWIND ago."""
        if not self._playing and 0 < (back := self.played - position) <= len(self._history):
            self._queue = np.concatenate([self._history[-back:], self._queue])
            self._history, self.played = self._history[:-back], position

    def write(self, pcm: Samples) -> None:
        if not self.finished:
            self._queue = np.concatenate([self._queue, pcm])

    def finish(self) -> None:
        """Mark the end of the audio. Later writes are ignored."""
        self.finished = True

    def clear(self) -> Samples | None:
        """Discard the remaining audio. Return a fade-out frame if sound was playing."""
        last = self._fade_out()
        self._queue, self.finished = self._queue[:0], True
        return last

    def read(self) -> Samples | None:
        """Return the next 20 ms, or None for silence."""
        if self.paused or self.done:
            return self._fade_out()
        if len(self._queue) < SEND_FRAME + FADE and not self.finished:
            self.starved_frames += self.played > 0
            return self._fade_out()
        frame = self._peek(SEND_FRAME)
        if not self._playing:
            frame[:FADE] *= _FADE_IN
        self.played += min(SEND_FRAME, len(self._queue))
        self._history = np.concatenate([self._history, self._queue[:SEND_FRAME]])[-MAX_REWIND:]
        self._queue, self._playing = self._queue[SEND_FRAME:], True
        return frame

    def _fade_out(self) -> Samples | None:
        if not self._playing:
            return None
        self._playing = False
        frame = self._peek(FADE)
        frame[:FADE] *= _FADE_IN[::-1]
        return frame

    def _peek(self, samples: int) -> Samples:
        frame = np.zeros(SEND_FRAME, np.float32)
        head = self._queue[:samples]
        frame[: len(head)] = head
        gain = DUCKED_GAIN if self.ducked else 1.0
        if gain != 1 or self._gain != 1:
            frame *= np.linspace(self._gain, gain, SEND_FRAME, dtype=np.float32)
            self._gain = gain
        return frame
