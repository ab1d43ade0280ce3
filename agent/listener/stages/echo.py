"""Distinguishes the caller's voice from the agent's echo in the caller's microphone.

Nothing is subtracted: a small loudspeaker distorts too much for that, and the browser has already
tried. The question is only whether a frame holds more, in some part of the spectrum, than an echo
of what was just played could account for.
"""

from collections import deque

import numpy as np

from ....media.audio import HEAR_FRAME, Samples
from .stage import HeardFrame, Stage

MAX_DELAY_FRAMES = 25  # This covers the round trip, both sound cards and the jitter buffer.
USUAL_DELAY_FRAMES = 15
DELAY_SLACK = 2  # The echo may arrive this many frames before or after the measured delay.
ROOM_DECAY = 0.7  # The power left after each frame, in a room that reverberates for 0.8 s.
DISTORTION = 0.003  # The share of all bands' power that clipping can put into any one.
# The echo's delay and gain are estimated from this many frames of the agent's speech.
MIN_LEARNED, MAX_LEARNED = 25, 100
MARGIN = 5.0  # The ratio of the echo's peak power to its upper quartile.
# The echo's gain until it is measured, and its cap, which a caller can always talk over.
FIRST_GAIN, MAX_GAIN = 0.1, 0.5
NO_ECHO_GAIN = 1e-3
OWN_SHARE = 0.4  # A frame is the caller's if echo leaves this share of its power unexplained.
# After the caller is detected, the echo estimate is scaled down so that their softer sounds pass.
TRUST_FRAMES, TRUST = 15, 0.1
_MUFFLE = np.float32(0.1)

# Band edges from 100 Hz to 5 kHz, in FFT bins of 50 Hz.
_EDGES = np.array([2, 4, 6, 8, 10, 13, 16, 20, 25, 31, 38, 47, 58, 72, 100])
_WINDOW = np.hanning(HEAR_FRAME) / HEAR_FRAME
_SPEECH_POWER, _NO_POWER = 1e-5, 1e-9


class EchoStage(Stage):
    """Marks frames that are only echo as unvoiced. It costs nothing while the agent is silent."""

    def __init__(self) -> None:
        # The power that was played, with a room's reverberation added, by delay and band.
        self._played = np.zeros((MAX_DELAY_FRAMES, len(_EDGES) - 1))
        self._ringing = False
        self._played_frames = 0  # This counts the frames played without a break.
        self._ratios: deque[np.ndarray] = deque(maxlen=MAX_LEARNED)  # Echo gain for each delay.
        self._delays, self._gain = slice(None), FIRST_GAIN
        self._trusted = 0
        self._suspect = False
        self._unvoiced_frames: int | None = None  # Since the agent began; None once one is voiced.

    def process(self, frame: HeardFrame) -> None:
        for played in frame.played:
            self._note_played(played)
        if self._explains(frame.pcm, frame.is_voiced):
            frame.voice = 0.0
            if not self._trusted:  # It is kept out of the transcript, but no word is broken.
                frame.pcm = frame.pcm * _MUFFLE
        frame.may_echo = self._gain > NO_ECHO_GAIN

    def _note_played(self, frame: Samples | None) -> None:
        self._played_frames = 0 if frame is None else self._played_frames + 1
        if self._played_frames == 1:
            self._unvoiced_frames = 0
        if self._played_frames == 1 and self._suspect:
            self._gain = min(max(2 * self._gain, FIRST_GAIN), MAX_GAIN)
            self._delays, self._suspect = slice(None), False
            self._ratios.clear()
        if frame is not None or self._ringing:
            newest = np.maximum(0 if frame is None else _bands(frame), self._played[0] * ROOM_DECAY)
            self._played = np.vstack([newest, self._played[:-1]])
            self._ringing = self._played.max() > _NO_POWER

    def _explains(self, frame: Samples, voiced: bool) -> bool:
        """Return whether the frame is `voiced` only by echo."""
        self._trusted = max(0, self._trusted - 1)
        if not self._ringing or self._ended_without_echo(voiced):
            return False
        heard, reach = _bands(frame), self._played[self._delays].max(axis=0)
        echo = self._gain * (TRUST if self._trusted else 1) * (reach + DISTORTION * reach.sum())
        if voiced and np.maximum(heard - echo, 0).sum() > OWN_SHARE * heard.sum():
            # A sound this soon after the agent starts may be an echo above the estimated gain,
            # which would interrupt every reply before it could be measured.
            self._suspect |= not self._trusted and 0 < self._played_frames <= MAX_DELAY_FRAMES
            self._trusted = TRUST_FRAMES
            return False
        if (
            self._played_frames > MAX_DELAY_FRAMES
            and not self._trusted
            and reach.sum() > _SPEECH_POWER
        ):
            self._learn(heard)
        return voiced

    def _ended_without_echo(self, voiced: bool) -> bool:
        """Return whether a reply too short to learn from has ended with no echo at the usual delay.
        A soft "yes" that follows it must not be taken for a late echo."""
        if self._unvoiced_frames is None or self._delays != slice(None):
            return False
        if not self._played_frames and self._unvoiced_frames >= USUAL_DELAY_FRAMES:
            return True
        self._unvoiced_frames = None if voiced else self._unvoiced_frames + 1
        return False

    def _learn(self, heard: np.ndarray) -> None:
        totals = self._played.sum(axis=1) + _NO_POWER
        self._ratios.append((heard.sum() + _NO_POWER / 1000) / totals)
        if len(self._ratios) % 3:
            return
        ratios = np.array(self._ratios)
        # A few frames can show that there is no echo, but not how late or strong one is.
        if MARGIN * np.median(ratios) < NO_ECHO_GAIN / 10:
            self._delays, self._gain = slice(None), float(MARGIN * np.median(ratios))
        elif len(ratios) >= MIN_LEARNED:
            delay = int(np.log(ratios).var(axis=0).argmin())  # The ratio is steadiest here.
            self._delays = slice(max(0, delay - DELAY_SLACK), delay + DELAY_SLACK + 1)
            self._gain = min(MARGIN * float(np.quantile(ratios[:, delay], 0.75)), MAX_GAIN)


def _bands(frame: Samples) -> np.ndarray:
    power = np.abs(np.fft.rfft(frame * _WINDOW)) ** 2
    return np.add.reduceat(power[: _EDGES[-1]], _EDGES[:-1])
