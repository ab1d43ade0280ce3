"""Streams raw PCM from a hosted speech service, and explains its refusals."""

import json
import os
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import aiohttp
import numpy as np
from yarl import URL

from ....runtime.endpoint import CONNECT_TIMEOUT_S, is_http_url
from ....runtime.endpoint_errors import RefusalError
from ....runtime.models.files import ModelError
from ...voice import Audio, VoiceError
from ..endpoint import VoiceEndpoint

RATE = 24_000
STALL_TIMEOUT_S = 8.0
REQUEST_TIMEOUT_S = 120.0
KEEP_ALIVE_S = 120.0  # aiohttp's own 15 s would often end before a caller's turn does.
_MAX_ERROR_BYTES = 4096
_ADVICE = {
    401: "refused the key (HTTP 401). Check {key}, and that it is for this region.",
    402: "wants payment: the quota is used up, or the plan lacks this voice.",
    403: "denied access (HTTP 403). Check what {key} may do, and its quota.",
    404: "answered with HTTP 404. Check the voice and the URL.",
    429: "answered with HTTP 429: too many requests for the plan.",
}


class HostedEndpoint(VoiceEndpoint):
    """A service's synthesis route, which takes its key in a header of its own."""

    def __init__(
        self, service: str, url: str, route: str, key_variable: str, key_header: str
    ) -> None:
        """Raises ModelError if `url` or the key in the environment can't be used."""
        key = os.environ.get(key_variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ModelError(f"Set {key_variable} to your key for {service}.")
        if not is_http_url(url):
            raise ModelError(f"--voice: The url of {service} must begin with https:// and a host.")
        super().__init__(f"{service} service", url, route, key, VoiceError)
        base = URL(url)
        path = base.path.rstrip("/").removesuffix(route) + route
        self._url = base.with_path(path).with_query(base.query)
        self._key_variable = key_variable
        self._headers = {key_header: key, "User-Agent": "voxline"}

    async def stream(self, **request: Any) -> AsyncGenerator[Audio, None]:
        """Send a request once, and yield its 16-bit samples as they arrive."""
        try:
            async with await self._request("POST", self._url, **request) as response:
                if response.status != 200 or not _is_audio(response.content_type):
                    refusal = await self._refusal(response)
                    refusal.request = [request.get("json"), request.get("data", b"").decode()]
                    raise refusal
                data = b""
                async for block in response.content.iter_any():
                    data += block
                    samples = np.frombuffer(data, "<i2", count=len(data) // 2)
                    data = data[samples.nbytes :]
                    yield Audio((samples / 32768).astype(np.float32))
        except aiohttp.ConnectionTimeoutError:  # This is reported as an unreachable service.
            raise
        except TimeoutError:
            raise self.failure("took too long to send its audio.") from None
        if data:
            raise self.failure("ended its audio in the middle of a sample.")

    async def _request(self, method: str, url: URL, **body: Any) -> aiohttp.ClientResponse:
        self._http = self._http or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S),
            timeout=aiohttp.ClientTimeout(
                total=REQUEST_TIMEOUT_S, connect=CONNECT_TIMEOUT_S, sock_read=STALL_TIMEOUT_S
            ),
        )
        body["headers"] = self._headers | body.get("headers", {})
        # On a redirect aiohttp drops only `Authorization`, so the key would go to the new host.
        body["allow_redirects"] = False
        return await self._http.request(method, url, proxy=self._proxy, **body)

    async def _refusal(self, response: aiohttp.ClientResponse) -> RefusalError:
        body = (await response.content.read(_MAX_ERROR_BYTES)).decode(errors="replace")
        status, (code, message) = response.status, _code_and_message(body)
        if status in (401, 403):  # The message may quote part of the key.
            message = code
        if code == "quota_exceeded":  # ElevenLabs reports this with the status of a wrong key.
            status = 402
        if status in _ADVICE:
            what = _ADVICE[status].format(key=self._key_variable)
        elif status == 200:
            what = "answered with something that is not audio:"
        elif 300 <= status < 400:
            what = f"answered with a redirect (HTTP {status}). Give its final address as url."
        else:
            what = f"answered with HTTP {status}:"
        return RefusalError(what, status, message, response.headers.get("Retry-After", ""))


def _is_audio(content_type: str) -> bool:
    """Raw PCM has no agreed media type, so every type of audio is accepted."""
    return content_type.startswith("audio/") or content_type == "application/octet-stream"


def _code_and_message(body: str) -> tuple[str, str]:
    """Read an error in one of ElevenLabs's forms. Any other body is itself the message."""
    with suppress(ValueError, RecursionError):
        match json.loads(body):
            case {"detail": {"message": str(message)} as detail}:
                return str(detail.get("status") or detail.get("code") or ""), message
            case {"detail": [{"msg": str(message)}, *_] | str(message)}:
                return "", message
    return "", body
