"""A Realtime client on a WebSocket, which keeps every event."""

import asyncio
import base64
import contextlib
import time

import aiohttp

from support.calls import check_standard, event
from voxline.media.audio import to_pcm16
from voxline.probe.base_caller import BaseCaller


class SocketCaller(BaseCaller):
    def __init__(self, socket):
        super().__init__()
        self.socket, self.events = socket, []

    def events_of(self, kind):
        return [one for one in self.events if one["type"] == kind]

    async def send(self, kind, **fields):
        await self.socket.send_json({"type": kind, **fields})

    async def ask(self, kind, answer, **fields):
        """Sends an event, and gives the next of the kind `answer`."""
        count = len(self.events_of(answer))
        await self.send(kind, **fields)
        return await event(self, answer, count + 1)

    async def refused(self, kind, **fields):
        return (await self.ask(kind, "error", **fields))["error"]["code"]

    async def update(self, **session):
        return (await self.ask("session.update", "session.updated", session=session))["session"]

    async def respond(self, **response):
        return (await self.ask("response.create", "response.done", response=response))["response"]

    async def add(self, role, text, **fields):
        item = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        added = await self.ask(
            "conversation.item.create", "conversation.item.done", item=item, **fields
        )
        return added["item"]["id"]

    async def append(self, audio):
        data = audio if isinstance(audio, bytes) else to_pcm16(audio)
        await self.send("input_audio_buffer.append", audio=base64.b64encode(data).decode())

    def received(self):
        deltas = self.events_of("response.output_audio.delta")
        return b"".join(base64.b64decode(delta["delta"]) for delta in deltas)

    async def read(self):
        async for message in self.socket:
            self.events.append({**message.json(), "at": time.monotonic()})


@contextlib.asynccontextmanager
async def on_socket(url, query="", key=None, additions=True):
    query += f"{'&' if query else '?'}voxline_events=true" * additions
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with (
        aiohttp.ClientSession() as http,
        http.ws_connect(f"{url}/v1/realtime{query}", headers=headers) as socket,
    ):
        caller = SocketCaller(socket)
        caller.reading = asyncio.create_task(caller.read())
        try:
            await event(caller, "session.created")
            yield caller
        finally:
            caller.reading.cancel()
    check_standard(caller.events)
