"""Watches and aborts a client's connection while its response streams."""

import asyncio

from aiohttp import web


async def wait_disconnected(request: web.Request, poll_s: float) -> None:
    while request.transport:  # aiohttp would tell of it only at the next write.
        await asyncio.sleep(poll_s)


def cut_off(request: web.Request) -> None:
    """Abort the connection. Without its last chunk, a body shows that it is not whole."""
    if request.transport:
        request.transport.abort()
