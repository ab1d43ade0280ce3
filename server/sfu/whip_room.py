"""Joins a media server as two streams: the agent publishes by WHIP, and listens by WHEP."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import aiohttp
from yarl import URL

from ...media.webrtc.peer import Peer
from ...media.webrtc.sdp import SdpError
from ...runtime.tasks import until_failure
from ..calls.line import Line
from ..transports.rtp_audio import RtpAudio
from .bridge import (
    LEAVE_TIMEOUT_S,
    REQUEST_TIMEOUT_S,
    SfuError,
    no_media,
    stay_connected,
    unreachable,
)

log = logging.getLogger(__name__)

ASK_AGAIN_S = 0.5  # For a stream that nobody publishes yet.
MAX_REDIRECTS = 3
MAX_ANSWER_BYTES = 128 * 1024
_NOT_YET = (404, 409)


@dataclass(frozen=True)
class WhipEndpoint:
    kind: str
    url: str
    token: str

    @contextlib.asynccontextmanager
    async def session(self, http: aiohttp.ClientSession, peer: Peer) -> AsyncIterator[bool]:
        """Connect `peer` inside this block. Yield False if a WHEP stream is not there yet."""
        key = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        offer = await peer.offer()
        try:
            response, body = await self._post(http, offer, key)
        except TimeoutError:
            raise SfuError("sfu_unreachable", f"{self.kind} did not answer in time.") from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise unreachable() from None
        if self.kind == "WHEP" and response.status in _NOT_YET:
            yield False
            return
        if response.status >= 300:
            raise self._refusal(response.status, body.decode(errors="replace"))
        try:
            await peer.accept(body.decode(errors="replace"))
            yield True
        finally:
            with contextlib.suppress(aiohttp.ClientError, OSError, KeyError, ValueError):
                where = response.url.join(URL(response.headers["Location"]))
                key = key if where.origin() == response.url.origin() else {}
                async with asyncio.timeout(LEAVE_TIMEOUT_S), http.delete(where, headers=key):
                    pass

    async def _post(
        self, http: aiohttp.ClientSession, offer: str, key: dict[str, str]
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        """Post the offer, and follow a balancer's redirect with the token, which aiohttp drops."""
        url, headers = URL(self.url), {"Content-Type": "application/sdp", **key}
        redirects_left = MAX_REDIRECTS
        while True:
            posting = http.post(url, data=offer.encode(), headers=headers, allow_redirects=False)
            async with posting as response:
                body = b""
                while block := await response.content.read(MAX_ANSWER_BYTES - len(body)):
                    body += block
            onward = url.join(URL(response.headers.get("Location", "")))
            may_follow = response.status in (307, 308) and onward.scheme in (url.scheme, "https")
            if not (may_follow and redirects_left):
                return response, body
            url, redirects_left = onward, redirects_left - 1

    def _refusal(self, status: int, body: str) -> SfuError:
        if status in (401, 403):
            return SfuError("sfu_unauthorized", f"{self.kind} refused the token (HTTP {status}).")
        url, said = URL(self.url), " ".join(body.split())
        # Servers quote the path, which can be a key. Words such as "whip" are too short for one.
        for secret in (self.token, url.password, *url.query.values(), *url.parts):
            if secret and (len(secret) > 7 or secret not in url.parts):
                said = said.replace(secret, "***")
        code = "no_such_room" if status == 404 or "not configured" in body else "sfu_refused"
        return SfuError(code, f"{self.kind} answered HTTP {status}: {said!r:.200}.")


@dataclass
class WhipRoom:
    name: str
    identity: object
    whip: WhipEndpoint
    whep: WhipEndpoint
    addresses: Sequence[str]
    is_empty: bool = False

    async def join_and_stay(self, line: Line, on_joined: Callable[[], None]) -> NoReturn:
        audio, may_listen = RtpAudio(line), asyncio.Event()
        timeout = aiohttp.ClientTimeout(REQUEST_TIMEOUT_S)

        async def speak() -> NoReturn:
            await may_listen.wait()
            async with (
                Peer(self.addresses, audio.next_frame, None) as peer,
                self.whip.session(http, peer),
            ):
                await stay_connected(peer, on_joined)

        async def listen_once() -> str:
            async with (
                Peer(self.addresses, None, audio.receive) as peer,
                self.whep.session(http, peer) as is_there,
            ):
                may_listen.set()
                self.is_empty = not is_there
                if not is_there:
                    return "WHEP has no such stream yet."
                if not await peer.wait_connected():
                    raise no_media()
                log.info("The other side of %s is heard", self.name)
                return f"{await peer.wait_ended()}."

        async def listen() -> NoReturn:
            told = ""
            while True:
                try:
                    why = await listen_once()
                except (SfuError, SdpError) as error:
                    if not may_listen.is_set():
                        raise
                    why = str(error)  # Such as a caller's wrong codec: the agent's stream stays.
                if why != told:
                    log.warning("The agent hears nobody in %s: %s", self.name, told := why)
                await asyncio.sleep(ASK_AGAIN_S)

        async with aiohttp.ClientSession(timeout=timeout) as http:
            await until_failure(speak(), listen())
