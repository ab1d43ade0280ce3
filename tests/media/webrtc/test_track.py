import asyncio
import random
from types import SimpleNamespace

import numpy as np
import pytest

from support.fakes import pitch_of, tone
from voxline.media import clock as clock_module
from voxline.media.audio import HEAR_FRAME, HEAR_RATE, SEND_FRAME, level_db
from voxline.media.opus import SILENCE, Decoder, Encoder
from voxline.media.webrtc.track import OpusTrack


@pytest.fixture
async def clock(monkeypatch):
    """Virtual time, in which every timer runs a little over."""
    clock, chance = SimpleNamespace(now=100.0, timers=0), random.Random(0)
    real = asyncio.get_running_loop()

    def call_later(seconds, wake, frame):
        clock.timers, due = clock.timers + 1, clock.now + max(seconds, 0) + chance.uniform(0, 0.004)
        real.call_soon(lambda: (setattr(clock, "now", due), wake(frame)))

    loop = SimpleNamespace(call_later=call_later, create_future=real.create_future)
    monkeypatch.setattr(clock_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(clock_module, "asyncio", SimpleNamespace(get_running_loop=lambda: loop))
    return clock


async def test_calls_share_one_timer_and_one_that_ends_does_not_stop_the_others(clock):
    async def ticks(count):
        mine = clock_module.Clock()
        return [await mine.tick() for _ in range(count)]

    leaving, *staying = [asyncio.create_task(ticks(50)) for _ in range(10)]
    await asyncio.sleep(0)
    leaving.cancel()
    assert await asyncio.gather(*staying) == [list(range(50))] * 9 and clock.timers == 50


@pytest.mark.parametrize("calls", [1, clock_module.DEFER_FROM_CALLS])
@pytest.mark.logs_error("Could not handle a packet")
async def test_callbacks_are_deferred_only_among_many_calls_and_a_failed_one_stops_nothing(calls):
    clocks, done = [clock_module.Clock() for _ in range(calls)], []
    await asyncio.gather(*(one.tick() for one in clocks))
    ticks = [one.tick() for one in clocks]
    for tick in ticks:
        tick.send(None)  # They wait now, and the timer has had no chance to run.
    for callback in (lambda: done.append(1), lambda: 1 / 0, lambda: done.append(2)):
        clocks[0].defer(callback)
    assert done == ([1, 2] if calls == 1 else [])
    await clocks[0].tick()
    assert done == [1, 2]
    for tick in ticks:
        tick.close()


async def test_late_wake_ups_do_not_add_up(clock):
    track = OpusTrack(lambda: None)
    stamps = [(await track.recv()).pts for _ in range(3001)]
    assert stamps == list(range(0, 3001 * 960, 960))
    assert clock.now == pytest.approx(160, abs=0.005)


async def test_a_long_stall_moves_the_timestamp_on_instead_of_sending_a_burst(clock):
    track = OpusTrack(lambda: None)
    await track.recv()
    clock.now += 2
    assert [(await track.recv()).pts // 960 for _ in range(3)] == [100, 101, 102]


def test_sound_survives_and_silence_is_a_constant_packet():
    encoder, decoder = Encoder(), Decoder()
    frames = [None, *tone(0.2).reshape(-1, SEND_FRAME), *[None] * 5] * 2
    packets = [encoder.encode(frame) for frame in frames]
    heard = [decoder.decode(packet) for packet in packets]
    assert {len(pcm) for pcm in heard} == {HEAR_FRAME}
    for start in (0, 16):
        assert packets[start] == packets[start + 13] == SILENCE
        assert pitch_of(np.concatenate(heard[start + 1 : start + 11]), HEAR_RATE) == 600
        assert level_db(heard[start + 1]) > -20 and level_db(heard[start + 14]) < -70
