"""WebRTC as a call's transport. It outlives each peer connection, so a caller can reconnect."""

import asyncio
from typing import Any

from ...media.clock import run_clock
from ...media.webrtc.network import Network
from ...media.webrtc.peer import HUNG_UP, Peer
from ...runtime.tasks import first_of
from ..calls.call import ActiveCall, AudioLost, Ending
from .data_channel import DataChannel
from .rtp_audio import RtpAudio

RECONNECT_GRACE_S = 30.0  # After a peer is gone. static/client/rtc-link.js tries as long.


class WebRtcTransport:
    def __init__(
        self, call: ActiveCall, network: Network, sends_audio: bool = True, resumable: bool = True
    ) -> None:
        """If it is `resumable`, a caller who was cut off may come back with a new offer."""
        self._call, self._network, self._resumable = call, network, resumable
        self.sends_audio = sends_audio
        self.channel = DataChannel(call)
        self._current: tuple[Peer, RtpAudio, asyncio.Task[Any]] | None = None
        self.negotiating = asyncio.Lock()
        call.transport = self

    @property
    def peer(self) -> Peer:
        assert self._current
        return self._current[0]

    async def answer(self, offer: str) -> str:
        """Answer on a new peer connection, which replaces any earlier one. Raises SdpError."""
        audio = RtpAudio(self._call)
        peer = self._network.peer(audio.next_frame if self.sends_audio else None, audio.receive)
        peer.on_loss = self._call.metrics.reported_loss.observe
        try:
            answer = await peer.answer(offer)
            self._call.check_open()
        except BaseException:
            await peer.close()
            raise
        # Browsers with RED use libwebrtc, which retransmits audio though it never offers to.
        if peer.red:
            audio.ask_for_lost_packets(peer.send_nack)
        self.release()
        self._current = peer, audio, self._call.run_transport(self._hold(peer, audio))
        self.channel.attach(peer)
        await asyncio.sleep(0)  # From its first step on, the task closes the peer.
        return answer

    def release(self) -> None:
        """Close the peer connection, since the call goes on by another."""
        if self._current:
            peer, audio, holding = self._current
            holding.cancel()
            if peer.heard_at:
                self._call.emit(AudioLost(since=max(peer.heard_at - 1, audio.heard_at)))
        self._call.is_parked = False

    async def _hold(self, peer: Peer, audio: RtpAudio) -> Ending:
        async def listen_only() -> str:
            await peer.wait_connected()
            await run_clock(audio.next_frame)

        async with peer:
            ended = peer.wait_ended()
            reason = await (ended if self.sends_audio else first_of(ended, listen_only()))
        if self._resumable and self._call.has_connected and reason != HUNG_UP:
            self._call.is_parked = True
            await asyncio.sleep(RECONNECT_GRACE_S)
        return Ending("caller_hung_up" if reason == HUNG_UP else "connection_lost", reason)
