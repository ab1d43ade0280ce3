"""One WebRTC connection that carries Opus, for either end of a call."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Self

import aiortc
from aiortc.rtp import RtpPacket
from aiortc.sdp import candidate_from_sdp

from ...runtime.tasks import Tasks
from ..addresses import is_loopback, local_addresses
from ..audio import RTP_RATE, FrameSource
from ..clock import run_now
from ..rtp import PacketHandler
from . import internals, sdp
from .red import Red
from .sdp import MAX_CANDIDATES, Direction, SdpError
from .shared_port import PortSocket
from .track import OpusTrack

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 15.0
# A peer that sends no audio still sends RTCP, at most 7.5 s apart. ICE alone takes 33 s to notice.
SILENT_TIMEOUT_S = 10.0
CLOSE_TIMEOUT_S = 5.0
HUNG_UP = "the peer hung up"


class Peer:
    """Negotiates a connection, carries its audio, and detects when it ends."""

    def __init__(
        self,
        addresses: Sequence[str],
        next_frame: FrameSource | None,
        on_packet: PacketHandler | None,
        sockets: Sequence[PortSocket] = (),
        public: Sequence[str] = (),
        own_clock: bool = False,
    ) -> None:
        """Media uses only the local `addresses`, or all of them if none is given.

        Without `next_frame` it only receives, and without `on_packet` it only sends. `sockets`
        are used in place of new ones, and the `public` addresses are announced too.
        """
        self._addresses = list(addresses) or local_addresses()
        self._sockets, self._public = sockets, public
        self.on_loss: Callable[[float], object] = lambda _: None
        """Called with the share of our packets that each receiver report counts as lost."""
        self._loopback_only = all(map(is_loopback, self._addresses))
        # Without an explicit list, aiortc asks a public STUN server.
        bundle = aiortc.RTCBundlePolicy.MAX_BUNDLE
        config = aiortc.RTCConfiguration(iceServers=[], bundlePolicy=bundle)
        self.connection = aiortc.RTCPeerConnection(config)
        sends: Direction = "sendrecv" if on_packet else "sendonly"
        self._direction: Direction = sends if next_frame else "recvonly"
        track = self._track = OpusTrack(next_frame, own_clock) if next_frame else None
        self.red: Red | None = None
        """It is set once an offer with RED has been answered."""
        self._audio = self.connection.addTransceiver(track or "audio", self._direction)
        if track:
            internals.send_directly(self._audio.sender)
            internals.watch_loss(self._audio.sender, partial(self._adapt, track))
        codecs = aiortc.RTCRtpSender.getCapabilities("audio").codecs
        self._audio.setCodecPreferences([c for c in codecs if c.mimeType == "audio/opus"])
        schedule = track.clock.defer if track else run_now
        self._on_packet, self._nacks = on_packet, Tasks()
        self._receiver = internals.DirectReceiver(self._audio.receiver, self._receive, schedule)
        internals.stop_checks_on_close(self._audio.receiver.transport)
        self._changed = asyncio.Event()
        self.connection.on("connectionstatechange", self._changed.set)
        self._trickled = 0
        self.heard_at = 0.0
        """When `wait_ended`, which checks once a second, last saw that a packet had arrived."""
        self._closing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def offer(self) -> str:
        return await self._describe(await self.connection.createOffer())

    async def accept(self, answer: str) -> None:
        answer = sdp.filter_candidates(answer, loopback_only=self._loopback_only)
        await self._set_remote(answer, "answer")

    async def answer(self, offer: str) -> str:
        offer = sdp.filter_candidates(offer, loopback_only=self._loopback_only)
        sdp.check_offer(offer, self._direction)
        await self._set_remote(offer, "offer")
        self.red = self._accept_red(offer)
        if self._track:
            self._track.red = self.red
        for transceiver in self.connection.getTransceivers():
            if transceiver is not self._audio:
                # Decline it, or aiortc would decode it into a queue that nobody reads.
                transceiver.direction = "inactive"
        try:
            return await self._describe(await self.connection.createAnswer())
        except Exception as error:  # aiortc finds some faults of an offer only now.
            raise SdpError(f"The offer can't be answered ({error!r:.200}).") from error

    async def add_candidates(self, candidates: Iterable[str]) -> None:
        """Add trickled `candidate:...` lines. Unusable ones are skipped, as in an offer."""
        for line in candidates:
            if self._trickled < MAX_CANDIDATES and sdp.is_usable(line, self._loopback_only):
                self._trickled += 1
                try:
                    candidate = candidate_from_sdp(line.partition("candidate:")[2])
                    # All sections share the audio's transport.
                    await self._audio.receiver.transport.transport.addRemoteCandidate(candidate)
                except (AssertionError, ValueError, IndexError):
                    raise SdpError(
                        f"{line!r:.200} is not a candidate.", "invalid_candidate"
                    ) from None

    def send_nack(self, sequences: list[int]) -> None:
        """Ask the peer to send these packets again."""
        self._nacks.spawn(self._receiver.send_nack(sequences))

    async def wait_connected(self) -> bool:
        """Wait for the connection. Return False if it fails or takes too long."""
        deadline = time.monotonic() + CONNECT_TIMEOUT_S
        while self.connection.connectionState in ("new", "connecting"):
            if time.monotonic() > deadline:
                break
            await self._wait_for_change(within_s=CONNECT_TIMEOUT_S / 10)
        return self.connection.connectionState == "connected"

    async def wait_ended(self) -> str:
        """Wait for the connection to end, and return the reason."""
        if not await self.wait_connected():
            return "it never connected"
        self.heard_at, packets = time.monotonic(), 0
        while (state := self.connection.connectionState) not in ("closed", "failed"):
            if (received := internals.packets_received(self._audio.receiver.transport)) != packets:
                self.heard_at, packets = time.monotonic(), received
            if time.monotonic() - self.heard_at > SILENT_TIMEOUT_S:
                return "the peer vanished"
            await self._wait_for_change(within_s=SILENT_TIMEOUT_S / 10)
        return HUNG_UP if state == "closed" else "the connection failed"

    async def close(self) -> None:
        """Close the connection. Closing continues even if the calling task is cancelled."""
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        try:
            await asyncio.wait_for(self.connection.close(), CLOSE_TIMEOUT_S)
        except TimeoutError:
            log.warning("A peer connection did not close within %g s", CLOSE_TIMEOUT_S)
        except Exception:  # This happens after a description that aiortc applied only in part.
            log.exception("A peer connection did not close cleanly")

    async def _wait_for_change(self, within_s: float) -> None:
        self._changed.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(within_s):
                await self._changed.wait()

    def _accept_red(self, offer: str) -> Red | None:
        """Add RED to the answer if it is offered. aiortc does not know it."""
        codecs = internals.agreed_codecs(self._audio)
        opus = codecs[0].payloadType if codecs else None
        if opus is None or not (offered := sdp.offered_red(offer, opus)):
            return None
        red, is_preferred = offered
        # A browser sends the answer's first codec, so the offer's order is kept.
        codec = aiortc.RTCRtpCodecParameters("audio/red", RTP_RATE, 2, red)
        codec.parameters[f"{opus}/{opus}"] = None
        codecs.insert(0 if is_preferred else 1, codec)
        return Red(red, opus)

    def _receive(self, packet: RtpPacket) -> None:
        if self._on_packet and (plain := self.red.unpack(packet) if self.red else packet):
            self._on_packet(plain)

    def _adapt(self, track: OpusTrack, loss: float) -> None:
        track.adapt(loss)
        self.on_loss(loss)

    async def _set_remote(self, text: str, kind: str) -> None:
        try:
            await self.connection.setRemoteDescription(aiortc.RTCSessionDescription(text, kind))
        except Exception as error:  # aiortc has no one error type for a bad description.
            raise SdpError(f"The {kind} can't be used ({error!r:.200}).") from error

    async def _describe(self, description: aiortc.RTCSessionDescription) -> str:
        transports = {t.receiver.transport for t in self.connection.getTransceivers()}
        if self.connection.sctp:
            transports.add(self.connection.sctp.transport)
        for transport in transports:
            if self._sockets:
                internals.share_port(transport, self._sockets)
            else:
                internals.bind_only(transport, self._addresses)
        await self.connection.setLocalDescription(description)
        local = sdp.request_fec(self.connection.localDescription.sdp)
        return sdp.add_public_candidates(local, self._public)
