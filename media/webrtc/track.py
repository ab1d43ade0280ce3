"""The outgoing audio track, which is also a call's clock."""

from fractions import Fraction

from aiortc import AudioStreamTrack
from aiortc.mediastreams import MediaStreamError
from av import Packet

from ..audio import RTP_FRAME, RTP_RATE, FrameSource, rtp_level
from ..clock import Clock
from ..opus import Encoder
from .red import Red

_TIME_BASE = Fraction(1, RTP_RATE)


class OpusTrack(AudioStreamTrack):
    """Asks `next_frame` for 20 ms, at the last moment, and returns it as an Opus packet.

    Handing aiortc a packet skips its encoder thread. Nothing is encoded ahead, so whatever
    stops the source is heard in the very next packet.
    """

    def __init__(self, next_frame: FrameSource, own_clock: bool = False) -> None:
        super().__init__()
        self._next_frame = next_frame
        self.encoder = Encoder()
        self.clock = Clock(is_shared=not own_clock)
        self.level = rtp_level(None)
        """The RFC 6464 audio level of the last packet."""
        self.red: Red | None = None

    def adapt(self, loss: float) -> None:
        """Adapt to the packet loss in a receiver report. A clean line gets no redundancy."""
        self.encoder.adapt(loss, is_repeated=bool(self.red))
        if self.red:
            self.red.is_on = self.encoder.expects_loss

    async def recv(self) -> Packet:  # pyright: ignore[reportIncompatibleMethodOverride]
        index = await self.clock.tick()
        if self.readyState != "live":
            raise MediaStreamError
        frame = self._next_frame()
        packet, self.level = Packet(self.encoder.encode(frame)), rtp_level(frame)
        packet.pts, packet.time_base = index * RTP_FRAME, _TIME_BASE
        return packet
