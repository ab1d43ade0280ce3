"""Keeps the agent's echo out of the caller's audio, and out of what counts as their voice."""

from dataclasses import dataclass

from ..echo.canceller import EchoCanceller
from .stage import HeardFrame, Stage

GAP_FRAMES = 10  # A sound ends after this many frames without a voice.
# An echo is looked for this often in the first frames of a sound, and that often later.
LOOK_EVERY, LOOK_LATER_EVERY, START_FRAMES = 2, 10, 20
# While the canceller is unsure of an echo, a sound is held back and compared with the agent's.
# It is the caller's once it is this unlike, or has lasted this long.
UNLIKE, MIN_HELD, MAX_HELD = 0.2, 4, 16


class EchoStage(Stage):
    """Cancels the echo. It costs next to nothing until one is found."""

    def __init__(self, canceller: EchoCanceller) -> None:
        self._canceller = canceller

    def process(self, frame: HeardFrame) -> None:
        frame.pcm = self._canceller.process(frame.pcm, frame.played)
        frame.over_echo = self._canceller.caller_speaks is not None


@dataclass
class _Sound:
    is_held: bool
    frames: int = 0
    silent: int = 0
    """This counts the frames since its last voice."""
    voiced: int = 0
    owed: int = 0
    """A word that was held back lasts this much longer, or it could be taken for a blip."""


class EchoVoiceStage(Stage):
    """Has the canceller look for an echo in each voice, and disowns a voice that is only that."""

    def __init__(self, canceller: EchoCanceller) -> None:
        self._canceller = canceller
        self._sound: _Sound | None = None

    def process(self, frame: HeardFrame) -> None:
        canceller = self._canceller
        if canceller.caller_speaks is False:
            frame.voice = 0.0
        elif canceller.is_caller_plain:  # The VAD misses a word that has had holes cut in it.
            frame.voice = 1.0
        if frame.is_voiced and not self._sound:
            self._sound = _Sound(is_held=canceller.is_unsure)
        if sound := self._sound:
            self._follow(sound, frame)
        frame.echoed = canceller.only_echo_frames

    def _follow(self, sound: _Sound, frame: HeardFrame) -> None:
        sound.frames, sound.voiced = sound.frames + 1, sound.voiced + frame.is_voiced
        sound.silent = 0 if frame.is_voiced else sound.silent + 1
        every = LOOK_EVERY if sound.frames <= START_FRAMES else LOOK_LATER_EVERY
        is_due = sound.frames % every == 0 and self._canceller.is_in_reach
        is_unlike = False
        if is_due and (frame.is_voiced or sound.is_held):
            is_unlike = self._canceller.look() < UNLIKE and sound.frames >= MIN_HELD
        is_over = sound.frames >= MAX_HELD or not self._canceller.is_in_reach
        if sound.is_held and (is_unlike or is_over):
            sound.is_held, sound.owed = False, max(0, sound.voiced - 1)
        if self._canceller.is_settling:
            frame.voice, sound.voiced, sound.owed = 0.0, 0, 0
        if self._canceller.only_echo_frames > GAP_FRAMES:
            sound.is_held, sound.voiced, sound.owed = False, 0, 0
        if sound.is_held or self._canceller.caller_speaks is False:
            frame.voice = 0.0
        if sound.owed and (sound.frames > START_FRAMES or not frame.is_voiced):
            frame.voice, sound.owed = 1.0, sound.owed - 1
        if sound.silent > GAP_FRAMES and not (sound.is_held or sound.owed):
            self._sound = None
