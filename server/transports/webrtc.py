"""A call carried by WebRTC: its audio on a peer connection, its events on a data channel."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from aiortc import RTCDataChannel
from aiortc.rtp import RtpPacket

from ...media.audio import Samples
from ...media.clock import run_clock
from ...media.inbound import Inbound
from ...media.webrtc.network import Network
from ...media.webrtc.peer import HUNG_UP, Peer
from ...runtime.race import first_of
from ..calls.call import Call
from ..calls.limits import EVENTS_PER_S, TokenBucket
from ..http.messages import MAX_UNSENT_BYTES, Json, to_json

log = logging.getLogger(__name__)

MAX_EARLY_EVENTS = 256  # Kept until the data channel opens. A call needs none, so it may never.
RECONNECT_GRACE_S = 30.0  # After a peer is found to be gone.


class RtpAudio:
    """Joins one stream of packets in, and the frames that go out, to a call."""

    def __init__(self, call: Call) -> None:
        self._call, self._inbound = call, Inbound(call.hear)
        self.heard_at = 0.0

    def next_frame(self) -> Samples | None:
        self._inbound.tick()
        return self._call.next_frame()

    def receive(self, packet: RtpPacket) -> None:
        try:
            self._inbound.receive(packet.sequence_number, packet.payload, packet.ssrc)
        except Exception:
            self._call.fail()
        self.heard_at = time.monotonic()
        self._call.metrics.packets.inc()
        if lost := self._inbound.lost:
            self._call.metrics.lost.inc(lost)
            self._inbound.lost = 0


class Channel:
    """The first data channel that a peer opens. OpenAI's clients name it `oai-events`."""

    def __init__(self, call: Call) -> None:
        self.on_message: Callable[[str | bytes], object] = len
        self.on_reopen: Callable[[], object] = int
        self._call, self._was_open = call, False
        self._bucket, self._refused_at = TokenBucket(), 0.0
        self._channel: RTCDataChannel | None = None
        self._early: deque[str] = deque()
        self._dropping = False

    def await_from(self, peer: Peer) -> None:
        self._channel = None
        peer.connection.on("datachannel", self._opened)

    def send(self, event: Json) -> None:
        if not self._channel:
            if len(self._early) < MAX_EARLY_EVENTS:
                self._early.append(to_json(event))
        elif self._channel.bufferedAmount > MAX_UNSENT_BYTES:
            if not self._dropping:
                log.warning("Call %s is not reading its events: dropping some", self._call.id[:12])
            self._dropping = True
        elif self._channel.readyState == "open":
            self._channel.send(to_json(event))

    def _received(self, message: str | bytes) -> None:
        """A data channel can't be made to wait, so events beyond the rate are refused."""
        if not self._bucket.debt_s:
            self._bucket.spend(len(message))
            self.on_message(message)
        elif (now := time.monotonic()) > self._refused_at + 1:
            self._refused_at, limit = now, f"Events beyond {EVENTS_PER_S} a second are dropped."
            self._call.session.clients.error("rate_limit_exceeded", limit)

    def _opened(self, channel: RTCDataChannel) -> None:
        if self._channel and self._channel.readyState == "open":
            return
        self._channel = channel
        channel.on("message", self._received)
        while self._early:
            channel.send(self._early.popleft())
        if self._was_open:
            self.on_reopen()
        self._was_open = True


class WebRtcTransport:
    def __init__(
        self, call: Call, network: Network, sends: bool = True, waits: bool = True
    ) -> None:
        """`waits`: for a caller who was cut off to come back with a new offer."""
        self._call, self._network, self._waits = call, network, waits
        self.sends = sends
        self.channel = Channel(call)
        self._current: tuple[Peer, RtpAudio, asyncio.Task[Any]] | None = None
        self.negotiating = asyncio.Lock()
        call.line = self

    @property
    def peer(self) -> Peer:
        assert self._current
        return self._current[0]

    async def answer(self, offer: str) -> str:
        """On a new peer connection, which replaces any earlier one. Raises SdpError."""
        audio = RtpAudio(self._call)
        peer = self._network.peer(audio.next_frame if self.sends else None, audio.receive)
        peer.on_loss = self._call.metrics.reported_loss.observe
        try:
            answer = await peer.answer(offer)
            self._call.check_open()
        except BaseException:
            await peer.close()
            raise
        self.release()
        self._current = peer, audio, self._call.carry(self._hold(peer, audio))
        self.channel.await_from(peer)
        await asyncio.sleep(0)  # From its first step on, the task closes the peer.
        return answer

    def release(self) -> None:
        """The call goes on by another connection. What was said into this one, dead, is unsaid."""
        if self._current:
            peer, audio, holding = self._current
            holding.cancel()
            if peer.heard_at:
                self._call.session.unsay(since=max(peer.heard_at - 1, audio.heard_at))
        self._call.is_parked = False

    async def _hold(self, peer: Peer, audio: RtpAudio) -> str:
        async def listen_only() -> str:
            await peer.wait_connected()
            await run_clock(audio.next_frame)

        async with peer:
            ended = peer.wait_ended()
            reason = await (ended if self.sends else first_of(ended, listen_only()))
        if self._waits and self._call.has_connected and reason != HUNG_UP:
            self._call.is_parked = True
            await asyncio.sleep(RECONNECT_GRACE_S)
        return reason
