"""What the site asks of the Voxline that is mounted in it, over HTTP and with the API key."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import ClientResponse, ClientSession, ClientTimeout, web

from voxline.agent import Call

from .errors import RequestError

VOICE_PREFIX = "/voice"
API_KEY = web.AppKey("api_key", str)
CLIENT_SECRET_SECONDS = 120  # Long enough to answer the browser's question about the microphone.
TIMEOUT_SECONDS = 10


class VoiceServer:
    """Make one as a request begins, since its socket is gone if the user closes their tab."""

    def __init__(self, request: web.Request) -> None:
        # The key goes to our own socket's address. The Host header could name anyone's.
        host, port = request.get_extra_info("sockname", ())[:2]
        self._url = f"http://{host}:{port}{VOICE_PREFIX}/v1/realtime"
        self._headers = {"Authorization": f"Bearer {request.app[API_KEY]}"}

    async def client_secret(self, metadata: dict[str, Any]) -> str:
        """Return a secret with which the page can place a call. Raises RequestError."""
        body = {"metadata": metadata, "expires_after": {"seconds": CLIENT_SECRET_SECONDS}}
        async with self._post("client_secrets", body) as response:
            await _check(response)
            return (await response.json())["value"]

    async def end_calls(self, calls: Iterable[Call]) -> None:
        """End these calls at once, even in mid-sentence or while their caller is cut off."""
        for call in calls:
            call.hang_up()  # This lets speech finish, but reaches a call that is being set up.
            async with self._post(f"calls/{call.id}/hangup") as response:
                if response.status != 404:  # That call has ended already, or not yet begun.
                    await _check(response)

    @asynccontextmanager
    async def _post(self, route: str, body: Any = None) -> AsyncIterator[ClientResponse]:
        async with (
            ClientSession(timeout=ClientTimeout(TIMEOUT_SECONDS)) as http,
            http.post(f"{self._url}/{route}", json=body, headers=self._headers) as response,
        ):
            yield response


async def _check(response: ClientResponse) -> None:
    if not response.ok:
        raise RequestError(response.status, (await response.json())["error"]["message"])
