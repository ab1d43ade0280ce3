"""A voice that plays the recording named by FAR_END, whatever it is asked to say."""

import os
from collections.abc import Iterator
from pathlib import Path

from voxline.media.audio import SEND_RATE
from voxline.media.files import read_audio
from voxline.tts import Audio, Phrase, Voice

MAX_S = 60


class Recorded(Voice):
    name, rate, streams = "recorded", SEND_RATE, True

    def synthesize(self, phrase: Phrase) -> Iterator[Audio]:
        yield Audio(read_audio(Path(os.environ["FAR_END"]), self.rate, MAX_S))
