"""Finds whispered speech, much of which the VAD misses.

Silero hears a whisper far better when it is turned up, has its lows raised, and comes at the pace
that Silero was trained on. Heard that way, noise too passes for speech more often. So this second
hearing is only for sounds that stand out from the room and have no pitch.
"""

from collections import deque

import numpy as np

from ...media.audio import HEAR_FRAME, Samples, level_db
from ...media.inbound import SILENT_FRAME
from ...media.vad import SILERO_WINDOW, Batcher, VadState
from ..turns.thresholds import VOICED
from .voiceprint import PITCH_LAGS, TAPER

LEAST_DB, ABOVE_ROOM_DB = -58.0, 12.0
ROOM_RISE_DB = 0.1  # The room's level is the least heard, and rises by this much a frame.
PITCHED = 0.14  # Few frames of a whisper are more periodic than this.
# A pitch rules out a whisper for this long, so that a breath does not prolong a spoken word. It is
# not looked for again in the first third of that time.
PITCH_FRAMES = 36
FIRST_FRAMES = 4  # A spoken word often begins with this much that has no pitch.
CATCH_UP_FRAMES, PAUSE_FRAMES = 10, 12
LOUD_DB, MAX_GAIN_DB, FADE_DB = -15.0, 30.0, 0.3
# Silero must have been this sure within so many frames. Of a breath it seldom is.
SURE, SURE_FRAMES = 0.9, 75

_TILT = (0.9 ** np.arange(32)).astype(np.float32)


class Whispering:
    def __init__(self, model: Batcher) -> None:
        self._model, self._stream = model, VadState()
        self._frames = deque([SILENT_FRAME] * (CATCH_UP_FRAMES + 2), maxlen=CATCH_UP_FRAMES + 2)
        self._room_db: float | None = None
        self._pitch_frames = self._sound_frames = self._quiet_frames = 0
        self._peak_db, self._sure_frames = -np.inf, 0

    def skip(self, frame: Samples) -> None:
        """Take 20 ms in which no whisper is to be looked for."""
        self._add(frame)
        self._room_db, self._pitch_frames, self._sound_frames = None, 0, 0

    def score(self, frame: Samples) -> float:
        """Take the next 20 ms, and return the probability that it is whispered speech."""
        self._add(frame)
        self._follow_sound(frame)
        if self._sound_frames < FIRST_FRAMES:
            return 0.0
        if self._sound_frames == FIRST_FRAMES:
            self._stream, self._peak_db = VadState(), -np.inf
            for ago in range(CATCH_UP_FRAMES, 0, -2):
                self._hear(ago)
        if (self._sound_frames - FIRST_FRAMES) % 2 == 0:
            self._hear(0)
        probability = self._stream.probability
        if probability >= SURE:
            self._sure_frames = SURE_FRAMES
        return probability if self._sure_frames and probability >= VOICED else 0.0

    def _add(self, frame: Samples) -> None:
        self._frames.append(frame)
        self._sure_frames = max(0, self._sure_frames - 1)

    def _follow_sound(self, frame: Samples) -> None:
        """Count the frames of a sound with no pitch."""
        level = level_db(frame)
        room_db = min(map(level_db, self._frames)) if self._room_db is None else self._room_db
        self._room_db = max(min(level, room_db + ROOM_RISE_DB), LEAST_DB - ABOVE_ROOM_DB)
        stands_out = level > self._room_db + ABOVE_ROOM_DB
        self._quiet_frames = 0 if stands_out else self._quiet_frames + 1
        self._pitch_frames = max(0, self._pitch_frames - 1)
        is_due = stands_out and self._pitch_frames < PITCH_FRAMES * 2 // 3
        if is_due and _pitch(np.concatenate((self._frames[-2], frame))) > PITCHED:
            self._pitch_frames, self._sure_frames = PITCH_FRAMES, 0
        if self._pitch_frames or self._quiet_frames > PAUSE_FRAMES:
            self._sound_frames = 0
        elif stands_out or self._sound_frames:
            self._sound_frames += 1

    def _hear(self, ago: int) -> None:
        pair = np.concatenate((self._frames[-2 - ago], self._frames[-1 - ago]))
        window = np.convolve(pair, _TILT)[2 * HEAR_FRAME - SILERO_WINDOW : 2 * HEAR_FRAME]
        newest_db = level_db(np.convolve(self._frames[-1], _TILT)) if ago else level_db(window)
        self._peak_db = max(self._peak_db - 2 * FADE_DB, newest_db)
        gain = 10 ** (min(LOUD_DB - self._peak_db, MAX_GAIN_DB) / 20)
        self._model.enqueue(self._stream, window * np.float32(gain))
        self._model.flush(self._stream)


def _pitch(window: Samples) -> float:
    """Return how periodic the sound is. The root keeps one resonance from passing for a pitch."""
    likeness = np.fft.irfft(np.sqrt(np.abs(np.fft.rfft(window * TAPER))))
    return float(likeness[PITCH_LAGS].max() / (likeness[0] + 1e-9))
