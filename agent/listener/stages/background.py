"""Tells the caller from other voices and from noise, such as a television or a cafe.

A small network judges voiced frames by their loudness and their voiceprint, against the voices
that have been heard. Neither is enough alone: a caller who turns away is quieter and sounds the
same, and a friend who takes over sounds different and is as loud.

Not hearing the caller is the worse mistake, so no frame is left out until a background has been
found. People begin loudly and trail off into another voice, so one is looked for in what follows a
silence and comes before the caller. What follows the caller needs far more evidence.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from ....media.audio import HEAR_FRAME, Samples, level_db
from ....media.inbound import SILENT_FRAME
from ...turns.thresholds import MAX_TURN
from ..voiceprint import Voiceprinter, fitted, through
from ..voices import KEPT_FRAMES, NEAR_DB, HeardVoices, Places, Voiced
from .stage import HeardFrame, Stage


class Evidence(NamedTuple):
    """A background is shown by this many voiced frames, whose mean odds are below these."""

    frames: int
    odds: float


# Odds are the log-odds that a frame is the caller's.
OPENING = Evidence(25, -1.5)  # A voice that follows a silence.
OUTDONE = Evidence(15, 2.0)  # The same, once a louder voice has joined it.
LASTING = Evidence(125, -2.5)  # A voice that follows the caller's.
LOUDER_DB = 4.0
# Over a background, the caller's voice begins with odds above the first, and ends below the second.
SURE_ODDS, OTHERS_ODDS = 3.0, -1.0
HINDSIGHT_ODDS = 0.5

# These count voiced frames.
LOOK_EVERY, JUDGED_FRAMES = 5, 50  # A background is looked for this often, in the last so many.
OUTDOING_FRAMES = 100  # A louder voice counts as new for this long.
CLEAR_FRAMES = 8  # The caller has begun once this many frames are clearly theirs.
DOUBT_FRAMES = 20  # Over a background, the caller's voice also ends this long after a sure frame.
SURE_FRAMES = 3  # And a sound with fewer sure frames has none of their words.
# A background talks on. A voice that says this much and then waits wants an answer, so the caller
# is learned afresh, and is heard when they try again.
REMARK_FRAMES = range(20, 250)
MAX_FRAMES = MAX_TURN // HEAR_FRAME + KEPT_FRAMES  # This is more than the longest turn.

# These count all frames.
SILENCE_FRAMES, QUIET_FRAMES = 60, 150  # After the second, the background has gone.
FLOOR_FRAMES = 10
# The recogniser gets this much before and after the caller's voice, for soft sounds at its edges.
BEFORE_FRAMES, AFTER_FRAMES = 8, 4
AROUND_FRAMES = 15  # This much around a background's voice is left out with it.


class BackgroundStage(Stage):
    """Takes the voice out of frames that are not the caller's."""

    def __init__(self) -> None:
        self.is_sounding = False
        """Whether the newest voice was a background's."""
        self._voices, self._printer = HeardVoices(), Voiceprinter()
        self._before, self._now = SILENT_FRAME, 0
        self._unvoiced = deque([SILENT_FRAME], maxlen=FLOOR_FRAMES)
        self._gap, self._floor_db = 0, level_db(SILENT_FRAME)
        # When each voiced frame came, and whether it is a background's.
        self._times, self._are_others = (
            deque[int](maxlen=MAX_FRAMES),
            deque[bool](maxlen=MAX_FRAMES),
        )
        self._since_silence = self._since_sure = self._unheard_frames = 0
        self._levels = deque[float](maxlen=OUTDOING_FRAMES // LOOK_EVERY)  # The near voice's.

    @property
    def is_present(self) -> bool:
        """Whether a background has been found."""
        return self._voices.has_background

    def process(self, frame: HeardFrame) -> None:
        before, self._before, self._now = self._before, frame.pcm, self._now + 1
        if not frame.is_voiced:
            self._gap += 1
            return self._unvoiced.append(frame.pcm)
        self._remember(before, frame)
        voices = self._voices
        is_due = not voices.has_background and self._since_silence % LOOK_EVERY == 0
        if is_due and self._finds_background():
            voices.has_background, self._since_sure = True, DOUBT_FRAMES
        odds = self._odds(self._newest(1))[0] if voices.has_background else SURE_ODDS
        self._since_sure = 0 if odds >= SURE_ODDS else self._since_sure + 1
        self.is_sounding = bool(odds < OTHERS_ODDS) or self._since_sure > DOUBT_FRAMES
        self._times.append(self._now)
        self._are_others.append(self.is_sounding)
        if self.is_sounding:
            frame.voice, self._unheard_frames = 0.0, self._unheard_frames + 1
        elif not self._since_sure:
            self._unheard_frames = 0

    def is_faint(self, frames: int) -> bool:
        """Tell whether the voice in the last frames is far, and only doubtfully the caller's."""
        places = self._newest(len(self._voiced_in(frames)))
        return self._voices.are_far(places) and bool(self._odds(places).max() < SURE_ODDS)

    def reconsider(self, frames: int) -> None:
        """Judge the last frames again, by all that has been heard since."""
        voices = self._voices
        if voices.has_background and (count := len(self._voiced_in(frames))):
            odds = self._odds(self._newest(count))
            is_callers = np.count_nonzero(odds >= SURE_ODDS) >= SURE_FRAMES
            are_others = odds < (HINDSIGHT_ODDS if is_callers else np.inf)
            for ago, is_others in enumerate(are_others[::-1].tolist(), 1):
                self._are_others[-ago] = is_others

    def left_out(self, frames: int) -> list[bool]:
        """Tell for each of the last frames whether the recogniser should be spared it."""
        places = self._voiced_in(frames + AFTER_FRAMES)[:, None] - AFTER_FRAMES
        are_others = np.array(self._are_others, bool)[len(self._are_others) - len(places) :]
        others = places[are_others] + np.arange(-AROUND_FRAMES, AROUND_FRAMES + 1)
        own = places[~are_others] + np.arange(-BEFORE_FRAMES, AFTER_FRAMES + 1)
        is_out = np.zeros(frames, bool)
        for some, value in ((others, True), (own, False)):
            is_out[some[(some >= 0) & (some < frames)]] = value
        return is_out.tolist()

    def _remember(self, before: Samples, frame: HeardFrame) -> None:
        gap, self._gap = self._gap, 0
        if gap:
            self._floor_db = min(map(level_db, self._unvoiced))
        if gap >= QUIET_FRAMES:
            if self._unheard_frames in REMARK_FRAMES:
                self._voices.forget_near_voice()
            self._voices.has_background, self._unheard_frames = False, 0
        self._since_silence = 1 if gap >= SILENCE_FRAMES else self._since_silence + 1
        voiceprint, periodicity = self._printer.describe(before, frame.pcm)
        level = level_db(frame.pcm)
        voiced = Voiced(voiceprint, level, periodicity, frame.voice, gap, self._floor_db)
        self._voices.add(voiced, follows_caller=not self._since_sure)

    def _finds_background(self) -> bool:
        places, level = self._newest(self._since_silence), self._voices.level_db
        are_clear = self._voices.are_clear(places)
        opening = places[(are_clear.cumsum() < CLEAR_FRAMES) & ~are_clear]
        self._levels.append(level)
        if level > min(self._levels) + LOUDER_DB and are_clear.sum() >= CLEAR_FRAMES:
            return self._is_shown(opening, OUTDONE)
        if self._voices.below_db(places[-LASTING.frames :]) < NEAR_DB:
            return False  # Another voice that is as near as this has taken the call over.
        if are_clear.sum() < CLEAR_FRAMES and self._since_silence <= KEPT_FRAMES:
            return self._is_shown(opening, OPENING)
        is_gone = are_clear[-LASTING.frames :].sum() < CLEAR_FRAMES
        return bool(is_gone) and self._is_shown(places, LASTING)

    def _is_shown(self, places: Places, evidence: Evidence) -> bool:
        if len(places) < evidence.frames:
            return False
        some = places[-max(evidence.frames, JUDGED_FRAMES) :]
        return bool(self._odds(some[:: len(some) // 10]).mean() < evidence.odds)

    def _odds(self, places: Places) -> Samples:
        odds = through(fitted("caller"), self._voices.cues(places))[:, 0]
        return np.where(self._voices.are_clear(places), np.maximum(odds, SURE_ODDS), odds)

    def _newest(self, count: int) -> Places:
        return np.arange(max(0, self._voices.count - min(count, KEPT_FRAMES)), self._voices.count)

    def _voiced_in(self, frames: int) -> Places:
        """Return where the voiced ones are among the last frames."""
        places = np.array(self._times, np.int64) - (self._now + 1 - frames)
        return places[places >= 0]
