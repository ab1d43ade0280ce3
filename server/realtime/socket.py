"""Carries a session's events on a WebSocket: as a sideband, or with the call's audio too."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import NoReturn

import numpy as np
from aiohttp import WSMsgType, web

from ...agent.events import RequestError
from ...media.audio import FRAME_S, HEAR_FRAME
from ...media.clock import run_clock
from ...media.pcm import WireDecoder
from ...runtime.tasks import first_of
from ..calls.limits import EventRate
from ..http.call_data import asks_for_additions
from ..http.messages import MAX_SOCKET_MESSAGE_BYTES, MAX_UNSENT_BYTES, SUBPROTOCOLS, Json, to_json
from .session import RealtimeSession

HEARTBEAT_S = 20.0
FLUSH_TIMEOUT_S = 2.0
# How far the audio runs ahead of the client's player. A pause is heard that much later.
LEAD_FRAMES = 5
# Audio that is this overdue is taken for silence. TCP stalls for longer than UDP loses.
OVERDUE_S = 0.4
LONGEST_CHUNK_S = 1.0
# A recording may come all at once: 10 s of it is heard at once, and more at ten times its speed.
BURST_FRAMES, FASTEST = 500, 10
_SLICE_BYTES = 4800
_SILENCE = np.zeros(HEAR_FRAME, np.float32)


class EventSocket:
    def __init__(
        self, session: RealtimeSession, is_trusted: bool, headers: Mapping[str, str] | None = None
    ) -> None:
        """`headers` are added to the answer to the upgrade."""
        self._session, self._call, self._is_trusted = session, session.call, is_trusted
        self.was_closed_by_client = False
        self._socket = web.WebSocketResponse(
            protocols=SUBPROTOCOLS,
            heartbeat=HEARTBEAT_S,
            max_msg_size=MAX_SOCKET_MESSAGE_BYTES,  # A little too much audio gets an error event.
            compress=False,
            autoclose=False,
        )
        self._socket.headers.update(headers or {})
        self._unsent: deque[str] = deque()
        self._unsent_bytes = 0
        self._has_unsent, self._overrun = asyncio.Event(), asyncio.Event()

    async def serve(
        self,
        request: web.Request,
        hear: Callable[[bytes], Awaitable[None]] | None = None,
        warning: RequestError | None = None,
    ) -> web.WebSocketResponse:
        """Serve until the client leaves or the call ends.

        `hear` gets the caller's audio. The client is sent `warning` right after its session.
        """
        await self._socket.prepare(request)
        transport = request.transport
        additions = asks_for_additions(request)
        self._session.attach(self._transmit, self._is_trusted, additions, plays=hear is not None)
        if warning:
            self._session.clients.refuse(warning, self._transmit)
        try:
            with contextlib.suppress(ConnectionError):
                await first_of(self._read(hear), self._write(), self._cut_short())
            # A goodbye would only queue up behind what the client is not reading.
            if transport and not transport.get_write_buffer_size():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._socket.close(), FLUSH_TIMEOUT_S)
        finally:
            self._session.clients.remove(self._transmit)
            if transport and transport.get_write_buffer_size():
                transport.abort()
        return self._socket

    def _transmit(self, event: Json) -> None:
        if self._unsent_bytes > MAX_UNSENT_BYTES:
            self._overrun.set()
            return
        self._unsent.append(message := to_json(event))
        self._unsent_bytes += len(message)
        self._has_unsent.set()

    async def _read(self, hear: Callable[[bytes], Awaitable[None]] | None) -> None:
        rate = EventRate()
        while True:
            message = await self._socket.receive()
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                self.was_closed_by_client = message.type is WSMsgType.CLOSE
                return
            audio = b""
            if not self._call.ending.done():
                audio = self._session.receive(self._transmit, message.data)
                if audio and hear:
                    await hear(audio)
            # Sleep even with no wait, or messages that are already here would hog the loop.
            rate.count(0 if audio else len(message.data))
            await asyncio.sleep(rate.wait_s)

    async def _write(self) -> None:
        self._call.ending.add_done_callback(wake := lambda _: self._has_unsent.set())
        try:
            while self._unsent or not self._call.ending.done():
                if self._unsent:
                    self._unsent_bytes -= len(self._unsent[0])
                    await self._socket.send_str(self._unsent.popleft())
                else:
                    self._has_unsent.clear()
                    await self._has_unsent.wait()
        finally:
            self._call.ending.remove_done_callback(wake)

    async def _cut_short(self) -> None:
        """Return if the client is too far behind, or soon after the call's end."""
        await first_of(self._overrun.wait(), self._call.wait_ending())
        await asyncio.sleep(0 if self._overrun.is_set() else FLUSH_TIMEOUT_S)


class SocketAudio:
    """The transport, and so the clock, of a call whose audio travels as events."""

    def __init__(self, session: RealtimeSession) -> None:
        self._session, self._call = session, session.call
        self._decoder = WireDecoder("audio/pcm")
        self._heard_until = time.monotonic()
        self._is_silent = True
        self._paid = self._call.conversation.recognition.requests
        self._uploads = session.call.allowance.uploads
        self._credit, self._lead = 0 if self._uploads.wait_s else BURST_FRAMES, 0

    async def hear(self, audio: bytes) -> None:
        """Feed audio to the call. This returns only then, so the next event comes after it."""
        if (form := self._session.settings.input_format) != self._decoder.form:
            self._decoder = WireDecoder(form)
        for start in range(0, len(audio), _SLICE_BYTES):
            await self._pay_for_transcripts()
            for frame in self._decoder.decode(audio[start : start + _SLICE_BYTES]):
                now, self._is_silent = time.monotonic(), False
                until = max(self._heard_until, now) + FRAME_S
                self._heard_until = min(until, now + LONGEST_CHUNK_S)
                self._credit -= 1
                self._uploads.spend(FRAME_S)
                self._call.hear(frame)
            await asyncio.sleep(0)
            while self._credit <= 0:
                await asyncio.sleep(FRAME_S)

    async def run(self) -> NoReturn:
        while not self._session.clients.player:  # A greeting waits for the handshake.
            await asyncio.sleep(FRAME_S)
        await run_clock(self._tick)

    async def _pay_for_transcripts(self) -> None:
        while self._paid < self._call.conversation.recognition.requests:
            await self._call.allowance.transcripts.take()
            self._paid += 1

    def _tick(self) -> None:
        # The wait for a transcript is counted in audio, which must not hurry it.
        may_hurry = not (self._call.conversation.awaits_transcript or self._uploads.wait_s)
        speed = FASTEST if may_hurry else 1
        self._credit = min(self._credit + speed, BURST_FRAMES)
        if self._is_silent:
            self._call.hear(_SILENCE)
        elif time.monotonic() > self._heard_until + OVERDUE_S:
            self._is_silent = True
            for _ in range(round(OVERDUE_S / FRAME_S)):
                self._call.hear(_SILENCE)
        if self._call.next_frame() is None:
            self._lead = max(0, self._lead - 1)
        while self._lead < LEAD_FRAMES and self._call.conversation.output.has_spare_frame:
            self._call.next_frame()
            self._lead += 1
