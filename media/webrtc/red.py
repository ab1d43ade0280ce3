"""Redundant audio (RED, RFC 2198), in which a packet also carries copies of earlier ones."""

from collections import deque
from dataclasses import dataclass

from aiortc.rtp import RtpPacket

# We repeat one packet, this far back. That restores a burst of this length as well as copies of
# all four would, at two fifths of their bit rate. Opus's FEC restores a single loss sooner.
DISTANCE = 4
_MAX_AGE, _MAX_SIZE = 2**14 - 1, 2**10 - 1  # A copy's header has no room for more.
_MAX_COPIES = 32

Copy = tuple[int, bytes]
"""An earlier packet's age in RTP ticks, and its Opus."""


class RedPacket(RtpPacket):
    """A packet whose payload is plain Opus again, with the copies that it came with."""

    def __init__(self, packet: RtpPacket, payload: bytes, copies: list[Copy]) -> None:
        vars(self).update(vars(packet), payload=payload)
        self.copies = copies


@dataclass
class Red:
    """Packs and unpacks one connection's packets, given the payload types that it agreed on."""

    red_type: int
    opus_type: int
    is_on: bool = False
    """Whether copies are sent. Without them a packet is plain Opus."""

    def __post_init__(self) -> None:
        self._sent: deque[tuple[int, bytes]] = deque(maxlen=DISTANCE)

    def pack(self, opus: bytes, timestamp: int) -> tuple[int, bytes]:
        """Return the payload type and the payload with which to send `opus`."""
        if not self.is_on:
            return self.opus_type, opus
        header = copy = b""
        if len(self._sent) == DISTANCE:
            sent_at, oldest = self._sent[0]
            if (age := (timestamp - sent_at) % 2**32) <= _MAX_AGE and len(oldest) <= _MAX_SIZE:
                header = ((128 | self.opus_type) << 24 | age << 10 | len(oldest)).to_bytes(4)
                copy = oldest
        self._sent.append((timestamp, opus))
        return self.red_type, header + bytes([self.opus_type]) + copy + opus

    def unpack(self, packet: RtpPacket) -> RtpPacket | None:
        """Return a packet with plain Opus, or None if it is malformed and so as good as lost."""
        if packet.payload_type != self.red_type:
            return packet
        data = packet.payload
        # Each copy has a header of four bytes. The newest audio's has one, without the top bit.
        firsts = enumerate(data[: 4 * _MAX_COPIES + 1 : 4])
        if (count := next((index for index, byte in firsts if byte < 128), None)) is None:
            return None
        copies, start = list[Copy](), 4 * count + 1
        for at in range(0, 4 * count, 4):
            age, size = divmod(int.from_bytes(data[at + 1 : at + 4]), _MAX_SIZE + 1)
            if data[at] & 127 == self.opus_type:
                copies.append((age, data[start : start + size]))
            start += size
        if start > len(data):
            return None
        return RedPacket(packet, data[start:] if data[4 * count] == self.opus_type else b"", copies)
