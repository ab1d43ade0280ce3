"""Carries a session's events on a WebSocket: as a sideband, or with the call's audio too."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Mapping

from aiohttp import WSMsgType, web

from ...agent.events import RequestError
from ...runtime.tasks import first_of
from ..calls.limits import EventRate
from ..http.call_data import asks_for_additions
from ..http.messages import MAX_SOCKET_MESSAGE_BYTES, MAX_UNSENT_BYTES, SUBPROTOCOLS, Json, to_json
from ..transports.streamed import StreamedAudio
from .session import RealtimeSession

HEARTBEAT_S = 20.0
FLUSH_TIMEOUT_S = 2.0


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
        audio: StreamedAudio | None = None,
        warning: RequestError | None = None,
    ) -> web.WebSocketResponse:
        """Serve until the client leaves or the call ends.

        With `audio`, it carries the call's audio too. A `warning` follows the session.
        """
        await self._socket.prepare(request)
        transport = request.transport
        additions = asks_for_additions(request)
        self._session.attach(self._transmit, self._is_trusted, additions, plays=bool(audio))
        if audio:
            audio.open(self._session.send_audio)
        if warning:
            self._session.clients.refuse(warning, self._transmit)
        try:
            with contextlib.suppress(ConnectionError):
                await first_of(self._read(audio), self._write(), self._cut_short())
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

    async def _read(self, transport: StreamedAudio | None) -> None:
        rate = EventRate()
        while True:
            message = await self._socket.receive()
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                self.was_closed_by_client = message.type is WSMsgType.CLOSE
                return
            audio = b""
            if not self._call.ending.done():
                audio = self._session.receive(self._transmit, message.data)
                if audio and transport:
                    await transport.hear(audio, self._session.settings.input_format)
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
        await first_of(self._overrun.wait(), self._call.line.wait_ending())
        await asyncio.sleep(0 if self._overrun.is_set() else FLUSH_TIMEOUT_S)
