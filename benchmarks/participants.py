"""Simulates people in an SFU's room. They use the SFU's own API, and none of the bridges' code."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable
from typing import Any

import aiohttp
from aiortc.rtp import RtpPacket
from namespace import ADDRESS
from sfus import JANUS_WS, ROOM

from voxline.media.webrtc.peer import Peer
from voxline.probe.base_caller import BaseCaller

WAIT_S = 30


class JanusUser:
    """Holds one Janus session, and keeps it alive inside `async with`."""

    def __init__(self, secret: str = "") -> None:
        self._common: dict[str, Any] = {"apisecret": secret}
        self._count = itertools.count()
        self.events: list[dict[str, Any]] = []

    async def __aenter__(self) -> "JanusUser":
        self._http = aiohttp.ClientSession()
        self._socket = await self._http.ws_connect(JANUS_WS, protocols=["janus-protocol"])
        self._tasks = [asyncio.create_task(self._read())]
        self._common["session_id"] = (await self._ask(janus="create"))["data"]["id"]
        self._tasks.append(asyncio.create_task(self._keep_alive()))
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._socket.close()
        await self._http.close()

    async def attach(self, plugin: str) -> int:
        return (await self._ask(janus="attach", plugin=f"janus.plugin.{plugin}"))["data"]["id"]

    async def tell(self, handle: int, jsep: object = None, **body: object) -> dict[str, Any]:
        """Sends a plugin a message, and returns its answer merged with any JSEP fields."""
        extra = {"jsep": jsep} if jsep else {}
        answer = await self._ask(janus="message", handle_id=handle, body=body, **extra)
        return answer["plugindata"]["data"] | answer.get("jsep", {})

    async def participants(self, plugin: str, room: int | str = ROOM) -> list[dict[str, Any]]:
        answer = await self.tell(await self.attach(plugin), request="listparticipants", room=room)
        return answer["participants"]

    async def _ask(self, **message: object) -> dict[str, Any]:
        ours = {"transaction": str(next(self._count))}
        await self._socket.send_json(self._common | message | ours)
        async with asyncio.timeout(WAIT_S):
            while True:
                for event in self.events:
                    if event.items() >= ours.items() and event["janus"] != "ack":
                        return event
                await asyncio.sleep(0.005)

    async def _read(self) -> None:
        async for message in self._socket:
            self.events.append(message.json())

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(2)
            await self._socket.send_json(self._common | {"janus": "keepalive", "transaction": "k"})


@contextlib.asynccontextmanager
async def in_janus(
    plugin: str, secret: str = "", name: str = "Person"
) -> AsyncIterator[BaseCaller]:
    """Joins the room, publishes, and receives the agent, which must have joined already."""
    person, mixes = BaseCaller(), plugin == "audiobridge"
    async with JanusUser(secret) as user, contextlib.AsyncExitStack() as stack:
        handle, entry = await user.attach(plugin), {"request": "join", "room": ROOM}
        joined = await user.tell(handle, **entry, ptype="publisher", display=name)
        peer = Peer([ADDRESS], person.next_frame, person.on_packet if mixes else None)
        await stack.enter_async_context(peer)
        offer = {"type": "offer", "sdp": await peer.offer(), "trickle": False}
        await peer.accept((await user.tell(handle, offer, request="configure"))["sdp"])
        if not mixes:
            [agent] = (one["id"] for one in joined["publishers"] if one["display"] == "Voxline")
            handle = await user.attach(plugin)
            offered = await user.tell(handle, **entry, ptype="subscriber", feed=agent)
            subscriber = await stack.enter_async_context(Peer([ADDRESS], None, person.on_packet))
            sdp = await subscriber.answer(offered["sdp"])
            answer = {"type": "answer", "sdp": sdp, "trickle": False}
            await user.tell(handle, answer, request="start")
        assert await peer.wait_connected() and await person.until(lambda: person.heard, WAIT_S)
        yield person


@contextlib.asynccontextmanager
async def agent_on_plain_rtp(local_port: int) -> AsyncIterator[int]:
    """Has AudioBridge expect a participant on plain RTP, and gives its port on ADDRESS."""
    async with JanusUser() as user:
        rtp = {"ip": ADDRESS, "port": local_port, "payload_type": 111}
        joined = await user.tell(
            await user.attach("audiobridge"), request="join", room=ROOM, rtp=rtp
        )
        yield joined["rtp"]["port"]


@contextlib.asynccontextmanager
async def by_whip(
    url: str,
    next_frame: Callable[[], Any] | None = None,
    on_packet: Callable[[RtpPacket], None] | None = None,
    token: str = "",
    address: str = ADDRESS,
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Holds one WHIP or WHEP connection, and yields the response to its offer."""
    headers = {"Content-Type": "application/sdp"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    async with Peer([address], next_frame, on_packet) as peer:
        async with asyncio.timeout(WAIT_S):
            offer = await peer.offer()
            while True:
                async with aiohttp.request("POST", url, data=offer, headers=headers) as response:
                    answer = await response.text()
                if response.status != 404:  # A 404 means that the stream is not published yet.
                    break
                await asyncio.sleep(0.1)
        assert response.status == 201, answer
        await peer.accept(answer)
        assert await peer.wait_connected()
        yield response


@contextlib.asynccontextmanager
async def in_mediamtx(room_url: str, token: str = "") -> AsyncIterator[BaseCaller]:
    person = BaseCaller()
    async with (
        by_whip(f"{room_url}/caller/whip", person.next_frame, token=token),
        by_whip(f"{room_url}/agent/whep", on_packet=person.on_packet, token=token),
    ):
        assert await person.until(lambda: person.heard, WAIT_S)
        yield person
