"""A call through another framework, which runs a docs example in a process of its own."""

import asyncio
import base64
import contextlib
import json
import tempfile
from asyncio.subprocess import PIPE
from pathlib import Path

import aiohttp
import numpy as np
from aiohttp import web
from aiohttp.test_utils import TestServer

from support.front_ends import example
from support.logs import LOGGED_ERRORS
from support.process import missing
from support.waiting import WAIT_S, until
from voxline.media.audio import to_pcm16
from voxline.runtime.tasks import first_of

ENVIRONMENT = Path(__file__).parents[2] / ".venv-frameworks"
SCRIPTS = Path(__file__).parent / "frameworks"
RATE = 24_000
START_TIMEOUT_S = 120  # The first start compiles the framework.
# The process gets no other variable, so no key or URL of a hosted service reaches it.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true"}


class FrameworkCall:
    def __init__(self):
        self.process = None
        self.sent, self.received = (
            [],
            [],
        )  # The Realtime events, as the framework's plugin has them.
        self.reports = []

    def texts(self, role):
        """The transcripts that the framework has put in its own history."""
        return [report["text"] for report in self.reports if report["type"] == role]

    def played(self):
        audio = b"".join(base64.b64decode(r["audio"]) for r in self.reports if "audio" in r)
        return np.frombuffer(audio, "<i2") / np.float32(32768)

    def errors(self):
        """Voxline's error events, and the errors that the framework raised."""
        return [one for one in self.received + self.reports if one["type"] == "error"]

    def speak(self, pcm):
        self.process.stdin.write(base64.b64encode(to_pcm16(pcm)) + b"\n")

    async def until(self, condition, timeout_s=WAIT_S):
        with contextlib.suppress(TimeoutError):  # The assertion says more.
            await until(lambda: condition() or self.process.returncode is not None, timeout_s)
        assert condition(), (self.errors(), self.texts("user"), self.texts("assistant"))

    async def read_reports(self):
        async for line in self.process.stdout:
            self.reports.append(json.loads(line))


def _relay(url, call):
    """Return a server that passes WebSockets on to Voxline unchanged, and keeps their events."""

    async def forward(source, target, events):
        async for message in source:
            events.append(message.json())
            await target.send_str(message.data)

    async def relay(request):
        headers = {"Authorization": request.headers["Authorization"]}
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(url + request.path_qs, headers=headers) as voxline,
        ):
            await (plugin := web.WebSocketResponse()).prepare(request)
            with contextlib.suppress(ConnectionError):
                await first_of(
                    forward(plugin, voxline, call.sent), forward(voxline, plugin, call.received)
                )
        return plugin

    app = web.Application()
    app.router.add_get("/{path:.*}", relay)
    return TestServer(app, host="127.0.0.1")


@contextlib.asynccontextmanager
async def framework_call(framework, url, key):
    """Run the example for "livekit", "pipecat" or "agents". Hang up at the block's end."""
    if not (ENVIRONMENT / ".installed").exists():
        missing("LiveKit Agents and Pipecat, which `make test-frameworks` installs")
    code, call = example("guides/frameworks.md", "python", f"from {framework}."), FrameworkCall()
    command = [ENVIRONMENT / "bin/python", SCRIPTS / f"{framework}_call.py", code]
    async with _relay(url, call) as relay:
        with tempfile.TemporaryFile("w+") as log:
            arguments = [*command, f"http://127.0.0.1:{relay.port}", key]
            call.process = process = await asyncio.create_subprocess_exec(
                *arguments, stdin=PIPE, stdout=PIPE, stderr=log, env=NO_TELEMETRY, limit=2**20
            )
            reading = asyncio.create_task(call.read_reports())
            try:
                await call.until(lambda: call.received, START_TIMEOUT_S)
                yield call
                process.stdin.close()
                assert await asyncio.wait_for(process.wait(), WAIT_S) == 0
            finally:
                if process.returncode is None:
                    process.kill()
                await process.wait()
                await reading
                log.seek(0)
                print(output := log.read())
                LOGGED_ERRORS.add_output(output)
