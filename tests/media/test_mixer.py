import numpy as np
from aiortc.rtp import RtpPacket

from support.fakes import tone
from voxline.media import mixer
from voxline.media.audio import HEAR_RATE, SEND_FRAME
from voxline.media.mixer import Mixer, RoomStreams
from voxline.media.opus import Decoder, Encoder

LOUD, QUIET = tone(0.02, HEAR_RATE), tone(0.02, HEAR_RATE, level=0)


def test_sources_are_added_and_one_that_stalls_holds_nobody_up():
    mix = Mixer()
    for source in "aab":
        mix.write(source, LOUD)
    assert np.allclose(mix.read(), 2 * LOUD) and np.allclose(mix.read(), LOUD)
    assert mix.read() is None


def test_a_burst_loses_no_speech_and_its_delay_drains_in_the_next_pause():
    mix = Mixer()
    for frame in [LOUD] * 10 + [QUIET] * 20 + [LOUD]:
        mix.write("a", frame)
    assert [bool(mix.read().any()) for _ in range(12)] == [True] * 10 + [False, True]


def test_a_crowd_is_bounded_and_keeps_those_last_heard(monkeypatch):
    monkeypatch.setattr(mixer, "MAX_VOICES", 2)
    crowd, payload = RoomStreams(Decoder), Encoder().encode(tone(0.02)[:SEND_FRAME])
    for number, source in enumerate("abac"):
        crowd.receive(source, source.upper(), RtpPacket(sequence_number=number, payload=payload))
    assert {name: frame.any() for name, frame in crowd.read().items()} == {"A": True, "C": True}
