"""All private access to aiortc and aioice. `tests/media/webrtc/test_internals.py` guards it."""

import struct
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from aioice import ice
from aioice.candidate import Candidate, candidate_foundation, candidate_priority
from aiortc import (
    RTCDtlsTransport,
    RTCRtpCodecParameters,
    RTCRtpReceiver,
    RTCRtpSender,
    RTCRtpTransceiver,
)
from aiortc.rtcrtpsender import random_sequence_number
from aiortc.rtp import RTCP_RTPFB_NACK, RtcpRrPacket, RtcpRtpfbPacket, RtpPacket
from aiortc.utils import random32
from pylibsrtp import Error as SrtpError

from ..clock import Callback
from ..rtp import PacketHandler
from .shared_port import PortSocket, PortTransport
from .track import OpusTrack

Schedule = Callable[[Callback], None]


class DirectReceiver:
    """Takes a receiver's packets in place of aiortc's 80 ms jitter buffer and its decoder.

    aiortc checks a stream's first packet. SRTP authenticates the rest, so they skip aiortc's STUN
    parser, queue, task and router, which cost more than decoding. `schedule` runs their handling.
    """

    def __init__(self, receiver: RTCRtpReceiver, handle: PacketHandler, schedule: Schedule) -> None:
        self._receiver: Any = receiver
        self._on_packet, self._schedule = handle, schedule
        self._ssrc, self._payload_type = b"", 0
        self._statistics: Any = None  # aiortc builds its receiver reports from these.
        _replace(receiver, "_RTCRtpReceiver__jitter_buffer", self)
        receive = receiver.receive

        async def without_thread(parameters: Any) -> None:
            await receive(parameters)
            receiver._handle_disconnect()  # This only ends the decoder's thread.

        _replace(receiver, "receive", without_thread)

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[Any]]:
        """Accept a packet from aiortc, which takes this object for its jitter buffer."""
        if not self._statistics:
            for protocol in self._receiver.transport.transport._connection._protocols:
                dispatch = partial(self._dispatch, protocol.datagram_received)
                _replace(protocol, "datagram_received", dispatch)
        self._ssrc, self._payload_type = packet.ssrc.to_bytes(4), packet.payload_type
        self._statistics = self._receiver._RTCRtpReceiver__remote_streams[packet.ssrc]
        self._on_packet(packet)
        return False, []

    async def send_nack(self, sequences: list[int]) -> None:
        """Ask for these packets again. Feedback must follow a report (RFC 4585, section 3.1)."""
        ours, theirs = self._receiver._RTCRtpReceiver__rtcp_ssrc, int.from_bytes(self._ssrc)
        nack = RtcpRtpfbPacket(RTCP_RTPFB_NACK, ours, theirs, sorted(sequences))
        await self._receiver._send_rtcp([RtcpRrPacket(ours), nack])

    def _dispatch(self, fallback: Callable[[bytes, Any], None], data: bytes, sender: Any) -> None:
        if data[8:12] == self._ssrc and data[0] >> 6 == 2 and data[1] & 127 == self._payload_type:
            self._schedule(partial(self._receive, data))
        else:
            fallback(data, sender)

    def _receive(self, data: bytes) -> None:
        transport = self._receiver.transport
        if self._receiver in transport._rtp_router.receivers:  # A stopped receiver is not listed.
            try:
                packet = _parse(transport._rx_srtp.unprotect(data))
            except (ValueError, SrtpError):
                return
            transport._RTCDtlsTransport__rx_packets += 1
            self._statistics.add(packet)
            self._on_packet(packet)


def _parse(data: bytes) -> RtpPacket:
    """Parse an RTP packet quickly by skipping the header extensions, which nothing reads."""
    flags, kind, sequence, timestamp, ssrc = struct.unpack_from("!BBHLL", data)
    if flags & 0x2F:  # It has padding, or a list of sources.
        return RtpPacket.parse(data)
    start = 16 + 4 * int.from_bytes(data[14:16]) if flags & 0x10 else 12
    return RtpPacket(kind & 127, kind >> 7, sequence, timestamp, ssrc, data[start:])


def send_directly(sender: RTCRtpSender) -> None:
    """Send the track's packets with a cached header. aiortc would rebuild it for each one, and
    leave out the audio level and RED. aiortc still handles starting, stopping and RTCP."""
    private: Any = sender
    sequence, origin = random_sequence_number(), random32()

    @cache
    def header(payload_type: int, is_first: bool, level: int) -> bytes:
        packet = RtpPacket(payload_type, marker=is_first, ssrc=sender._ssrc)
        packet.extensions.mid = private._RTCRtpSender__mid
        packet.extensions.audio_level = False, level
        return packet.serialize(private._RTCRtpSender__rtp_header_extensions_map)

    async def send_all(codec: RTCRtpCodecParameters, track: OpusTrack) -> None:
        private._RTCRtpSender__rtp_clock_rate = codec.clockRate
        while private._RTCRtpSender__codec is codec:
            packet: Any = await track.recv()
            if not sender._enabled:
                continue
            count, timestamp = private._RTCRtpSender__packet_count, (origin + packet.pts) % 2**32
            payload_type, payload = codec.payloadType, bytes(packet)
            if track.red:
                payload_type, payload = track.red.pack(payload, timestamp)
            ready = header(payload_type, not count, track.level)
            numbers = struct.pack("!HL", (sequence + count) % 2**16, timestamp)
            await sender.transport._send_rtp(ready[:2] + numbers + ready[8:] + payload)
            # aiortc builds its sender reports from these.
            private._RTCRtpSender__packet_count += 1
            private._RTCRtpSender__octet_count += len(payload)
            private._RTCRtpSender__rtp_time = time.monotonic()
            private._RTCRtpSender__rtp_timestamp = timestamp

    _replace(sender, "_next_encoded_frame", send_all)


def agreed_codecs(transceiver: RTCRtpTransceiver) -> list[RTCRtpCodecParameters]:
    """Return the list from which aiortc writes its answer and routes packets, to be added to."""
    return transceiver._codecs


def watch_loss(sender: RTCRtpSender, on_report: Callable[[float], None]) -> None:
    """Call `on_report` with the share of lost packets in each receiver report."""
    handle = sender._handle_rtcp_packet

    async def handle_and_report(packet: Any) -> None:
        for report in getattr(packet, "reports", ()):
            if report.ssrc == sender._ssrc:
                on_report(report.fraction_lost / 256)
        await handle(packet)

    _replace(sender, "_handle_rtcp_packet", handle_and_report)


def share_port(transport: RTCDtlsTransport, sockets: Sequence[PortSocket]) -> None:
    """Use these sockets as candidates. By default aioice opens new ones for each connection."""
    connection = transport.transport._connection

    async def gather_shared(component: int, addresses: list[str]) -> list[Candidate]:
        for socket in sockets:
            protocol = ice.StunProtocol(connection)
            credentials = connection.local_username, connection.local_password
            route: Any = PortTransport(socket, protocol, *credentials)
            protocol.connection_made(route)
            host, port = socket.address, socket.port
            foundation = candidate_foundation("host", "udp", host)
            priority = candidate_priority(component, "host")
            candidate = Candidate(foundation, component, "udp", priority, host, port, "host")
            protocol.local_candidate = candidate
            connection._protocols.append(protocol)
        return [protocol.local_candidate for protocol in connection._protocols]

    _replace(connection, "get_component_candidates", gather_shared)


def bind_only(transport: RTCDtlsTransport, addresses: Sequence[str]) -> None:
    """Gather candidates on these addresses. By default aioice uses all but loopback."""
    connection = transport.transport._connection
    gather = partial(connection.get_component_candidates, addresses=list(addresses))
    _replace(connection, "get_component_candidates", lambda component, addresses: gather(component))


def stop_checks_on_close(transport: RTCDtlsTransport) -> None:
    """Keep aioice from starting endless consent checks when it is closed just as it connects."""
    connection = transport.transport._connection
    query_consent = connection.query_consent

    async def unless_closing() -> None:
        if not connection._closing:
            await query_consent()

    _replace(connection, "query_consent", unless_closing)


def packets_received(transport: RTCDtlsTransport) -> int:
    """Count RTP, RTCP and data packets. The public `getStats()` builds a whole report for this."""
    return transport._RTCDtlsTransport__rx_packets  # pyright: ignore[reportAttributeAccessIssue]


def _replace(owner: object, name: str, value: object) -> None:
    if not hasattr(owner, name):
        raise RuntimeError(f"{type(owner).__name__}.{name} is missing: install a supported aiortc.")
    setattr(owner, name, value)
