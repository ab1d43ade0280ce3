"""Calls OpenAI-compatible HTTP endpoints."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

CONNECT_TIMEOUT_S = 3.0
WARM_S = 4.0  # Many servers close a connection that has been idle for 5 s.
BODY_END_S = 0.05  # A stream's last bytes follow its last event at once, if at all.
_MAX_ERROR_BYTES = 4096
_MAX_ANSWER_BYTES = 65_536
_JSON = "application/json"


class Endpoint:
    """One route of a remote service. Every failure becomes a message that is safe for a caller."""

    def __init__(
        self, role: str, url: str, route: str, api_key: str | None, error: type[Exception]
    ) -> None:
        """`role` is LLM, STT or TTS; `url` is the base, such as `http://127.0.0.1:11434/v1`."""
        base = URL(url)
        path = base.path.rstrip("/").removesuffix(route) or "/v1"
        self._url = base.with_path(path + route).with_query(base.query)
        self._warm_url = base.with_path(f"{path}/models").with_query(base.query)
        self._role, self._api_key, self._error = role, api_key, error
        self._http: aiohttp.ClientSession | None = None
        self._warming: asyncio.Task[None] | None = None
        self._warm_until = 0.0

    async def send(self, **body: Any) -> aiohttp.ClientResponse:
        self._warm_until = 0  # This request takes the idle connection.
        return await self._session().post(self._url, **body)

    def keep_warm(self) -> None:
        """Have an idle connection ready, so that the next request waits for no handshake."""
        if time.monotonic() > self._warm_until and (not self._warming or self._warming.done()):
            self._warm_until = time.monotonic() + WARM_S
            self._warming = asyncio.create_task(self._connect())

    async def keep_connection(self, response: aiohttp.ClientResponse) -> None:
        """Read the end of a finished stream, without which its connection would be closed."""
        with suppress(TimeoutError, aiohttp.ClientError, HttpProcessingError):
            async with asyncio.timeout(BODY_END_S):
                while await response.content.readany():
                    pass
            self._warm_until = time.monotonic() + WARM_S

    async def post(self, *expect: str, **body: Any) -> aiohttp.ClientResponse:
        """Send a request, and raise unless it succeeds with one of the content types `expect`."""
        response = await self.send(**body)
        if response.ok and response.content_type in expect:
            return response
        async with response:
            detail = (await response.content.read(_MAX_ERROR_BYTES)).decode(errors="replace")
        if response.status in (401, 403):  # The body may quote part of the key.
            hint = f"Set VOXLINE_{self._role}_API_KEY."
            raise self.failure(f"refused the key (HTTP {response.status}). {hint}")
        what = f"something that is not {expect[0]}" if response.ok else f"HTTP {response.status}"
        raise self.failure(f"answered with {what}:", detail)

    async def ask(self, timeout_s: float, **body: Any) -> bytes:
        """Send a request, and return its short JSON body, cut off at `_MAX_ANSWER_BYTES`."""
        with self.translating_errors(timeout_s):
            async with asyncio.timeout(timeout_s), await self.post(_JSON, **body) as response:
                answer = b""
                while block := await response.content.read(_MAX_ANSWER_BYTES - len(answer)):
                    answer += block
                return answer

    @contextmanager
    def translating_errors(self, timeout_s: float = 0) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise self.failure("can't be reached. Is it running?") from error
        except TimeoutError:
            raise self.failure(f"sent no text for {timeout_s:g} s.") from None
        except (aiohttp.ClientError, HttpProcessingError) as error:
            raise self.failure(f"broke off ({type(error).__name__}).") from error

    def failure(self, what: str, quoted: str = "") -> Exception:
        """Build the error. It names only the origin, because a URL can hold a password."""
        quoted = quoted.replace(self._api_key, "***") if self._api_key else quoted
        quoted = f" “{' '.join(quoted.split()):.300}”" if quoted.strip() else ""
        return self._error(f"The {self._role} at {self._url.origin()} {what}{quoted}")

    async def close(self) -> None:
        if self._warming:
            self._warming.cancel()
        if self._http:
            await self._http.close()

    def _session(self) -> aiohttp.ClientSession:
        self._http = self._http or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S),
            headers={"Authorization": f"Bearer {self._api_key}"} if self._api_key else None,
        )
        return self._http

    async def _connect(self) -> None:
        """Send a request that costs nothing. Any status will do, and a real one reports faults."""
        with suppress(TimeoutError, aiohttp.ClientError, HttpProcessingError):
            async with asyncio.timeout(CONNECT_TIMEOUT_S), self._session().head(self._warm_url):
                pass


def for_log(message: str) -> str:
    """Remove the endpoint's quoted reply, which may repeat the caller's words, from an error."""
    return re.sub(r":? “.*”", "", message)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but nothing downstream can encode."""
    return text.encode(errors="replace").decode()


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
