"""Joins one incoming RTP stream, and the frames that go out, to a call."""

import time
from collections.abc import Callable

from aiortc.rtp import RtpPacket

from ...media.audio import Samples
from ...media.inbound import Inbound, PacketDecoder
from ...media.opus import Decoder
from ...media.webrtc.nack import NackTracker
from ...media.webrtc.red import RedPacket
from ..calls.line import Line


class RtpAudio:
    def __init__(self, line: Line, new_decoder: Callable[[], PacketDecoder] = Decoder) -> None:
        """The stream is Opus, unless another decoder is given."""
        self._line, self._inbound = line, Inbound(line.hear, new_decoder)
        self.heard_at = 0.0

    def ask_for_lost_packets(self, send_nack: Callable[[list[int]], None]) -> None:
        self._inbound.nacks = NackTracker(send_nack)

    def next_frame(self) -> Samples | None:
        self._inbound.tick()
        return self._line.next_frame()

    def receive(self, packet: RtpPacket) -> None:
        copies = packet.copies if isinstance(packet, RedPacket) else ()
        try:
            self._inbound.receive(packet.sequence_number, packet.payload, packet.ssrc, copies)
        except Exception:
            self._line.fail()
        self.heard_at = time.monotonic()
        self._line.metrics.packets.inc()
        if lost := self._inbound.lost:
            self._line.metrics.lost.inc(lost)
            self._inbound.lost = 0
