"""Builds the aiohttp application from the page and the routes of each protocol."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from aiohttp import web

from . import monitoring
from .auth.access import ACCESS, Access
from .auth.client_secrets import ClientSecrets
from .calls.registry import REGISTRY, CallRegistry
from .http.body import MAX_BODY_BYTES
from .http.errors import json_errors
from .http.origins import allow_origins
from .pipecat import routes as pipecat
from .realtime import routes as realtime
from .sfu import routes as sfu
from .sfu.config import Sfu
from .speech import routes as speech
from .transports.ice import ICE_SERVERS, IceServers
from .whip import routes as whip

PROTOCOLS = realtime, pipecat, whip, speech, sfu

_STATIC = Path(__file__).parent.parent / "static"
# Stated, because a system's own table can be wrong, and browsers refuse a mistyped module.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    path.relative_to(_STATIC).as_posix(): path
    for path in _STATIC.rglob("*")
    if path.suffix in _TYPES
}

routes = web.RouteTableDef()


def create_app(
    registry: CallRegistry,
    origins: Sequence[str] = (),
    keys: Sequence[str] = (),
    sfus: Mapping[str, Sfu] | None = None,
    ice: IceServers | None = None,
    secrets: ClientSecrets | None = None,
) -> web.Application:
    """Build the application. The pages of `origins` may call it, besides its own."""
    app = web.Application(middlewares=[json_errors], client_max_size=MAX_BODY_BYTES)
    app[REGISTRY] = app[monitoring.MONITORED] = registry
    app[ACCESS] = Access(keys, secrets or ClientSecrets())
    app[ICE_SERVERS], app[sfu.SFUS] = ice or IceServers(), dict(sfus or {})
    allow_origins(app, origins)
    realtime.give_calls_sessions(app)
    app.add_routes(routes)
    for module in (monitoring, *PROTOCOLS):
        app.add_routes(module.routes)
    return app


@routes.get("/")
@routes.get("/static/{name:.+}")
async def page(request: web.Request) -> web.FileResponse:
    if not (path := _FILES.get(request.match_info.get("name", "index.html"))):
        raise web.HTTPNotFound
    headers = {
        "Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8",
        "Content-Security-Policy": "default-src 'self'",
        "Cache-Control": "no-cache",
    }
    return web.FileResponse(path, headers=headers)
