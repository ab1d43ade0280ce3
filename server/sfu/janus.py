"""The client of Janus's API, over HTTP or a WebSocket."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, NoReturn

import aiohttp
from yarl import URL

from ...runtime.tasks import first_of
from ..http.messages import Json, new_id
from .bridge import LEAVE_TIMEOUT_S, REQUEST_TIMEOUT_S, SfuError, unreachable
from .janus_messages import checked, created_id, not_janus, parse_messages, plugin_data

KEEPALIVE_S = 5.0  # Janus allows 60 by default. This also finds out that it has gone.
POLL_TIMEOUT_S = 40.0  # It answers an idle poll after 30.
MAX_MESSAGE_BYTES = 4 * 2**20  # A large room's list of participants.
MAX_WAITING_EVENTS = 1024
_Work = Callable[["Handle"], Coroutine[Any, Any, NoReturn]]


class PluginError(SfuError):
    def __init__(self, number: object, message: object) -> None:
        super().__init__("sfu_refused", f"Janus says {str(message)!r:.200}.")
        self.number = number


class Handle:
    """One attachment to a plugin, with its peer connection."""

    def __init__(self, janus: "Janus", handle_id: int) -> None:
        self.janus, self.id = janus, handle_id
        self.events: asyncio.Queue[Json] = asyncio.Queue(MAX_WAITING_EVENTS)

    async def request(self, body: Json, jsep: Json | None = None) -> tuple[Json, str]:
        """Send a request to the plugin. Return its answer, and any SDP that came with it."""
        message = {"janus": "message", "body": body}
        if jsep:
            message["jsep"] = {**jsep, "trickle": False}
        answer = await self.janus.ask(message, self.id)
        data = plugin_data(answer)
        if "error_code" in data:
            raise PluginError(data["error_code"], data.get("error"))
        return data, answer["jsep"].get("sdp", "")


class Janus:
    def __init__(self, url: str, token: str, secret: str) -> None:
        self._url = URL(url.rstrip("/"))
        self._keys = {name: key for name, key in (("token", token), ("apisecret", secret)) if key}
        self._socket: aiohttp.ClientWebSocketResponse[Any] | None = None
        self._session_id: int | None = None
        self._has_session = asyncio.Event()
        self._pending: dict[str, tuple[str, asyncio.Future[Json]]] = {}
        self._handles: dict[int, Handle] = {}

    async def run(self, plugin: str, work: _Work) -> NoReturn:
        """Run `work` on a `plugin` handle in a new session, until either fails. Raises SfuError."""
        async with aiohttp.ClientSession() as self._http:
            try:
                if self._url.scheme in ("ws", "wss"):
                    await self._open_socket()
                await first_of(self._receive(), self._in_session(plugin, work))
                raise unreachable()
            finally:
                await self._leave()

    @contextlib.asynccontextmanager
    async def attached(self, plugin: str) -> AsyncIterator[Handle]:
        attached = await self.ask({"janus": "attach", "plugin": f"janus.plugin.{plugin}"})
        handle = Handle(self, created_id(attached))
        self._handles[handle.id] = handle
        try:
            yield handle
        finally:
            del self._handles[handle.id]

    async def detach(self, handle: Handle) -> None:
        with contextlib.suppress(SfuError):
            await self.ask({"janus": "detach"}, handle.id)

    async def ask(self, message: Json, handle_id: int | None = None) -> Json:
        transaction, answered = new_id("tx"), asyncio.get_running_loop().create_future()
        self._pending[transaction] = message["janus"], answered
        try:
            with _translating_errors():
                async with asyncio.timeout(REQUEST_TIMEOUT_S):
                    await self._send({**message, "transaction": transaction}, handle_id)
                    return checked(await answered)
        finally:
            del self._pending[transaction]

    async def _open_socket(self) -> None:
        with _translating_errors():
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                self._socket = await self._http.ws_connect(
                    self._url, protocols=["janus-protocol"], max_msg_size=MAX_MESSAGE_BYTES
                )

    async def _in_session(self, plugin: str, work: _Work) -> None:
        async def keep_alive() -> NoReturn:
            while True:
                await asyncio.sleep(KEEPALIVE_S)
                await self.ask({"janus": "keepalive"})

        self._session_id = created_id(await self.ask({"janus": "create"}))
        self._has_session.set()
        async with self.attached(plugin) as handle:
            await first_of(keep_alive(), work(handle))

    async def _send(self, message: Json, handle_id: int | None = None) -> None:
        ids = {"session_id": self._session_id, "handle_id": handle_id}
        ids = {name: value for name, value in ids.items() if value}
        if self._socket:
            await self._socket.send_json({**message, **ids, **self._keys})
        else:
            url = self._url.joinpath(*map(str, ids.values()))
            async with self._http.post(url, json=message | self._keys) as response:
                self._dispatch(await _body(response))

    async def _receive(self) -> None:
        if self._socket:
            async for message in self._socket:
                if message.type != aiohttp.WSMsgType.TEXT:
                    return
                self._dispatch(message.data)
            return
        await self._has_session.wait()
        url, query = self._url / str(self._session_id), {"maxev": "16", **self._keys}
        while True:
            with _translating_errors():
                async with asyncio.timeout(POLL_TIMEOUT_S):
                    async with self._http.get(url, params=query) as polled:
                        self._dispatch(await _body(polled))

    def _dispatch(self, received: str | bytes) -> None:
        for message in parse_messages(received):
            self._route(message)

    def _route(self, message: Json) -> None:
        asked, answered = self._pending.get(message["transaction"], ("", None))
        if answered and not answered.done():
            if not (asked == "message" and message["janus"] == "ack"):  # The real answer follows.
                answered.set_result(message)
        elif handle := self._handles.get(message["sender"]):
            if handle.events.full():
                raise SfuError("sfu_refused", "Janus sent more events than could be handled.")
            handle.events.put_nowait(message)
        elif message["janus"] == "timeout":
            raise SfuError("sfu_unreachable", "Janus let the session expire.")
        elif not message["transaction"]:
            checked(message)

    async def _leave(self) -> None:
        """Destroy the session, or the agent would seem to be in the room until it expired."""
        with contextlib.suppress(SfuError), _translating_errors():
            async with asyncio.timeout(LEAVE_TIMEOUT_S), self._socket or contextlib.nullcontext():
                if self._session_id:
                    await self._send({"janus": "destroy", "transaction": new_id("tx")})


async def _body(response: aiohttp.ClientResponse) -> bytes:
    if not response.ok:
        raise SfuError("sfu_refused", f"HTTP {response.status}. Is that the URL of Janus's API?")
    body = b""
    while block := await response.content.read(MAX_MESSAGE_BYTES - len(body)):
        body += block
    return body


@contextlib.contextmanager
def _translating_errors() -> Iterator[None]:
    """Raise a network's failure as an SfuError, since aiohttp's messages can quote the token."""
    try:
        yield
    except TimeoutError:
        raise SfuError("sfu_unreachable", "Janus did not answer in time.") from None
    except aiohttp.WSServerHandshakeError:
        raise not_janus() from None
    except (aiohttp.ClientError, OSError):
        raise unreachable() from None
