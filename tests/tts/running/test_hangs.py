"""Voices that hang, and voices that only seem to."""

import asyncio
import threading
import time
from contextlib import closing

import pytest

from support.fakes import ToneVoice
from support.waiting import WAIT_S, until
from voxline.runtime.process import run
from voxline.runtime.scheduler import Scheduler
from voxline.tts import Phrase, VoiceError, espeak
from voxline.tts.running import hangs, runner, step
from voxline.tts.running.runner import VoiceRunner


class Stuck(ToneVoice):
    """It waits for `released` before any audio."""

    def __init__(self):
        super().__init__()
        self.begun, self.released = 0, threading.Event()

    def synthesize(self, phrase):
        self.begun += 1
        self.released.wait()
        yield from super().synthesize(phrase)


class Clock:
    """Stands in for the module `time`, and moves only when a test moves it."""

    def __init__(self):
        self.now_s, self._is_read = 0, False

    def monotonic(self):
        self._is_read = True
        return self.now_s

    async def stay_at(self, now_s):
        """Returns once this time has been read."""
        self.now_s, self._is_read = now_s, False
        await until(lambda: self._is_read)


@pytest.fixture
def shared(monkeypatch):
    monkeypatch.setattr(step, "WATCH_EVERY_S", 0.02)
    with closing(Scheduler("tts")) as scheduler:
        yield scheduler


@pytest.fixture
def stuck(shared):
    yield (voice := Stuck())
    voice.released.set()


async def samples(voice_runner):
    blocks = voice_runner.render(Phrase(["Hello."]), time.monotonic)
    return sum([len(audio.pcm) async for audio in blocks])


async def test_other_voices_speak_long_before_a_hung_step_is_given_up(shared, stuck, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT_S", 600)
    monkeypatch.setattr(runner, "SHARED_STEP_S", 0.1)
    hung = asyncio.create_task(samples(VoiceRunner(stuck, None, shared)))
    await until(lambda: stuck.begun)
    assert await asyncio.wait_for(samples(VoiceRunner(ToneVoice(), None, shared)), WAIT_S)
    stuck.released.set()
    assert await hung


@pytest.mark.parametrize("is_stepwise", [True, False])
async def test_a_voice_that_keeps_hanging_takes_few_threads_and_can_recover(
    shared, stuck, monkeypatch, is_stepwise
):
    monkeypatch.setattr(runner, "TIMEOUT_S", 0.3)
    main = VoiceRunner(stuck, None, shared if is_stepwise else None)
    for cause in ["gave no audio"] * hangs.MAX_HUNG_THREADS + ["keeps hanging"]:
        with pytest.raises(VoiceError, match=cause):
            await samples(main)
    monkeypatch.setattr(runner, "TIMEOUT_S", WAIT_S)
    assert await samples(VoiceRunner(ToneVoice(), None, shared))
    stuck.released.set()
    await until(lambda: not main._hangs._alive())
    assert await samples(main)
    await main.close()


@pytest.mark.parametrize("is_stepwise", [True, False])
async def test_a_hang_is_noted_though_its_listener_has_left(
    shared, stuck, monkeypatch, is_stepwise
):
    monkeypatch.setattr(runner, "TIMEOUT_S", 0.3)
    main = VoiceRunner(stuck, None, shared if is_stepwise else None)
    listener = asyncio.create_task(samples(main))
    await until(lambda: stuck.begun)
    listener.cancel()
    await until(lambda: main.recent_hang)
    assert "gave no audio" in str(main.recent_hang)
    await main.close()


async def test_a_step_that_never_gets_its_turn_is_no_hang(shared, stuck, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT_S", 0.02)
    monkeypatch.setattr(runner, "QUEUE_TIMEOUT_S", 0)
    shared.submit(stuck.released.wait, 0)
    with pytest.raises(VoiceError, match="too busy"):
        await samples(main := VoiceRunner(ToneVoice(), None, shared))
    assert not main.recent_hang


async def test_the_wait_for_its_turn_does_not_count_against_a_step(shared, stuck, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT_S", 2)
    monkeypatch.setattr(runner, "QUEUE_TIMEOUT_S", 0)
    monkeypatch.setattr(step, "time", clock := Clock())
    shared.submit((has_turn := threading.Event()).wait, 0)
    speaking = asyncio.create_task(samples(main := VoiceRunner(stuck, None, shared)))
    await clock.stay_at(0)
    await clock.stay_at(1.5)
    has_turn.set()
    await until(lambda: stuck.begun)
    await clock.stay_at(2.2)
    stuck.released.set()
    assert await speaking and not main.recent_hang


@pytest.mark.parametrize("is_stepwise", [True, False])
def test_a_blocked_event_loop_is_not_the_voices_hang(shared, stuck, monkeypatch, is_stepwise):
    async def speak():
        speaking = asyncio.create_task(samples(main))
        await until(lambda: stuck.begun)
        await asyncio.sleep(0)  # The job tells the loop that it has begun.
        stuck.released.set()
        time.sleep(0.8)  # This is what blocks the loop.
        assert await speaking and not main.recent_hang
        await main.close()

    monkeypatch.setattr(runner, "TIMEOUT_S", 0.6)
    main = VoiceRunner(stuck, None, shared if is_stepwise else None)
    run(speak())


def test_a_hung_espeak_fails_other_voices_without_taking_their_threads(monkeypatch):
    monkeypatch.setattr(espeak, "LOCK_TIMEOUT_S", 0.01)
    with espeak._lock, pytest.raises(VoiceError, match="has hung"):
        espeak.phonemize("Hello", "en-us")
