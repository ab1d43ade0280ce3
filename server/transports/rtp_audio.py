"""Joins one incoming RTP stream, and the frames that go out, to a call."""

import time
from collections.abc import Callable

from aiortc.rtp import RtpPacket

from ...media.audio import Samples
from ...media.inbound import Inbound
from ...media.webrtc.nack import NackTracker
from ...media.webrtc.red import RedPacket
from ..calls.call import ActiveCall


class RtpAudio:
    def __init__(self, call: ActiveCall) -> None:
        self._call, self._inbound = call, Inbound(call.hear)
        self.heard_at = 0.0

    def ask_for_lost_packets(self, send_nack: Callable[[list[int]], None]) -> None:
        self._inbound.nacks = NackTracker(send_nack)

    def next_frame(self) -> Samples | None:
        self._inbound.tick()
        return self._call.next_frame()

    def receive(self, packet: RtpPacket) -> None:
        copies = packet.copies if isinstance(packet, RedPacket) else ()
        try:
            self._inbound.receive(packet.sequence_number, packet.payload, packet.ssrc, copies)
        except Exception:
            self._call.fail()
        self.heard_at = time.monotonic()
        self._call.metrics.packets.inc()
        if lost := self._inbound.lost:
            self._call.metrics.lost.inc(lost)
            self._inbound.lost = 0
