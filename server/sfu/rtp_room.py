"""Joins a room through a port that takes plain RTP, such as mediasoup's PlainTransport."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from aiortc.rtp import RtpPacket

from ...media.audio import Samples
from ...media.mixer import RoomStreams
from ...media.opus import Decoder
from ...media.rtp import RtpLink
from ...runtime.tasks import until_failure
from ..calls.line import Line
from .bridge import REQUEST_TIMEOUT_S, SfuError

log = logging.getLogger(__name__)

# UDP has no handshake. The only sign of a closed port is an ICMP error, and a host may send just
# one of those a second.
FIRST_CHECK_S, REFUSALS_TO_FAIL = 1.2, 3
WATCH_S, SILENT_WARNING_S = 0.05, 10.0
NO_PACKETS_S = 1.0  # Even in silence, Opus with DTX sends a packet every 400 ms.


@dataclass
class RtpRoom:
    name: str
    identity: object
    host: str
    port: int
    local_port: int
    payload_type: int
    ssrc: int
    _heard_at: float = 0.0

    @property
    def is_empty(self) -> bool:
        """Plain RTP has no list of participants, so a room that sends nothing counts as empty."""
        return time.monotonic() > self._heard_at + NO_PACKETS_S

    async def join_and_stay(self, line: Line, on_joined: Callable[[], None]) -> NoReturn:
        streams, is_open = RoomStreams(Decoder), asyncio.Event()

        def receive(packet: RtpPacket) -> None:
            self._heard_at = time.monotonic()
            streams.receive(packet.ssrc, str(packet.ssrc), packet)

        link = RtpLink(self.payload_type, self.ssrc, receive)

        def next_frame() -> Samples | None:
            if not is_open.is_set():
                return None
            line.hear_room(streams.read())
            return line.next_frame()

        async def watch() -> NoReturn:
            began, has_warned = time.monotonic(), False
            while link.refusals < (REFUSALS_TO_FAIL if is_open.is_set() else 1):
                waited_s = time.monotonic() - began
                if not is_open.is_set() and (link.has_heard or waited_s > FIRST_CHECK_S):
                    is_open.set()
                    on_joined()
                if waited_s > SILENT_WARNING_S and not (link.has_heard or has_warned):
                    log.warning("No RTP or RTCP has come from %s. Is that host up?", self.name)
                    has_warned = True
                await asyncio.sleep(WATCH_S)
            raise SfuError("sfu_unreachable", "nothing listens on that port.")

        try:
            await self._open(link)
            await until_failure(link.send(next_frame), watch())
        finally:
            link.close()

    async def _open(self, link: RtpLink) -> None:
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                await link.open(self.host, self.port, self.local_port)
        except (socket.gaierror, TimeoutError, UnicodeError):
            raise SfuError("sfu_unreachable", "that host can't be found.") from None
        except OSError as error:
            problem = f"no socket could be opened from port {self.local_port}: {error.strerror}."
            raise SfuError("sfu_no_media", problem) from None
