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
    request.app[ACCESS].require_caller(request)
    with (registry := request.app[REGISTRY]).streams.hold():
        models = registry.require_models()
        return await speak(request, models.speech_options, models.voices, registry.metrics)


@routes.get("/v1/audio/speech/stream")
async def speech_stream(request: web.Request) -> web.StreamResponse:
    request.app[ACCESS].require_caller(request)
    with (registry := request.app[REGISTRY]).streams.hold():
        models = registry.require_models()
        socket = SpeechSocket(models.speech_options, models.voices, registry.metrics)
        return await socket.serve(request)
