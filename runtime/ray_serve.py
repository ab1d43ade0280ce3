"""An application on Ray Serve, reached over HTTP, where another replica can take a request over."""

import asyncio
import logging
from typing import Any

import aiohttp

from .endpoint import Endpoint

log = logging.getLogger(__name__)

RAY = "ray:"
"""Before a URL, it says that `voxline.agent.inference` is served there."""
# Before each further attempt. Serve drops a replica as soon as it has seen a request die there.
RETRY_DELAYS_S = (0.02, 0.1, 0.5)


class RayEndpoint(Endpoint):
    def __init__(self, role: str, url: str, route: str, error: type[Exception]) -> None:
        super().__init__(role, url.removeprefix(RAY), route, None, error)

    async def send(self, **body: Any) -> aiohttp.ClientResponse:
        """Serve itself does not repeat a request that a replica has taken."""
        for delay_s in RETRY_DELAYS_S:
            try:
                response = await super().send(**body)
                if response.status < 500 or response.status == 503:  # Its queue is full.
                    return response
                response.release()
                cause = f"HTTP {response.status}"
            except TimeoutError:  # A caller can't wait for that again.
                raise
            except aiohttp.ClientConnectionError as error:
                cause = type(error).__name__
            log.warning("%s Trying again.", self.failure(f"failed ({cause})."))
            await asyncio.sleep(delay_s)
        return await super().send(**body)
