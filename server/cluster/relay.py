"""Forwards an HTTP request or a WebSocket to another worker or replica."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import NoReturn

import aiohttp
from aiohttp import WSMsgType, web
from yarl import URL

from ...runtime.tasks import first_of
from ..auth.access import token_of
from ..http.body import bytes_of
from ..http.call_data import TRUSTED_CHANNEL
from ..http.connection import cut_off, wait_disconnected
from ..http.errors import HttpError
from ..http.messages import LEFT_OUT_HEADER, MAX_SOCKET_MESSAGE_BYTES, SEND_TIMEOUT_S, SUBPROTOCOLS

Target = str | Path
"""A replica's URL, or a worker's socket."""
OnHeaders = Callable[[Mapping[str, str]], object]
_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

# A request with this header goes to no further replica. An answer without it is not ours.
RELAYED = "Voxline-Relayed"
MAX_RELAYED = 4096
CONNECT_S, CLOSE_S = 3.0, 2.0
SILENCE_S = SEND_TIMEOUT_S + 30  # Longer than the other process's own waits, so that those decide.
_POLL_CLIENT_S = 0.1
_REQUEST_HEADERS = (
    *("Content-Type", "If-Match", "OpenAI-Beta", "Sec-WebSocket-Protocol"),
    TRUSTED_CHANNEL,
)
_RESPONSE_HEADERS = (
    *("Content-Type", "Content-Length", "Cache-Control", "X-Accel-Buffering"),
    *("Location", "Link", "ETag", "Accept-Patch", LEFT_OUT_HEADER),
)


class ProcessGoneError(Exception):
    """The other process is gone, and nothing has been sent to the client yet."""


class NotDeliveredError(ProcessGoneError):
    """The other process was unreachable, so the request is safe to retry."""


class Relay:
    def __init__(self) -> None:
        self._open = 0

    async def forward(
        self,
        request: web.Request,
        target: Target,
        timeout_s: float = SILENCE_S,
        on_answer: OnHeaders | None = None,
    ) -> web.StreamResponse:
        """Return the other process's answer. Raises ProcessGoneError, or its refusal."""

        def check(answered: Mapping[str, str]) -> None:
            if RELAYED not in answered:
                raise ProcessGoneError
            if on_answer:
                on_answer(answered)
            if "Location" in answered:  # For an upgrade. Other answers are copied whole.
                socket.headers["Location"] = answered["Location"]

        body, headers = await bytes_of(request), _headers_for(request)
        if self._open >= MAX_RELAYED:
            raise HttpError(503, "too_many_requests", f"{MAX_RELAYED} requests are under way.")
        url = URL(target if isinstance(target, str) else "http://worker").with_path(
            request.rel_url.raw_path, encoded=True
        )
        url = url.with_query(request.query)
        socket = web.WebSocketResponse(
            protocols=SUBPROTOCOLS,
            autoping=False,
            max_msg_size=MAX_SOCKET_MESSAGE_BYTES,
            compress=False,
        )
        self._open += 1
        try:
            async with client_for(target, check) as client:
                if request.method == "GET" and socket.can_prepare(request).ok:
                    async with _awaiting_answer(timeout_s):
                        upstream = await client.ws_connect(
                            url,
                            headers=headers,
                            autoping=False,
                            max_msg_size=MAX_SOCKET_MESSAGE_BYTES,
                        )
                    return await _join(request, socket, upstream)
                async with _awaiting_answer(timeout_s):
                    answer = await client.request(
                        request.method, url, headers=headers, data=body or None
                    )
                async with answer:
                    return await _copy(request, answer)
        finally:
            self._open -= 1

    async def drain(self, deadline: float) -> None:
        """Wait until nothing is being relayed, or until the deadline."""
        while self._open and time.monotonic() < deadline:
            await asyncio.sleep(0.05)


async def mark_answer(request: web.Request, response: web.StreamResponse) -> None:
    if RELAYED in request.headers:
        response.headers[RELAYED] = "1"


def client_for(target: Target, on_answer: OnHeaders | None = None) -> aiohttp.ClientSession:
    """Return a client that follows no redirect, and raises a refusal as an HttpError."""

    async def check(answer: aiohttp.ClientResponse) -> None:
        try:
            if on_answer:
                on_answer(answer.headers)
            if not answer.ok:
                raise await _refusal(answer)
        except BaseException:
            answer.close()
            raise

    async def on_redirect(*_: object) -> NoReturn:
        raise ProcessGoneError  # Something else has that address now.

    (tracing := aiohttp.TraceConfig()).on_request_redirect.append(on_redirect)
    return aiohttp.ClientSession(
        connector=aiohttp.UnixConnector(str(target)) if isinstance(target, Path) else None,
        timeout=aiohttp.ClientTimeout(connect=CONNECT_S),
        raise_for_status=check,
        trace_configs=[tracing],
    )


def _headers_for(request: web.Request) -> dict[str, str]:
    """Return the headers to forward. `Origin` and `Host` have been checked here already."""
    headers = {name: request.headers[name] for name in _REQUEST_HEADERS if name in request.headers}
    headers |= {"Authorization": f"Bearer {token_of(request)}", RELAYED: "1"}
    if not all(value.isprintable() for value in headers.values()):
        raise HttpError(400, "invalid_request", "A header is badly encoded.")
    return headers


async def _refusal(answer: aiohttp.ClientResponse) -> HttpError:
    try:
        error = (await answer.json())["error"]
        refusal = HttpError(answer.status, error["code"], error["message"])
        refusal.retry_after_s = int(answer.headers.get("Retry-After", refusal.retry_after_s))
        return refusal
    except (ValueError, LookupError, TypeError):  # As for HEAD, which gets no body.
        return HttpError(answer.status, "refused", "The request was refused.")


@contextlib.asynccontextmanager
async def _awaiting_answer(timeout_s: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout_s):
            yield
    except aiohttp.WSServerHandshakeError:
        raise HttpError(400, "invalid_request", "This route is not a WebSocket.") from None
    except aiohttp.ClientConnectorError:
        raise NotDeliveredError from None
    except aiohttp.ClientError:
        raise ProcessGoneError from None
    except TimeoutError:
        raise HttpError(504, "no_answer", "The worker or replica did not answer in time.") from None


async def _copy(request: web.Request, answer: aiohttp.ClientResponse) -> web.StreamResponse:
    headers = [
        (name, value) for name in _RESPONSE_HEADERS for value in answer.headers.getall(name, ())
    ]
    response = web.StreamResponse(status=answer.status, headers=headers)

    async def copy() -> None:
        await response.prepare(request)
        while not answer.content.at_eof():
            async with asyncio.timeout(SILENCE_S):
                if data := await answer.content.readany():
                    await response.write(data)

    try:
        await first_of(copy(), wait_disconnected(request, _POLL_CLIENT_S))
    except (aiohttp.ClientError, ConnectionError, TimeoutError):
        cut_off(request)
    return response


async def _join(
    request: web.Request,
    downstream: web.WebSocketResponse,
    upstream: aiohttp.ClientWebSocketResponse,
) -> web.StreamResponse:
    """Join two WebSockets. Pings pass too, so the other process's heartbeat still works."""
    clock = asyncio.get_running_loop().time

    async def carry(source: _Socket, sink: _Socket) -> int | None:
        """Copy messages, and return the code that `source` closed with, if it did."""
        while True:
            message = await source.receive()
            until = clock() + SILENCE_S
            if until > (silence.when() or 0) + 1 and not silence.expired():  # Not for each frame.
                silence.reschedule(until)
            try:
                match message.type:
                    case WSMsgType.TEXT:
                        await sink.send_str(message.data)
                    case WSMsgType.BINARY:
                        await sink.send_bytes(message.data)
                    case WSMsgType.PING:
                        await sink.ping(message.data)
                    case WSMsgType.PONG:
                        await sink.pong(message.data)
                    case _:
                        return (message.data or 1000) if message.type == WSMsgType.CLOSE else None
            except ConnectionError:
                await asyncio.sleep(CLOSE_S)  # The last messages from `sink` may still arrive.
                return None

    with contextlib.suppress(ConnectionError, TimeoutError):
        await downstream.prepare(request)
        async with asyncio.timeout(SILENCE_S) as silence:
            code = await first_of(carry(downstream, upstream), carry(upstream, downstream))
        if code:
            async with asyncio.timeout(CLOSE_S):
                await downstream.close(code=code)
                await upstream.close()
    if not downstream.closed:
        cut_off(request)
    return downstream if downstream.prepared else web.Response()
