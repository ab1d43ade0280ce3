"""Stands in for the VAD, the recogniser and the voices, so that only text has any meaning."""

from collections.abc import AsyncIterator

import numpy as np

from ..agent.listener.stages.stage import HeardFrame, Stage
from ..agent.models.shared import Models
from ..media.audio import HEAR_FRAME, SEND_RATE, Samples
from ..media.vad import Batcher, VadState
from ..stt.protocol import SttCapabilities, SttContext, Transcript
from ..stt.utterance import UtteranceStt
from ..tts.options import SpeechOptions
from ..tts.running.runner import VoiceRunner
from ..tts.voice import Audio, Phrase, Voice
from ..tts.voice_set import Voices

WORD_S = 0.2
SPEECH = np.full(HEAR_FRAME, 0.1, np.float32)
_WORD = (0.2 * np.sin(np.arange(round(WORD_S * SEND_RATE)) / 8)).astype(np.float32)


class GivenText(UtteranceStt):
    capabilities = SttCapabilities(partials=False, punctuation=True, copies_context=False)
    text = ""

    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        return Transcript(self.text, confidence=0)


class AnySound(Stage):
    """A microphone's only stage: it takes any sound for speech, and none for echo."""

    def process(self, frame: HeardFrame) -> None:
        frame.voice = float(bool(frame.pcm[0]))


class _NoModel(Batcher):
    def score(self, streams: list[VadState], windows: Samples) -> None:
        raise NotImplementedError("`AnySound` takes the VAD's place.")


class _Hum(Voice):
    rate, takes_speed = SEND_RATE, True

    def __init__(self, name: str) -> None:
        self.name = name

    async def synthesize(self, phrase: Phrase) -> AsyncIterator[Audio]:
        times = [(at * WORD_S, (at + 1) * WORD_S) for at in range(len(phrase.words))]
        yield Audio(np.tile(_WORD, len(times)), times)


class _AnyVoice(Voices):
    def get(self, name: str) -> VoiceRunner:
        return self._runners.setdefault(name, VoiceRunner(_Hum(name)))


def stand_in_models(stt: GivenText) -> Models:
    voices = _AnyVoice([VoiceRunner(_Hum("default"))])
    return Models(voices, SpeechOptions(voices.default), _NoModel(), stt)
