"""RED's payloads and its negotiation, and the repair of bursts with copies and retransmissions."""

import numpy as np
import pytest
from aiortc.rtp import RtpPacket
from hypothesis import given
from hypothesis import strategies as st

from support.fakes import tone
from voxline.media.inbound import Inbound
from voxline.media.opus import SILENCE, Decoder, Encoder
from voxline.media.webrtc.nack import MAX_TIMEOUTS, TIMEOUT_FRAMES, NackTracker
from voxline.media.webrtc.peer import Peer
from voxline.media.webrtc.red import Red
from voxline.media.webrtc.track import OpusTrack

RED, OPUS = 63, 111
FIRST = 65_500  # The sequence numbers wrap during the first burst.


@pytest.fixture(scope="module")
def sent():
    encoder = Encoder()
    return [encoder.encode(tone(0.02, pitch=200 + 7 * n)) for n in range(400)]


def unpack(payload):
    return Red(RED, OPUS).unpack(RtpPacket(RED, payload=payload))


def test_a_payload_is_laid_out_as_the_rfc_says():
    red = Red(RED, OPUS, is_on=True)
    packed = [red.pack(bytes([n]) * 3, (960 * n - 2000) % 2**32) for n in range(5)]
    # The flag and type 111; an age of 3840 in 14 bits and a size of 3 in 10; type 111 again.
    assert packed[-1] == (RED, bytes.fromhex("ef 3c0003 6f 000000 040404"))
    packet = unpack(packed[-1][1])
    assert (packet.payload, packet.copies) == (b"\4\4\4", [(3840, b"\0\0\0")])


def test_a_copy_that_its_header_cannot_describe_is_left_out():
    red = Red(RED, OPUS, is_on=True)
    for n, opus in enumerate([bytes(1024), b"b", b"c", b"d"]):
        red.pack(opus, 960 * n)
    assert red.pack(b"e", 960 * 4)[1] == b"\x6fe" and red.pack(b"f", 48_000)[1] == b"\x6ff"


@pytest.mark.parametrize("payload", ["", "ef", "ef0f0003", "ef0f0003 6f 0102", "ef000000" * 40])
def test_a_malformed_payload_counts_as_lost(payload):
    assert unpack(bytes.fromhex(payload)) is None


def test_blocks_of_another_codec_are_passed_over():
    packet = unpack(bytes.fromhex("8d1e0001 ef0f0001 0d 01 02 03"))
    assert (packet.payload, packet.copies) == (b"", [(960, b"\2")])


_HEADERS = st.lists(st.tuples(st.integers(0, 17), st.integers(0, 9)), max_size=4).map(
    lambda copies: b"".join((0xEF << 24 | 960 * n << 10 | size).to_bytes(4) for n, size in copies)
)


@given(st.lists(st.tuples(st.integers(-40, 140), _HEADERS, st.binary(max_size=40)), max_size=30))
def test_junk_does_no_harm(junk):
    frames = []
    inbound = Inbound(frames.append, Decoder)
    inbound.nacks = NackTracker(lambda _: None)
    for number, headers, rest in junk:
        for payload in (rest, headers + b"\x6f" + rest):
            if packet := unpack(payload):
                inbound.receive(number % 2**16, packet.payload, 0, packet.copies)
        inbound.tick()
    for _ in range(30):
        inbound.tick()
    assert np.isfinite(frames).all() and not frames[-1].any()


def test_copies_are_sent_only_while_loss_is_reported():
    track = OpusTrack(lambda: None)
    track.red = Red(RED, OPUS)
    track.adapt(0)
    assert track.red.pack(SILENCE, 0) == (OPUS, SILENCE)
    track.adapt(0.1)
    assert track.red.pack(SILENCE, 960)[0] == RED
    for _ in range(6):
        track.adapt(0)
    assert track.red.pack(SILENCE, 1920) == (OPUS, SILENCE)


@pytest.mark.parametrize(
    ("offered", "fmtp", "answered"),
    [("63 96", "96/96", "63 96"), ("96 63", "96/96", "96 63"), ("63 96", "0/0", "96")],
)
async def test_red_for_opus_is_answered_in_the_offers_order(offered, fmtp, answered):
    async with (
        Peer(["127.0.0.1"], lambda: None, None) as caller,
        Peer(["127.0.0.1"], None, print) as server,
    ):
        lines = f"SAVPF {offered}\r\na=rtpmap:63 red/48000/2\r\na=fmtp:63 {fmtp}\r\n"
        offer = (await caller.offer()).replace("SAVPF 96\r\n", lines)
        for _ in range(2):  # Pipecat's client negotiates again on the same connection.
            answer = await server.answer(offer)
            assert f"SAVPF {answered}\r\n" in answer
            assert ("a=fmtp:63 96/96\r\n" in answer) == ("63" in answered)


def over_a_line(sent, is_lost, round_trip, copies=1):
    """Send a packet a tick. Return the frames, the most that they lagged, and the requests."""
    frames, requests, resends, lag = [], [], {}, 0
    inbound = Inbound(frames.append, Decoder)

    def ask(numbers):
        requests.append(numbers)
        for number in numbers:
            resends.setdefault((number - FIRST) % 2**16, now + round_trip)

    def arrive(n):
        earlier = [(960 * back, sent[n - back]) for back in range(1, min(copies, n) + 1)]
        inbound.receive((FIRST + n) % 2**16, sent[n], 0, earlier)

    inbound.nacks = NackTracker(ask)
    for now in range(len(sent)):
        if not is_lost(now):
            arrive(now)
        for number in [n for n, due in resends.items() if due == now]:
            arrive(number)
        lag = max(lag, now + 1 - len(frames))
        inbound.tick()
    return frames, lag, requests


def in_bursts(n):
    return 34 <= n % 50 < 38


def test_a_clean_line_waits_for_nothing_and_asks_for_nothing(sent):
    assert over_a_line(sent, lambda _: False, 5)[1:] == (0, [])


@pytest.mark.parametrize(("round_trip", "copies"), [(0, 1), (5, 1), (5, 0), (11, 1), (999, 4)])
def test_bursts_are_restored_to_the_sample(sent, round_trip, copies):
    frames, lag, requests = over_a_line(sent, in_bursts, round_trip, copies)
    assert np.array_equal(frames[:380], over_a_line(sent, lambda _: False, 0)[0][:380])
    assert lag == (4 + round_trip if requests else 4) and bool(requests) == (copies < 4)


def test_what_fec_can_restore_is_not_waited_for(sent):
    assert over_a_line(sent, lambda n: n % 50 in (34, 35), 5)[1:] == (2, [])


def test_a_sender_that_does_not_retransmit_is_soon_not_waited_for(sent):
    frames, lag, requests = over_a_line(sent, in_bursts, 999)
    assert len(frames) == len(sent) and lag == 4 + TIMEOUT_FRAMES
    assert len(set(map(tuple, requests))) == MAX_TIMEOUTS
