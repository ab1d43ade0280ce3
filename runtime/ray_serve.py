"""Calls an application on Ray Serve over HTTP."""

import asyncio
import logging
from typing import Any

import aiohttp

from .endpoint import Endpoint

log = logging.getLogger(__name__)

RAY = "ray:"
"""This prefix marks a URL at which `voxline.agent.inference` is served."""
# These can be short, because Serve drops a replica as soon as a request has died there.
RETRY_DELAYS_S = (0.02, 0.1, 0.5)


class RayEndpoint(Endpoint):
    """An endpoint that retries a failed request, so that another replica can take it over."""

    def __init__(self, role: str, url: str, route: str, error: type[Exception]) -> None:
        super().__init__(role, url.removeprefix(RAY), route, None, error)

    async def send(self, **body: Any) -> aiohttp.ClientResponse:
        """Send with retries, because Serve does not repeat a request that a replica has taken."""
        for delay_s in RETRY_DELAYS_S:
            try:
                response = await super().send(**body)
                if response.status < 500 or response.status == 503:  # 503 means a full queue.
                    return response
                response.release()
                cause = f"HTTP {response.status}"
            except TimeoutError:  # A retry would keep the caller waiting too long.
                raise
            except aiohttp.ClientConnectionError as error:
                cause = type(error).__name__
            log.warning("%s Trying again.", self.failure(f"failed ({cause})."))
            await asyncio.sleep(delay_s)
        return await super().send(**body)
