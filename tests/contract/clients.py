"""These clients talk to a server by HTTP, WebSocket and WebRTC, as any other program could."""

import asyncio
import base64
import contextlib
import fractions
import json
import re
import time
from unittest import mock

import aiohttp
import av
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription

from . import pages, sound
from .documented import check_fields

WAIT_S = 30
FRAME_S = 0.02
SDP = {"Content-Type": "application/sdp"}
TRICKLE = {"Content-Type": "application/trickle-ice-sdpfrag"}
LONG_TEXT = "This sentence goes on for long enough to be interrupted. " * 20


class Messages:
    """This is one connection's messages. `expect` reads on from where it last stopped."""

    def __init__(self, transmit):
        self.transmit = transmit
        self.sent, self.received, self.binary = [], [], b""
        self.closed = asyncio.Event()
        self._unread = asyncio.Queue()

    def receive(self, data):
        if isinstance(data, bytes):
            self.binary += data
        else:
            self.received.append(message := json.loads(data))
            self._unread.put_nowait(message)

    async def send(self, kind, **fields):
        self.sent.append(message := {"type": kind, **fields})
        await self.transmit(json.dumps(message))

    async def expect(self, kind):
        """Return the next message of this type. An error that comes before it fails the test."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WAIT_S):
                while (message := await self._unread.get())["type"] != kind:
                    assert message["type"] != "error", f"{message} came in place of {kind}."
                return message
        kinds = list(dict.fromkeys(message["type"] for message in self.received))
        raise AssertionError(f"No {kind} came. The server sent {kinds}.")

    def of_type(self, kind):
        return [message for message in self.received if message["type"] == kind]


class Call(Messages):
    """This is a Realtime call, with the steps that many tests take."""

    async def update(self, **session):
        await self.send("session.update", session={"type": "realtime", **session})
        return (await self.expect("session.updated"))["session"]

    async def ask(self, text, **response):
        await self.send("conversation.item.create", item=typed(text))
        await self.send("response.create", response=response)

    async def speak(self, seconds=0.8, silence_s=2.0):
        await self.send_audio(sound.speech(seconds) + sound.silence(silence_s))

    async def send_audio(self, pcm):
        await self.send("input_audio_buffer.append", audio=base64.b64encode(pcm).decode())

    async def reply(self):
        """Return the words of the next spoken reply, once it has ended."""
        done = await self.expect("response.output_audio_transcript.done")
        await self.expect("response.done")
        return done["transcript"]

    def audio(self):
        deltas = self.of_type("response.output_audio.delta")
        return b"".join(base64.b64decode(event["delta"]) for event in deltas)


class Microphone(MediaStreamTrack):
    """This track sends what is put in `pcm`, and otherwise silence, at the pace of real time."""

    kind = "audio"

    def __init__(self):
        super().__init__()
        self.pcm, self._frames, self._began = b"", 0, None

    async def recv(self):
        self._began = self._began or time.monotonic()
        await asyncio.sleep(self._began + self._frames * FRAME_S - time.monotonic())
        samples = round(sound.RATE * FRAME_S)
        data, self.pcm = self.pcm[: 2 * samples], self.pcm[2 * samples :]
        frame = av.AudioFrame("s16", "mono", samples)
        frame.planes[0].update(data.ljust(2 * samples, b"\0"))
        frame.sample_rate, frame.time_base = sound.RATE, fractions.Fraction(1, sound.RATE)
        frame.pts = self._frames * samples
        self._frames += 1
        return frame


def typed(text, **fields):
    content = [{"type": "input_text", "text": text}]
    return {"type": "message", "role": "user", "content": content, **fields}


class Client:
    """This is a client of one server. It ends whatever it has opened when it is closed."""

    def __init__(self, server, stack):
        self.server, self.stack = server, stack
        headers = {"Authorization": f"Bearer {server.key}"} if server.key else {}
        connector = aiohttp.TCPConnector(ssl=server.tls or True, limit=0)
        timeout = aiohttp.ClientTimeout(total=WAIT_S)
        self.http = aiohttp.ClientSession(headers=headers, connector=connector, timeout=timeout)
        stack.push_async_callback(self.http.close)

    async def request(self, method, path, **options):
        """Return the response, with its bytes in `body`."""
        async with self.http.request(method, self.server.url + path, **options) as response:
            response.body = await response.read()
        if method == "POST" and response.ok and (call_id := await call_id_of(response)):
            self.stack.push_async_callback(self._hang_up, call_id)
        return response

    async def json(self, method, path, **options):
        response = await self.request(method, path, **options)
        assert response.ok, response.body
        return await response.json()

    async def socket(self, path, kind=Messages, **options):
        socket = await self.http.ws_connect(self.server.url + path, **options)
        messages = kind(socket.send_str)

        async def read():
            async for message in socket:
                messages.receive(message.data)
            messages.closed.set()

        async def close():
            reading.cancel()
            await asyncio.wait([reading], timeout=WAIT_S)
            await socket.close()

        reading = asyncio.create_task(read())
        self.stack.push_async_callback(close)
        return messages

    async def call(self, query="", prefix="", **options):
        """Place a call by WebSocket, or with a query, join one."""
        query += f"{'&' if query else '?'}voxline_events=true"
        call = await self.socket(f"{prefix}/v1/realtime{query}", Call, **options)
        call.session = (await call.expect("session.created"))["session"]
        return call

    async def rtc_call(self, path="/offer", microphone=None, **options):
        """Place a call by WebRTC. Without a microphone's track, it sends no audio."""
        peer, channel = await self._peer(microphone)
        channel.on("open", (opened := asyncio.Event()).set)

        async def transmit(text):
            channel.send(text)

        channel.on("message", (call := Call(transmit)).receive)
        offer = {"sdp": peer.localDescription.sdp, "type": "offer"}
        response = await self.request("POST", path, json=offer, **options)
        assert response.ok, response.body
        call.id = await call_id_of(response)
        answer = RTCSessionDescription((await response.json())["sdp"], "answer")
        await peer.setRemoteDescription(answer)
        await asyncio.wait_for(opened.wait(), WAIT_S)
        return call

    async def secret(self, **body):
        """Return the header with which a browser shows a new client secret."""
        secret = await self.json("POST", "/v1/realtime/client_secrets", json=body)
        return {"Authorization": f"Bearer {secret['value']}"}

    async def offer(self):
        """Return an offer without candidates, for a call that never has to connect."""
        peer, _ = await self._peer()
        return re.sub(r"a=(candidate|end-of-candidates).*\n", "", peer.localDescription.sdp)

    async def post_offer(self, path="/v1/realtime/calls", headers=None):
        headers = SDP | (headers or {})
        return await self.request("POST", path, data=await self.offer(), headers=headers)

    async def place(self):
        """Return the id of a new call that does not connect."""
        response = await self.post_offer()
        assert response.ok, response.body
        return await call_id_of(response)

    async def _peer(self, microphone=None):
        peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        self.stack.push_async_callback(peer.close)
        peer.addTransceiver(microphone or "audio", "sendrecv")
        channel = peer.createDataChannel("oai-events")
        # Left to itself, aioice uses every address except loopback.
        with mock.patch("aioice.ice.get_host_addresses", return_value=["127.0.0.1"]):
            await peer.setLocalDescription(await peer.createOffer())
        return peer, channel

    async def _hang_up(self, call_id):
        await self.request("POST", f"/v1/realtime/calls/{call_id}/hangup")


async def call_id_of(response):
    """Return the id of the call that a request has placed, if it has placed one."""
    if response.url.path.endswith("/api/offer"):
        return (await response.json())["pc_id"]
    if response.url.path.endswith("/v1/bridges"):
        return (await response.json())["id"]
    if response.url.path.endswith(("/offer", "/calls", "/whip")):
        return response.headers["Location"].rpartition("/")[2]
    return None


@contextlib.asynccontextmanager
async def client_of(server):
    async with contextlib.AsyncExitStack() as stack:
        yield Client(server, stack)


async def check_refusal(response, code):
    """Check that a response is this documented error, with its documented status."""
    status = pages.http_statuses()[code]
    assert response.status == status, response.body
    check_fields(await response.json(), ["error: error", f"error.code: {code!r}"])
    assert status not in (429, 503) or response.headers["Retry-After"].isdecimal()
