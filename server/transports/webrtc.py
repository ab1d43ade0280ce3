"""WebRTC as a call's transport. It outlives each peer connection, so a caller can reconnect."""

import asyncio
from collections.abc import Callable

from ...media.clock import run_clock
from ...media.webrtc.network import Network
from ...media.webrtc.peer import HUNG_UP, Peer
from ...runtime.tasks import Tasks, first_of
from ..calls.ending import Ending
from ..calls.line import Line, Transport
from .rtp_audio import RtpAudio

RECONNECT_GRACE_S = 30.0  # After a peer is gone. static/client/rtc-link.js tries as long.


class WebRtcTransport(Transport):
    def __init__(
        self,
        line: Line,
        network: Network,
        on_peer: Callable[[Peer], None] = lambda peer: None,
        sends_audio: bool = True,
        resumable: bool = True,
    ) -> None:
        """`on_peer` gets each new connection, for its data channel. If it is `resumable`, a caller
        who was cut off may come back with a new offer."""
        self._line, self._network, self._on_peer = line, network, on_peer
        self.sends_audio, self._resumable = sends_audio, resumable
        self._current: tuple[Peer, RtpAudio, asyncio.Task[None]] | None = None
        self._holders = Tasks()
        self.negotiating = asyncio.Lock()

    @property
    def peer(self) -> Peer:
        assert self._current
        return self._current[0]

    async def run(self) -> Ending:
        try:
            # The last peer's holder ends the line itself, so that no new one can slip in after it.
            return await asyncio.Future()
        finally:
            await self._holders.close()

    async def answer(self, offer: str) -> str:
        """Answer on a new peer connection, which replaces any earlier one. Raises SdpError."""
        audio = RtpAudio(self._line)
        peer = self._network.peer(audio.next_frame if self.sends_audio else None, audio.receive)
        peer.on_loss = self._line.metrics.reported_loss.observe
        try:
            answer = await peer.answer(offer)
            self._line.check_open()
        except BaseException:
            await peer.close()
            raise
        # Browsers with RED use libwebrtc, which retransmits audio though it never offers to.
        if peer.red:
            audio.ask_for_lost_packets(peer.send_nack)
        self.release()
        self._current = peer, audio, self._holders.spawn(self._hold(peer, audio))
        self._on_peer(peer)
        await asyncio.sleep(0)  # From its first step on, the task closes the peer.
        return answer

    def release(self) -> None:
        """Close the peer connection, since the call goes on by another."""
        if self._current:
            peer, audio, holder = self._current
            holder.cancel()
            if peer.heard_at:
                self._line.lost_since(max(peer.heard_at - 1, audio.heard_at))
        self._line.is_parked = False

    async def _hold(self, peer: Peer, audio: RtpAudio) -> None:
        async def listen_only() -> str:
            await peer.wait_connected()
            await run_clock(audio.next_frame)

        try:
            async with peer:
                ended = peer.wait_ended()
                reason = await (ended if self.sends_audio else first_of(ended, listen_only()))
        except Exception:
            return self._line.fail()
        if self._resumable and self._line.has_connected and reason != HUNG_UP:
            self._line.is_parked = True
            await asyncio.sleep(RECONNECT_GRACE_S)
        code = "caller_hung_up" if reason == HUNG_UP else "connection_lost"
        self._line.end(Ending(code, reason))
