"""Runs aiohttp's server with timeouts for idle connections, and keeps keys out of its log."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NoReturn

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler

FIRST_REQUEST_S = 10.0  # A connection has between once and twice this to send its first headers.
KEEPALIVE_S = 75.0

log = logging.getLogger(__name__)
# aiohttp quotes a header that it can't parse, and that may be the one with the key.
log.addFilter(lambda r: not (r.exc_info and isinstance(r.exc_info[1], HttpProcessingError)))
# It also quotes subprotocols that it doesn't know, among which a browser puts its key.
logging.getLogger("aiohttp.websocket").addFilter(lambda r: "Client protocols" not in str(r.msg))


@asynccontextmanager
async def http_runner(app: web.Application) -> AsyncIterator[web.AppRunner]:
    have_asked: set[object] = set()

    @web.middleware
    async def note_connection(request: web.Request, handler: Handler) -> web.StreamResponse:
        have_asked.add(request.protocol)
        return await handler(request)

    async def close_silent_connections(server: web.Server) -> NoReturn:
        while True:
            silent = set(server.connections) - have_asked
            await asyncio.sleep(FIRST_REQUEST_S)
            for connection in silent:
                if connection not in have_asked:
                    connection.force_close()
            have_asked.intersection_update(server.connections)

    app.middlewares.insert(0, note_connection)
    runner = web.AppRunner(
        app, logger=log, access_log=None, keepalive_timeout=KEEPALIVE_S, shutdown_timeout=2
    )
    await runner.setup()
    assert runner.server
    closing = asyncio.create_task(close_silent_connections(runner.server))
    try:
        yield runner
    finally:
        closing.cancel()
        await runner.cleanup()
