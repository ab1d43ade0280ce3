"""An OpenAI-compatible server for chat, transcription and speech, which fails as it is told to."""

import asyncio
import contextlib
import io
import json

from aiohttp import web
from aiohttp.test_utils import TestServer

from support.fakes import tone
from voxline.media.files import wav_writer

ROUTES = {"llm": "chat/completions", "stt": "audio/transcriptions", "tts": "audio/speech"}


def events(*deltas, usage=None):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks += [{"choices": [], "usage": usage}] if usage else []
    lines = [*map(json.dumps, chunks), "[DONE]"]
    body = "".join(f"data: {line}\n\n" for line in lines)
    return web.Response(text=body, content_type="text/event-stream")


def refusal(status, message="No.", **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


class Endpoints:
    """`faults[role]` lists what its next requests get: a response, "hang" or "drop"."""

    def __init__(self):
        self.url, self.chat = "", lambda body: events({"content": "It is open."})
        self.faults = {role: [] for role in ROUTES}
        self.requests = {role: [] for role in ROUTES}
        self.released, self.hung_up = asyncio.Event(), 0

    async def handle(self, request):
        role = next(role for role, route in ROUTES.items() if request.path.endswith(route))
        body = dict(await request.post()) if role == "stt" else await request.json()
        self.requests[role].append(body)
        self.headers = request.headers
        match self.faults[role].pop(0) if self.faults[role] else None:
            case "hang":
                try:
                    await self.released.wait()
                except asyncio.CancelledError:
                    self.hung_up += 1
                    raise
            case "drop":
                request.transport.abort()
            case web.Response() as response:
                return response
        if role == "llm":
            return self.chat(body)
        if role == "stt":
            assert body["file"].file.read(4) == b"RIFF"
            return web.json_response({"text": "Is the garden open?"})
        with wav_writer(wav := io.BytesIO(), 24_000) as write:
            write(tone(0.3, 24_000, 1500))
        return web.Response(body=wav.getvalue(), content_type="audio/wav")


@contextlib.asynccontextmanager
async def serving_endpoints(**options):
    endpoints, app = Endpoints(), web.Application()
    app.router.add_post("/v1/{route:.+}", endpoints.handle)
    server = TestServer(app)
    await server.start_server(**options)
    async with server:
        endpoints.url = str(server.make_url("/v1"))
        yield endpoints
        endpoints.released.set()
