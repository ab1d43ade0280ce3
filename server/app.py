"""The application: the page, health, figures and speech, and the routes of each kind of client."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from .auth.access import ACCESS, Access
from .auth.client_secrets import ClientSecrets
from .calls.metrics import status_of
from .calls.registry import REGISTRY, CallRegistry
from .http.body import MAX_BODY_BYTES, text_of
from .http.errors import json_errors
from .http.origins import allow_origins
from .pipecat import routes as small_webrtc
from .realtime import routes as realtime
from .sfu import routes as bridges
from .sfu.config import Sfu
from .speech.http import speak
from .speech.socket import SpeechSocket
from .transports.ice import ICE_SERVERS, IceServers
from .whip import routes as whip

_STATIC = Path(__file__).parent.parent / "static"
# Stated, because a system's own table can be wrong, and browsers refuse a mistyped module.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {path.name: path for path in _STATIC.iterdir() if path.suffix in _TYPES}

routes = web.RouteTableDef()


def create_app(
    registry: CallRegistry,
    origins: Sequence[str] = (),
    keys: Sequence[str] = (),
    sfus: Mapping[str, Sfu] | None = None,
    ice: IceServers | None = None,
    secrets: ClientSecrets | None = None,
) -> web.Application:
    """`origins`: other sites whose pages may call this server."""
    app = web.Application(middlewares=[json_errors], client_max_size=MAX_BODY_BYTES)
    app[REGISTRY], app[bridges.SFUS] = registry, dict(sfus or {})
    app[ACCESS], app[ICE_SERVERS] = Access(keys, secrets or ClientSecrets()), ice or IceServers()
    allow_origins(app, origins)
    for table in (routes, realtime.routes, small_webrtc.routes, whip.routes, bridges.routes):
        app.add_routes(table)
    return app


@routes.get("/")
@routes.get("/static/{name}")
async def page(request: web.Request) -> web.FileResponse:
    if not (path := _FILES.get(request.match_info.get("name", "index.html"))):
        raise web.HTTPNotFound
    headers = {
        "Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8",
        "Content-Security-Policy": "default-src 'self'",
        "Cache-Control": "no-cache",
    }
    return web.FileResponse(path, headers=headers)


@routes.get("/healthz")
async def healthz(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


@routes.get("/readyz")
async def readyz(request: web.Request) -> web.Response:
    registry = request.app[REGISTRY]
    registry.models  # noqa: B018  A 503 until they are warm, and while it drains.
    return web.json_response({"status": "ready", "calls": len(registry.active)})


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    request.app[ACCESS].operator(request)
    body = generate_latest(request.app[REGISTRY].metrics.registry)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


@routes.get("/status")
async def status(request: web.Request) -> web.Response:
    """For the page's own use, and not public."""
    request.app[ACCESS].operator(request)
    registry = request.app[REGISTRY]
    calls, most = len(registry.active), registry.limits.max_calls
    return web.json_response(status_of(calls, most, registry.metrics.recent_ms))


@routes.get("/v1/audio/voices")
async def voices(request: web.Request) -> web.Response:
    request.app[ACCESS].caller(request)
    loaded = [runner.voice for runner in request.app[REGISTRY].models.voices.all]
    data = [{"id": v.name, "language": v.language, "takes_style": v.takes_style} for v in loaded]
    return web.json_response({"object": "list", "data": data})


@routes.post("/v1/audio/speech")
async def speech(request: web.Request) -> web.StreamResponse:
    request.app[ACCESS].caller(request)
    registry = request.app[REGISTRY]
    with registry.streams.place():
        models, body = registry.models, await text_of(request)
        return await speak(request, body, models.speech_options, models.voices)


@routes.get("/v1/audio/speech/stream")
async def speech_stream(request: web.Request) -> web.StreamResponse:
    request.app[ACCESS].caller(request)
    registry = request.app[REGISTRY]
    with registry.streams.place():
        models = registry.models
        return await SpeechSocket(models.speech_options, models.voices).serve(request)
