"""Closes the models and MCP servers that agents bring with them."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable
from typing import Protocol
from weakref import WeakValueDictionary

from ...llm.engines.remote import RemoteLlm
from ..tools.mcp import McpServer

log = logging.getLogger(__name__)

CLOSE_TIMEOUT_S = 5.0


class Resource(Protocol):
    async def close(self) -> None: ...


class Resources:
    """Closes each when the server stops. A connection that only one call has used ends with that
    call, since a setup function may make one for each. It opens again if another call uses it."""

    def __init__(self) -> None:
        self._seen = WeakValueDictionary[int, Resource]()
        self._holders = Counter[int]()  # Of the resources whose first call has not ended yet.

    def keep(self, resource: Resource) -> None:
        """Keep it open until the server stops, however few calls use it."""
        self._seen[id(resource)] = resource

    def hold(self, resource: Resource) -> None:
        if (key := id(resource)) not in self._seen or key in self._holders:
            self._holders[key] += 1
        self._seen[key] = resource

    async def release(self, resources: Iterable[Resource]) -> None:
        unshared = [one for one in resources if self._holders.pop(id(one), 0) == 1]
        await _close(filter(_is_connection, unshared))

    async def close_connections(self) -> None:
        await _close(filter(_is_connection, list(self._seen.values())))

    async def close(self) -> None:
        await _close(list(self._seen.values()))


def _is_connection(resource: Resource) -> bool:
    return isinstance(resource, McpServer | RemoteLlm)


async def _close(resources: Iterable[Resource]) -> None:
    async def close(resource: Resource) -> None:
        try:
            await asyncio.wait_for(resource.close(), CLOSE_TIMEOUT_S)
        except Exception as error:  # Its message could quote a call's metadata.
            log.error("%s could not be closed (%s)", type(resource).__name__, type(error).__name__)

    await asyncio.gather(*map(close, resources))
