"""Stand-ins for the models, and for the passing of time.

The models tell tones apart, so a test can tell whose audio it hears.
"""

import asyncio
import math
import re
from dataclasses import replace

import numpy as np

from voxline.agent.models.shared import Models
from voxline.agent.turn_models.learned import LearnedTurnModel, probability
from voxline.agent.turns.endpointing import EVEN_WAIT, GROWTH
from voxline.agent.turns.thresholds import MS
from voxline.languages.scripts import scripts_of_language
from voxline.llm import Llm
from voxline.media.audio import HEAR_RATE, SEND_RATE
from voxline.media.vad import Batcher
from voxline.probe.measure import Clip
from voxline.stt.engines.whisper.capabilities import WHISPER
from voxline.stt.engines.whisper.text import without_hallucinations
from voxline.stt.protocol import Transcript
from voxline.stt.utterance import UtteranceStt
from voxline.tts import Audio, Voice
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.voice_set import Voices

WORD_S = 0.2
PITCHES = {"low": 300, "high": 1500}


async def settle():
    """Let the other tasks run until each one waits for a timer, a thread or a socket."""
    # The loop has no public way to tell that it has nothing left to run.
    ready = asyncio.get_running_loop()._ready
    async with asyncio.timeout(30):
        await asyncio.sleep(0)
        while ready:
            await asyncio.sleep(0)


async def skip_time(seconds):
    """Move the clock of this test's event loop ahead, and run the timers that fall due."""
    await settle()
    loop = asyncio.get_running_loop()
    before = loop.time
    loop.time = lambda: before() + seconds
    await settle()


def tone(seconds, rate=SEND_RATE, pitch=600, level=0.3):
    return (level * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate)).astype("f")


def pitch_of(pcm, rate):
    return np.abs(np.fft.rfft(pcm)).argmax() * rate / len(pcm)


def sound(seconds):
    """What FakeVad takes for speech."""
    return Clip.of(tone(seconds, pitch=200))


class ToneVoice(Voice):
    """One window a word: "low" and "high" have their own pitches, and "boom" raises."""

    language, rate, streams = "en_US", 22_050, True

    def __init__(self, name="tones"):
        self.name, self.chunks, self.styles, self.windows = name, [], [], 0

    def synthesize(self, phrase):
        self.chunks.append(phrase.text)
        self.styles.append(phrase.style)
        words = phrase.words
        times = [(i * WORD_S, (i + 1) * WORD_S) for i in range(len(words))]
        for word in words:
            if word.startswith("boom"):
                raise RuntimeError("boom")
            self.windows += 1
            yield Audio(tone(WORD_S, self.rate, PITCHES.get(word.strip(".,"), 600)), times)
            times = []


class FakeVad(Batcher):
    """Stands in for Silero: anything loud is speech."""

    def score(self, streams, windows):
        for stream, window in zip(streams, windows, strict=True):
            stream.probability = float(np.abs(window[-160:]).max() > 0.05)


class OpenGate:
    """Stands in for webrtcvad, which now and then learns a repeated tone as the room's noise."""

    def __init__(self, mode):
        pass

    def is_speech(self, pcm16, rate):
        return True


class FakeStt(UtteranceStt):
    """Stands in for Whisper, and hears `text` in any audio, once `may_answer` is set."""

    capabilities = WHISPER

    def __init__(self):
        self.text, self.seconds, self.may_answer = "Why?", [], asyncio.Event()
        self.may_answer.set()
        self.contexts, self.confidence = [], -0.1
        self.caption, self.captions, self.starts_early = "", 0, False

    def has_spare_time(self, at_once=False):
        return self.starts_early or not at_once

    async def transcribe_partial(self, pcm, context):
        self.captions += 1
        return Transcript(self.caption)

    async def transcribe(self, pcm, context):
        self.seconds.append(len(pcm) / HEAR_RATE)
        self.contexts.append(context)
        await self.may_answer.wait()
        if isinstance(self.text, Exception):
            raise self.text
        return Transcript(without_hallucinations(self.text, context.voice_s), self.confidence)


class FakeLlm(Llm):
    """Gives `script`: a string is written, an exception raised, and None hangs. A function
    makes the script from the prompt."""

    name, calls_tools, history_chars = "fake", True, 10_000

    def __init__(self):
        self.script, self.prompts, self.open = ["An ", "answer."], [], 0

    async def answer(self, messages, tools=(), tool_choice="auto"):
        self.prompts.append(messages)
        self.tools, self.tool_choice = tools, tool_choice
        self.open += 1
        try:
            for step in self.script(messages) if callable(self.script) else self.script:
                if isinstance(step, Exception):
                    raise step
                if step is None:
                    await asyncio.Event().wait()
                yield step
        finally:
            self.open -= 1

    async def prepare(self, messages):
        self.prepared = messages

    def keep_warm(self):
        self.is_warm = True

    async def close(self):
        pass


def speak_with(models, *voices):
    """As Piper's voices are run."""
    models.voices = Voices(
        [VoiceRunner(v, scripts_of_language("en"), models.tts_scheduler) for v in voices]
    )
    models.speech_options = SpeechOptions(models.voices.default)


def odds_for(wait_ms):
    """Return the log-odds of going on for which a turn ends after this much silence."""
    return math.log(wait_ms * MS / EVEN_WAIT) / GROWTH


class FakeTurnModel(LearnedTurnModel):
    """Ends turns by a script, so that a new fit moves no other part's tests."""

    def guess(self, sound, transcript):
        text, wait_ms = transcript.text.lower(), 690
        if re.search(r"[?？]$|^(yes|no|yeah|okay|stop)\W*$|(thanks|bye)\W*$", text):
            wait_ms = 200
        elif re.search(r"\b(and|the|um|wait)\W*$", text):
            wait_ms = 3000
        return replace(super().guess(sound, transcript), goes_on=probability(odds_for(wait_ms)))


def fake_models():
    models = Models(None, None, FakeVad(), FakeStt(), FakeLlm(), FakeTurnModel())
    speak_with(models, ToneVoice("tones"), ToneVoice("other"))
    return models
