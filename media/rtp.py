"""Carries Opus over plain RTP, with RTCP on the same port, without ICE or encryption."""

import asyncio
import contextlib
import socket
import struct
import time
from collections.abc import Callable
from typing import Any, NoReturn

from aiortc import clock as ntp
from aiortc import rtp
from aiortc.rtcrtpparameters import RTCRtpHeaderExtensionParameters, RTCRtpParameters
from aiortc.rtcrtpreceiver import StreamStatistics

from .audio import FRAME_S, RTP_FRAME, RTP_RATE, FrameSource, rtp_level
from .clock import Clock
from .opus import Encoder

AUDIO_LEVEL_ID = 10
REPORT_FRAMES = 100
MAX_REPORTED = 31  # One RTCP report has room for this many streams.
_LEVEL_URI = "urn:ietf:params:rtp-hdrext:ssrc-audio-level"
_LEVEL = RTCRtpHeaderExtensionParameters(AUDIO_LEVEL_ID, _LEVEL_URI)

PacketHandler = Callable[[rtp.RtpPacket], None]


class RtpLink(asyncio.DatagramProtocol):
    """Sends one RTP stream to a remote host, and receives that host's streams."""

    def __init__(self, payload_type: int, ssrc: int, on_packet: PacketHandler) -> None:
        self._payload_type, self._ssrc, self._on_packet = payload_type, ssrc, on_packet
        self._extensions = rtp.HeaderExtensionsMap()
        self._extensions.configure(RTCRtpParameters(headerExtensions=[_LEVEL]))
        self._transports: list[asyncio.DatagramTransport] = []
        self._host, self._encoder = "", Encoder()
        self._streams: dict[int, StreamStatistics] = {}
        self._sender_reports: dict[int, tuple[int, float]] = {}
        self._packets = self._octets = 0
        self.has_heard = False
        self.refusals = 0
        """The number of packets rejected as undeliverable since the peer last sent one."""

    async def open(self, host: str, port: int, local_port: int = 0) -> None:
        """Connect to the peer. A `local_port` accepts any port of its host. Raises OSError."""
        loop = asyncio.get_running_loop()
        family, *_, remote = (await loop.getaddrinfo(host, port, type=socket.SOCK_DGRAM))[0]
        self._host = remote[0]
        with contextlib.ExitStack() as on_failure:
            # Only a connected socket is told when the remote port is closed.
            connected = on_failure.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            sockets = [connected]
            connected.bind(("", local_port))
            connected.connect(remote)
            if local_port:
                sockets.append(on_failure.enter_context(socket.socket(family, socket.SOCK_DGRAM)))
                for sock in sockets:
                    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                sockets[1].bind(connected.getsockname())
            on_failure.pop_all()
        for sock in sockets:
            transport, _ = await loop.create_datagram_endpoint(lambda: self, sock=sock)
            self._transports.append(transport)

    async def send(self, next_frame: FrameSource) -> NoReturn:
        clock = Clock()
        # Derived from the clock, so a receiver sees a new link with the same SSRC as only a gap.
        sequence = int(time.monotonic() / FRAME_S)
        origin = sequence * RTP_FRAME
        while True:
            timestamp = (origin + await clock.tick() * RTP_FRAME) % 2**32
            frame = next_frame()
            number = (sequence + self._packets) % 2**16
            packet = rtp.RtpPacket(self._payload_type, 0, number, timestamp, self._ssrc)
            packet.payload = self._encoder.encode(frame)
            packet.extensions.audio_level = False, rtp_level(frame)
            self._send(packet.serialize(self._extensions))
            self._packets, self._octets = self._packets + 1, self._octets + len(packet.payload)
            if self._packets % REPORT_FRAMES == 1:
                counts = self._packets % 2**32, self._octets % 2**32
                sent = rtp.RtcpSenderInfo(ntp.current_ntp_time(), timestamp, *counts)
                self._send_rtcp(rtp.RtcpSrPacket(self._ssrc, sent, self._receiver_reports()))

    def close(self) -> None:
        if self._packets and not self.refusals:  # A BYE could end a newly started receiver.
            self._send_rtcp(rtp.RtcpRrPacket(self._ssrc), rtp.RtcpByePacket([self._ssrc]))
        for transport in self._transports:
            transport.close()

    def datagram_received(self, data: bytes, addr: tuple[str | Any, int]) -> None:
        if addr[0] != self._host:
            return
        self.has_heard, self.refusals = True, 0
        try:
            is_rtcp = rtp.is_rtcp(data)
            packets = rtp.RtcpPacket.parse(data) if is_rtcp else [rtp.RtpPacket.parse(data)]
        except (ValueError, struct.error):
            return
        for packet in packets:
            for report in getattr(packet, "reports", ()):
                if report.ssrc == self._ssrc:
                    self._encoder.adapt(report.fraction_lost / 256)
            if isinstance(packet, rtp.RtcpSrPacket) and packet.ssrc in self._streams:
                middle = (packet.sender_info.ntp_timestamp >> 16) % 2**32
                self._sender_reports[packet.ssrc] = middle, time.monotonic()
            elif isinstance(packet, rtp.RtpPacket):
                self._receive(packet)

    def error_received(self, exc: Exception) -> None:
        self.refusals += 1

    def _receive(self, packet: rtp.RtpPacket) -> None:
        # Opus always has a dynamic payload type. A packet with our own SSRC was looped back.
        if packet.payload_type < 96 or packet.ssrc == self._ssrc:
            return
        if packet.ssrc not in self._streams:
            if len(self._streams) == MAX_REPORTED:
                del self._streams[oldest := next(iter(self._streams))]
                self._sender_reports.pop(oldest, None)
            self._streams[packet.ssrc] = StreamStatistics(RTP_RATE)
        self._streams[packet.ssrc].add(packet)
        self._on_packet(packet)

    def _receiver_reports(self) -> list[rtp.RtcpReceiverInfo]:
        reports = []
        for ssrc, stream in self._streams.items():
            if stream.heard_since_report:
                stream.heard_since_report = False
                last, at = self._sender_reports.get(ssrc, (0, time.monotonic()))
                highest, delay = stream.cycles + (stream.max_seq or 0), time.monotonic() - at
                counts = [n % 2**32 for n in (highest, stream.jitter, last, int(delay * 2**16))]
                losses = stream.fraction_lost, stream.packets_lost
                reports.append(rtp.RtcpReceiverInfo(ssrc, *losses, *counts))
        return reports

    def _send_rtcp(self, first: rtp.AnyRtcpPacket, *rest: rtp.AnyRtcpPacket) -> None:
        name = rtp.RtcpSdesPacket.cname(self._ssrc, f"voxline-{self._ssrc}")
        self._send(b"".join(map(bytes, (first, name, *rest))))

    def _send(self, datagram: bytes) -> None:
        transport: Any = self._transports[0]  # The type stubs lack the next method.
        if not transport.get_write_buffer_size():  # Late audio is of no use.
            transport.sendto(datagram)
