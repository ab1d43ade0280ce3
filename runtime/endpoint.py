"""Calls OpenAI-compatible HTTP endpoints."""

import asyncio
import ipaddress
import logging
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from .endpoint_errors import RefusalError, describe, quote

log = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_TIMEOUT_S = 3.0
WARM_S = 4.0  # Many servers close a connection that has been idle for 5 s.
BODY_END_S = 0.05  # A stream's last bytes follow its last event at once, if at all.
_MAX_ERROR_BYTES = 4096
_MAX_ANSWER_BYTES = 2**19  # A transcript with Parakeet's features takes half of this.
_JSON = "application/json"
_FAILURES = RefusalError, TimeoutError, aiohttp.ClientError, HttpProcessingError
_BREAKS = aiohttp.ClientConnectionError, aiohttp.ClientPayloadError
_LASTING = TimeoutError, aiohttp.ClientConnectorDNSError, aiohttp.ClientSSLError


class Endpoint:
    """One route of a remote service. No message of its errors holds a secret."""

    retry_delays_s: tuple[float, ...] = (0.02, 0.3)
    retry_within_s = 4.0
    """No retry starts later than this after the first attempt, because a caller is waiting."""

    def __init__(
        self, role: str, url: str, route: str, api_key: str | None, error: type[Exception]
    ) -> None:
        """`role` is LLM, STT or TTS; `url` is the base, such as `http://127.0.0.1:11434/v1`."""
        base = URL(url)
        path = base.path.rstrip("/").removesuffix(route) or "/v1"
        self._url = base.with_path(path + route).with_query(base.query)
        self._warm_url = base.with_path(f"{path}/models").with_query(base.query)
        self._role, self._api_key, self._error = role, api_key, error
        self._proxy = _proxy_for(base)
        self._http: aiohttp.ClientSession | None = None
        self._warming: asyncio.Task[None] | None = None
        self._warm_until = 0.0

    def keep_warm(self) -> None:
        """Have an idle connection ready, so that the next request waits for no handshake."""
        if time.monotonic() > self._warm_until and (not self._warming or self._warming.done()):
            self._warm_until = time.monotonic() + WARM_S
            self._warming = asyncio.create_task(self._connect())

    async def keep_connection(self, response: aiohttp.ClientResponse) -> None:
        """Read the end of a finished stream, without which its connection would be closed."""
        with suppress(*_FAILURES):
            async with asyncio.timeout(BODY_END_S):
                while await response.content.readany():
                    pass
            self._warm_until = time.monotonic() + WARM_S

    async def send(self, *expect: str, words: str = "", **body: Any) -> aiohttp.ClientResponse:
        """Send a request once. Raises RefusalError unless a content type of `expect` comes back.

        `words` are the private ones in a body that is not JSON.
        """
        self._warm_until = 0  # This request takes the idle connection.
        response = await self._request("POST", self._url, **body)
        if response.ok and response.content_type in expect:
            return response
        async with response:
            text = (await response.content.read(_MAX_ERROR_BYTES)).decode(errors="replace")
        status = response.status
        if status in (401, 403):  # The body may quote part of the key.
            hint = f"Set VOXLINE_{self._role}_API_KEY."
            raise RefusalError(f"refused the key (HTTP {status}). {hint}", status, "")
        what = f"something that is not {expect[0]}" if response.ok else f"HTTP {status}"
        retry_after = response.headers.get("Retry-After", "")
        refusal = RefusalError(f"answered with {what}:", status, text, retry_after)
        if not response.ok or text.startswith('{"error"'):  # Else it may be a model's answer.
            refusal.request = [words, body]
        raise refusal

    async def retrying(
        self,
        attempt: Callable[[], AsyncGenerator[T, None]],
        adapt: Callable[[RefusalError], bool] = lambda refusal: False,
    ) -> AsyncGenerator[T, None]:
        """Yield from `attempt`, which starts again if it fails in passing before its first item.

        It also starts again if `adapt` returns True, having changed the request that was refused.
        """
        delays_s, give_up_at = list(self.retry_delays_s), time.monotonic() + self.retry_within_s
        has_begun = False
        while True:
            try:
                async with aclosing(attempt()) as items:
                    async for item in items:
                        has_begun = True
                        yield item
                return
            except _FAILURES as error:
                is_refusal = isinstance(error, RefusalError)
                if is_refusal and not has_begun and adapt(error):
                    continue
                if has_begun or not (delays_s and self._is_transient(error)):
                    raise
                wait_s = max(delays_s.pop(0), error.retry_after_s if is_refusal else 0)
                if time.monotonic() + wait_s > give_up_at:
                    raise
                log.warning("%s Trying again.", self.failure(describe(error, 0)))
            await asyncio.sleep(wait_s)

    async def post(self, *expect: str, **body: Any) -> aiohttp.ClientResponse:
        """Send a request, with retries until its response begins."""

        async def attempt() -> AsyncGenerator[aiohttp.ClientResponse, None]:
            yield await self.send(*expect, **body)

        [response] = [response async for response in self.retrying(attempt)]
        return response

    async def ask(self, timeout_s: float, **body: Any) -> bytes:
        """Send a request, and return its short JSON body, cut off at `_MAX_ANSWER_BYTES`."""

        async def attempt() -> AsyncGenerator[bytes, None]:
            async with await self.send(_JSON, **body) as response:
                answer = b""
                while block := await response.content.read(_MAX_ANSWER_BYTES - len(answer)):
                    answer += block
            yield answer

        with self.translating_errors(timeout_s):
            async with asyncio.timeout(timeout_s):
                return b"".join([answer async for answer in self.retrying(attempt)])

    @contextmanager
    def translating_errors(self, timeout_s: float = 0) -> Iterator[None]:
        try:
            yield
        except RefusalError as refusal:
            raise self.refused(refusal) from None
        except _FAILURES as error:
            raise self.failure(describe(error, timeout_s)) from error

    def failure(self, what: str) -> Exception:
        """Build the error. It names only the origin, because a URL can hold a password."""
        return self._error(f"The {self._role} at {self._url.origin()} {re.sub(':$', '.', what)}")

    def refused(self, refusal: RefusalError) -> Exception:
        """Build the error, with as much of the endpoint's own message as the log may hold."""
        secrets = [self._api_key, self._url.password, *self._url.query.values()]
        quoted = quote(refusal.text, [refusal.request, secrets]) if refusal.request else ""
        return self.failure(f"{refusal} {quoted}".rstrip())

    async def close(self) -> None:
        if self._warming:
            self._warming.cancel()
        http, self._http = self._http, None
        if http:
            await http.close()

    def _is_transient(self, error: Exception) -> bool:
        if isinstance(error, RefusalError):
            return error.status in (408, 429) or error.status >= 500
        return isinstance(error, _BREAKS) and not isinstance(error, _LASTING)

    async def _request(self, method: str, url: URL, **body: Any) -> aiohttp.ClientResponse:
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S)
        self._http = self._http or aiohttp.ClientSession(timeout=timeout)
        # A session's own headers would be sent to a proxy too.
        headers = {"Authorization": f"Bearer {self._api_key}"} if self._api_key else None
        return await self._http.request(method, url, headers=headers, proxy=self._proxy, **body)

    async def _connect(self) -> None:
        """Send a request that costs nothing. Any status will do, and a real one reports faults."""
        with suppress(*_FAILURES):
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                (await self._request("HEAD", self._warm_url, allow_redirects=False)).release()


def _proxy_for(url: URL) -> str | None:
    """Return the environment's proxy for `url`. This machine's own addresses never have one.

    aiohttp's `trust_env` would wait for two threads on each request, and fail if `.netrc` has the
    host of an endpoint that takes a key.
    """
    host, proxies = url.host or "", getproxies()
    ranges = "127.0.0.0/8", "::1", *proxies.get("no", "").split(",")
    is_exempt = host == "localhost" or proxy_bypass(f"{host}:{url.port}")
    for addresses in ranges:
        with suppress(ValueError):
            network = ipaddress.ip_network(addresses.strip(), strict=False)
            is_exempt |= ipaddress.ip_address(host) in network
    proxy = None if is_exempt else proxies.get(url.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but nothing downstream can encode."""
    return text.encode(errors="replace").decode()


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
