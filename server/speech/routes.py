"""The routes for speech without a call."""

from aiohttp import web

from ..auth.access import ACCESS
from ..calls.registry import REGISTRY
from .http import speak
from .socket import SpeechSocket

routes = web.RouteTableDef()


@routes.get("/v1/audio/voices")
async def voices(request: web.Request) -> web.Response:
    request.app[ACCESS].require_caller(request)
    loaded = [runner.voice for runner in request.app[REGISTRY].require_models().voices.all]
    data = [{"id": v.name, "language": v.language, "takes_style": v.takes_style} for v in loaded]
    return web.json_response({"object": "list", "data": data})


@routes.post("/v1/audio/speech")
async def speech(request: web.Request) -> web.StreamResponse:
    registry, principal = request.app[REGISTRY], request.app[ACCESS].require_caller(request)
    with registry.streams.hold(allowance := registry.allowances.of(principal)):
        return await speak(request, registry.require_models(), registry.metrics, allowance)


@routes.get("/v1/audio/speech/stream")
async def speech_stream(request: web.Request) -> web.StreamResponse:
    registry, principal = request.app[REGISTRY], request.app[ACCESS].require_caller(request)
    with registry.streams.hold(allowance := registry.allowances.of(principal)):
        socket = SpeechSocket(registry.require_models(), registry.metrics, allowance)
        return await socket.serve(request)
