"""These fail when an upgrade of aiortc or aioice moves what `internals` relies on."""

import asyncio
import itertools
import re
import threading

import numpy as np
import pytest
from aiortc.rtp import RtpPacket

from support.waiting import until
from voxline.media.opus import SILENCE
from voxline.media.webrtc import internals
from voxline.media.webrtc.peer import Peer


async def test_packets_are_tapped_and_counted_on_the_chosen_address_alone():
    packets = asyncio.Queue()
    a = Peer(["127.0.0.1"], lambda: None, packets.put_nowait)
    b = Peer(["127.0.0.1"], lambda: None, lambda packet: None)
    try:
        answer = await b.answer(offer := await a.offer())
        await a.accept(answer)
        assert (await asyncio.wait_for(packets.get(), 30)).payload == SILENCE
        assert re.findall(r"a=candidate:(?:\S+ ){4}(\S+)", offer + answer) == ["127.0.0.1"] * 2
        receiver = a.connection.getReceivers()[0]
        assert internals.packets_received(receiver.transport) > 0
        assert not [thread for thread in threading.enumerate() if "decoder" in thread.name]
    finally:
        await a.close()
        await b.close()


def test_a_moved_attribute_is_an_error_and_not_a_silent_slowdown():
    with pytest.raises(RuntimeError, match="supported aiortc"):
        internals.DirectReceiver(object(), print, print)


async def test_a_connection_that_is_closed_as_it_connects_starts_no_checks():
    peer = Peer(["127.0.0.1"], lambda: None, None)
    await peer.offer()
    connection = peer.connection.getSenders()[0].transport.transport._connection
    await peer.close()
    assert await asyncio.wait_for(connection.query_consent(), 3) is None


async def test_packets_carry_their_audio_level():
    packets = asyncio.Queue()
    async with (
        Peer(["127.0.0.1"], None, packets.put_nowait) as a,
        Peer(["127.0.0.1"], lambda: np.full(480, 0.1, np.float32), None) as b,
    ):
        await a.accept(await b.answer(await a.offer()))
        first = await asyncio.wait_for(packets.get(), 30)
        assert (first.extensions.audio_level, first.extensions.mid) == ((False, 20), "0")


async def test_both_reports_cover_the_packets_that_take_the_short_way():
    packets = []
    async with (
        Peer(["127.0.0.1"], None, packets.append) as a,
        Peer(["127.0.0.1"], lambda: None, None) as b,
    ):
        await a.accept(await b.answer(await a.offer()))
        receiver = a.connection.getReceivers()[0]

        async def reports_of_ten_packets():
            reports = {one.type: one for one in (await receiver.getStats()).values()}
            sent = reports.get("remote-outbound-rtp")
            return reports if sent and sent.packetsSent >= 10 else None

        reports = await until(reports_of_ten_packets)
        sent = reports["remote-outbound-rtp"]
        assert sent.bytesSent == sent.packetsSent * len(SILENCE)
        assert sent.packetsSent <= reports["inbound-rtp"].packetsReceived == len(packets)
        assert internals.packets_received(receiver.transport) > len(packets)
    assert [packet.marker for packet in packets[:3]] == [1, 0, 0]
    for before, packet in itertools.pairwise(packets):
        assert (packet.sequence_number - before.sequence_number) % 2**16 == 1
        assert (packet.timestamp - before.timestamp) % 2**32 % 960 == 0
        assert (packet.payload, packet.ssrc) == (SILENCE, before.ssrc)


async def test_the_short_way_takes_only_what_srtp_vouches_for_and_follows_a_new_stream():
    packets = asyncio.Queue()
    async with (
        Peer(["127.0.0.1"], None, packets.put_nowait) as a,
        Peer(["127.0.0.1"], lambda: None, None) as b,
    ):
        await a.accept(await b.answer(await a.offer()))
        first = await asyncio.wait_for(packets.get(), 30)
        transport = b.connection.getSenders()[0].transport

        def packet(ahead, payload, ssrc=first.ssrc, **fields):
            sequence = (first.sequence_number + ahead) % 2**16
            made = RtpPacket(first.payload_type, 0, sequence, 0, ssrc, payload)
            vars(made).update(fields)
            return made.serialize()

        await transport.transport._send(packet(400, b"not encrypted" * 3))
        await transport.transport._send(packet(401, bytes(2000)))
        await transport._send_rtp(packet(402, b"plain"))
        await transport._send_rtp(packet(403, b"padded", padding_size=5))
        await transport._send_rtp(packet(404, b"mixed", csrc=[1, 2]))
        await transport._send_rtp(packet(0, b"new", ssrc=first.ssrc ^ 1))
        got = []
        while b"new" not in got:
            got.append((await asyncio.wait_for(packets.get(), 30)).payload)
        assert [one for one in got if one != SILENCE] == [b"plain", b"padded", b"mixed", b"new"]
