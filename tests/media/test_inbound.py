import random

import numpy as np
import opuslib_next as opus
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.fakes import tone
from voxline.media.audio import HEAR_FRAME, level_db
from voxline.media.inbound import MAX_BURST_FRAMES, Inbound
from voxline.media.opus import BITRATE, MIN_BITRATE, Decoder, Encoder
from voxline.media.pcm import WireDecoder


def packets(count, ms=20):
    """Stereo at 48 kHz, as aiortc sends it."""
    encoder = opus.Encoder(48_000, 2, "voip")
    frames = np.repeat(tone(count * ms / 1000, 48_000), 2).reshape(count, -1)
    return [encoder.encode_float(frame.tobytes(), 48 * ms) for frame in frames]


def receive(*numbers):
    frames, sent = [], packets(len(numbers))
    inbound = Inbound(frames.append, Decoder)
    for number, packet in zip(numbers, sent, strict=True):
        inbound.receive(number, packet)
    return frames


def test_a_packet_is_heard_at_once():
    assert len(receive(7)) == 1


def test_a_lost_packet_is_concealed_across_the_wrap():
    frames = receive(65_532, 65_533, 65_534, 65_535, 1)
    assert len(frames) == 6 and level_db(frames[4]) > -30


def test_late_and_repeated_packets_are_dropped_and_a_restart_is_followed():
    assert len(receive(5, 6, 6, 4, 7)) == 3
    assert len(receive(5000, 5001, 12, 13)) == 4


@pytest.mark.parametrize("ms", [10, 20, 40, 60, 120])
def test_any_packet_length_gives_20_ms_frames_with_no_silence_between(ms):
    frames = []
    inbound = Inbound(frames.append, Decoder)
    for number, packet in enumerate(packets(1200 // ms, ms)):
        inbound.receive(number, packet)
        for _ in range((number + 1) * ms // 20 - number * ms // 20):
            inbound.tick()
    assert [len(frame) for frame in frames] == [HEAR_FRAME] * 60


def test_the_clock_supplies_silence_when_packets_stop():
    frames = []
    inbound = Inbound(frames.append, Decoder)
    for _ in range(50):
        inbound.tick()
    assert len(frames) == 50 and not np.any(frames)


def test_a_flood_is_not_decoded():
    assert len(receive(*range(300))) == MAX_BURST_FRAMES


@given(st.lists(st.tuples(st.integers(0, 65_535), st.binary(max_size=60)), max_size=20))
def test_junk_does_no_harm(junk):
    frames = []
    inbound = Inbound(frames.append, Decoder)
    for number, payload in junk:
        inbound.receive(number, payload)
    assert all(len(frame) == HEAR_FRAME and np.isfinite(frame).all() for frame in frames)


def heard_of(order, sent):
    """A packet a tick."""
    frames = []
    inbound = Inbound(frames.append, Decoder)
    for number in order:
        inbound.receive(number, sent[number])
        inbound.tick()
    return inbound, frames


def test_it_learns_to_wait_for_overtaken_packets_and_forgets_again():
    sent = packets(2000)
    swapped = [
        n
        for first in range(0, 60, 6)
        for n in (first, first + 3, first + 1, first + 2, first + 4, first + 5)
    ]
    inbound, frames = heard_of(swapped, sent)
    assert inbound.lost == 2 and len(frames) == 60
    inbound, frames = heard_of([*swapped, *range(60, 1998), 1999], sent)
    assert len(frames) == 2000


def test_fec_brings_back_a_lost_packet_that_a_guess_would_not():
    def error(loss):
        encoder = Encoder()
        encoder.adapt(loss)
        notes = [tone(0.02, pitch=[200, 400][n // 2 % 2]) for n in range(40)]
        sent = [encoder.encode(note) for note in notes]
        lossy, whole = (
            heard_of([n for n in range(40) if n != gone], sent)[1] for gone in (30, None)
        )
        return level_db(lossy[30] - whole[30])

    assert error(0.1) < error(0) - 6


def test_the_rate_falls_under_heavy_loss_and_recovers():
    encoder = Encoder()
    encoder.adapt(0.5)
    assert (encoder._opus.bitrate, encoder._opus.inband_fec) == (MIN_BITRATE, 1)
    for _ in range(10):
        encoder.adapt(0)
    assert (encoder._opus.bitrate, encoder._opus.inband_fec) == (BITRATE, 0)


def test_loss_and_jitter_together_are_concealed_and_never_filled_with_silence():
    chance, frames, sent = random.Random(0), [], packets(1000)
    inbound = Inbound(frames.append, Decoder)
    arrivals = sorted((n + chance.uniform(0, 3), n) for n in range(1000) if n % 40 < 36)
    for tick in range(999):
        while arrivals and arrivals[0][0] < tick + 1:
            inbound.receive(number := arrivals.pop(0)[1], sent[number])
        inbound.tick()
    assert len(frames) >= 990 and all(frame.any() for frame in frames[:990])


class MuLaw:
    rtp_rate = 8000

    def __init__(self):
        self._wire = WireDecoder("audio/pcmu")

    def decode(self, packet):
        return np.concatenate(self._wire.decode(packet))

    def conceal(self, samples, next_packet=b""):
        return np.zeros(samples, np.float32)


def test_a_stream_in_another_codec_is_decoded_repaired_and_concealed():
    frames, loud = [], bytes([0x90] * 160)
    inbound = Inbound(frames.append, MuLaw)
    inbound.receive(0, loud)
    inbound.receive(2, loud, copies=[(160, loud)])
    inbound.receive(4, loud)
    assert [bool(frame[-1]) for frame in frames] == [True, True, True, False, True]
