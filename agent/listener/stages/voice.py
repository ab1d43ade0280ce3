"""Finds the frames that hold a voice, whoever's it is."""

from ....media.vad import Batcher, Vad
from .stage import HeardFrame, Stage


class VoiceStage(Stage):
    def __init__(self, model: Batcher) -> None:
        self._vad = Vad(model)

    def begin(self, frame: HeardFrame) -> bool:
        return self._vad.begin(frame.pcm)

    def process(self, frame: HeardFrame) -> None:
        frame.voice = self._vad.finish()
