"""Gives a peer Voxline's own recogniser, behind the interface of the Whisper that it expects."""

from types import SimpleNamespace

from voxline.media.audio import HEAR_RATE, Samples
from voxline.stt.engines.parakeet.capabilities import MODEL
from voxline.stt.engines.parakeet.model import ParakeetModel
from voxline.stt.engines.parakeet.pieces import Vocabulary
from voxline.stt.engines.parakeet.windows import MAX_WINDOW_S


class ParakeetAsWhisper:
    def __init__(self, *_: object, **__: object) -> None:
        self._model = ParakeetModel(MODEL, "en")

    def transcribe(self, pcm: Samples, **_: object) -> tuple[list[SimpleNamespace], None]:
        size = MAX_WINDOW_S * HEAR_RATE
        windows = (pcm[at : at + size] for at in range(0, len(pcm), size))
        words = (word for one in windows for word in self._model.recognize(one, Vocabulary()).words)
        return [SimpleNamespace(text=word.text, no_speech_prob=0) for word in words], None
