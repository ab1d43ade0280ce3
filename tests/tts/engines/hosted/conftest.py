"""A scripted speech service on the loopback interface. No test contacts a real one."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from support.fakes import tone
from voxline.tts import Phrase
from voxline.tts.load import load_voices


class Service:
    """Answers with each of `answers` in turn, and after them with `pcm`."""

    key = "sk_0123456789abcdef"
    pcm = (tone(0.5, 24_000) * 32768).astype("<i2").tobytes()

    def __init__(self):
        self.url, self.requests, self.answers, self.runners = "", [], [], []
        self.was_left = asyncio.Event()

    async def handle(self, request):
        port = request.transport.get_extra_info("peername")[1]
        seen = {"path": request.path_qs, "headers": request.headers, "body": await request.text()}
        self.requests.append(SimpleNamespace(**seen, port=port))
        answer = self.answers.pop(0) if self.answers else {"body": self.pcm}
        return await answer(request) if callable(answer) else web.Response(**answer)

    async def begin(self, request):
        response = web.StreamResponse(headers={"Content-Type": "audio/pcm"})
        await response.prepare(request)
        await response.write(self.pcm)
        return response

    async def never_finish(self, request):
        try:
            await self.begin(request)
            await asyncio.Future()
        finally:
            self.was_left.set()

    def load(self, voice, language=None):
        voice += f"{'&' if '#' in voice else '#'}url={self.url}"
        self.runners.append(load_voices([voice], None, language, None).default)
        return self.runners[-1]

    async def speak(self, runner, words=("Hello.",), **options):
        made = runner.render(Phrase(words, **options), float)
        return np.concatenate([audio.pcm async for audio in made])


@pytest.fixture
async def service(monkeypatch):
    service, app = Service(), web.Application()
    app.router.add_route("*", "/{path:.*}", service.handle)
    monkeypatch.setenv("ELEVENLABS_API_KEY", service.key)
    monkeypatch.setenv("SPEECH_KEY", service.key)
    monkeypatch.delenv("SPEECH_REGION", raising=False)
    async with TestServer(app) as server:
        service.url = str(server.make_url(""))
        yield service
        for runner in service.runners:
            await runner.close()
