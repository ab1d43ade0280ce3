"""These voices need no model: each hums its own note for as long as the words would take."""

import os
from pathlib import Path

import numpy as np

from voxline.tts import Audio, Voice, VoiceError

WORD_S = 0.15


def hum(hz, seconds, rate):
    return (0.3 * np.sin(2 * np.pi * hz * np.arange(seconds * rate) / rate)).astype(np.float32)


class Tone(Voice):
    """This voice is a plain generator. It fails at the words "stumble" and "explode"."""

    name, rate = "tone", 24_000

    def synthesize(self, phrase):
        if "stumble" in phrase.text or "explode" in phrase.text:
            raise VoiceError("This fails on purpose.")
        times = [(at * WORD_S, (at + 1) * WORD_S) for at in range(len(phrase.words))]
        yield Audio(hum(400, len(times) * WORD_S, self.rate), word_times=times)


class Spare(Voice):
    """This voice is an async generator. It fails at "explode", and a style raises its note."""

    name, rate, language = "spare", 16_000, "en_GB"
    streams = takes_speed = takes_style = True

    async def synthesize(self, phrase):
        if "explode" in phrase.text:
            raise VoiceError("This fails on purpose.")
        for _ in phrase.words:
            yield Audio(hum(1000 if phrase.style else 800, WORD_S / phrase.speed, self.rate))


class Gated(Tone):
    """This voice loads once the pipe CONTRACT_GATE is written to, and removes it when closed."""

    def __init__(self):
        self.gate = Path(os.environ["CONTRACT_GATE"])
        self.gate.read_text()

    def close(self):
        self.gate.unlink()
