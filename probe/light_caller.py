"""A caller that keeps no audio, so that one process can hold many."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from aiortc.rtp import RtpPacket

from ..media.audio import AUDIBLE_DB, FRAME_S, HEAR_FRAME, level_db
from .base_caller import CallError
from .caller import QUIET_S, REPLY_TIMEOUT_S, RESPONSE_TIMEOUT_S, Event, MeasuringCaller
from .measure import Clip

# Silence repeats one packet. After this many the decoder's output has faded, so decoding stops.
_REPEATS_DECODED = 3


class LightCaller(MeasuringCaller):
    """Times replies under load. `heard` stays empty, and `events` holds only the last error."""

    def __init__(self, url: str, addresses: Sequence[str] = (), key: str = "") -> None:
        super().__init__(url, addresses, key)
        self._payload, self._repeats, self._samples = b"", 0, HEAR_FRAME
        self._is_audible = self._is_replying = False
        self._audible_at = self._began = self._longest_pause = 0.0
        self._has_begun = asyncio.Event()
        self.audible_packets = 0

    async def first_audio(self, text: str) -> float:
        """Ask the server to speak `text`, and return the seconds until its first audio."""
        self._has_begun.clear()
        self._longest_pause = 0.0
        asked = self.say(text)
        try:
            async with asyncio.timeout(RESPONSE_TIMEOUT_S):
                await self._has_begun.wait()
        except TimeoutError:
            raise self.silence_error() from None
        return self._began - asked

    async def voice_to_voice(self, clip: Clip) -> float | None:
        """Play a clip. Return the seconds from its speech's end to the answer, or None for none.

        The time is negative if the agent talked over the clip.
        """
        self._has_begun.clear()
        self._longest_pause = 0.0
        start, end = await self.speak(clip)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(RESPONSE_TIMEOUT_S):
                await self._has_begun.wait()
            return None if start <= self.apologized_at <= self._began else self._began - end
        return None

    async def wait_reply_end(self) -> tuple[float, float]:
        """Wait until the server is quiet. Return how long it spoke, and its longest pause."""
        deadline = time.monotonic() + REPLY_TIMEOUT_S
        while (left := self._audible_at + QUIET_S - time.monotonic()) > 0 or self._is_replying:
            if self.has_ended():
                raise CallError("The server ended the call.")
            if time.monotonic() > deadline:
                raise CallError(f"The server was still speaking after {REPLY_TIMEOUT_S:g} s.")
            await asyncio.sleep(max(left, QUIET_S / 10))
        return self._audible_at - self._began + FRAME_S, self._longest_pause

    def on_event(self, event: Event) -> None:
        if "error" in event:
            self.events = [event]
        elif event.get("type") in ("response.created", "response.done"):
            self._is_replying = event["type"] == "response.created"

    def on_packet(self, packet: RtpPacket) -> None:
        at = time.monotonic()
        self._repeats = self._repeats + 1 if packet.payload == self._payload else 0
        self._payload = packet.payload
        if self._repeats < _REPEATS_DECODED or self._is_audible:
            if (pcm := self._decoder.decode(packet.payload)) is None:
                return
            self._samples, self._is_audible = len(pcm), level_db(pcm) > AUDIBLE_DB
        self._count_frame(packet, at, self._samples)
        if not self._is_audible or self.hears_notice:
            return
        if self._has_begun.is_set():
            self._longest_pause = max(self._longest_pause, at - self._audible_at - FRAME_S)
        else:
            self._began = at
            self._has_begun.set()
        self._audible_at = at
        self.audible_packets += 1
