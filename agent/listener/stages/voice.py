"""Finds the frames that hold a voice, whoever's it is."""

from ....media.audio import FRAME_MS
from ....media.vad import Batcher, Vad
from ..whispering import Whispering
from .stage import HeardFrame, Stage

# What a canceller leaves of an echo is faint and has no pitch, just like a whisper. So whispers get
# no second hearing while the agent speaks, or for this long afterwards.
ECHO_FRAMES = 700 // FRAME_MS


class VoiceStage(Stage):
    def __init__(self, model: Batcher) -> None:
        self._vad, self._whispering = Vad(model), Whispering(model)
        self._echo_frames = 0

    def begin(self, frame: HeardFrame) -> bool:
        return self._vad.begin(frame.pcm)

    def process(self, frame: HeardFrame) -> None:
        frame.voice = self._vad.finish()
        has_played = any(played is not None for played in frame.played)
        self._echo_frames = ECHO_FRAMES if has_played else max(0, self._echo_frames - 1)
        if self._vad.hears_sound and not self._echo_frames:
            frame.voice = max(frame.voice, self._whispering.score(frame.pcm))
        else:
            self._whispering.skip(frame.pcm)
