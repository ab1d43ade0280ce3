"""Measures the delay that each bridge adds to a direct call. It needs root, Janus and MediaMTX."""

import argparse
import asyncio
import base64
import contextlib
import os
import random
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import aiohttp
import namespace
import numpy as np
import participants
import servers
import sfus
import voices
from markdown import cell, head, row

from voxline.media.audio import AUDIBLE_DB, SEND_FRAME, SEND_RATE, level_db, to_pcm16
from voxline.media.clock import Clock
from voxline.probe import script
from voxline.probe.base_caller import BaseCaller
from voxline.probe.caller import QUIET_S, RESPONSE_TIMEOUT_S, Caller
from voxline.probe.measure import Clip, ReceivedPacket, summarize
from voxline.probe.rounds import INTO_SENTENCE_S, barge_in
from voxline.runtime.process import run

SFUS = [
    f"audiobridge=audiobridge:{sfus.JANUS_WS}",
    f"videoroom=videoroom:{sfus.JANUS_WS}",
    f"whip=whip:{sfus.MEDIAMTX}/room/agent/whip",
    f"whip=whep:{sfus.MEDIAMTX}/room/caller/whep",
    f"rtp=rtp:{namespace.ADDRESS}:1024-65535",
]
TRANSPORTS = {
    "direct": "direct WebRTC",
    "audiobridge": "Janus AudioBridge",
    "videoroom": "Janus VideoRoom",
    "whip": "MediaMTX, by WHIP and WHEP",
    "rtp": "plain RTP into AudioBridge",
    "socket": "Realtime over WebSocket",
}
# Each stream's 20 ms clock keeps its phase for a whole call, so many short calls are needed.
ROUNDS_PER_CALL = 3

Connection = tuple[BaseCaller, aiohttp.ClientWebSocketResponse]


@dataclass
class Figures:
    first_audio: list[float | None] = field(default_factory=list)
    barge_in: list[float | None] = field(default_factory=list)


@contextlib.asynccontextmanager
async def connect(
    http: aiohttp.ClientSession, url: str, transport: str
) -> AsyncIterator[Connection]:
    """Opens a call, and yields its caller and a WebSocket for the call's events."""
    async with contextlib.AsyncExitStack() as stack:
        enter, body = stack.enter_async_context, {"sfu": transport, "room": sfus.ROOM}
        if transport == "socket":
            socket = await enter(http.ws_connect(f"{url}/v1/realtime"))
            stack.callback(asyncio.create_task(stream_audio(caller := BaseCaller(), socket)).cancel)
            yield caller, socket
            return
        if transport == "direct":
            caller = await enter(Caller(url, [namespace.ADDRESS]))
            call_id = caller.call_id
        else:
            if transport == "rtp":
                port = await enter(participants.agent_on_plain_rtp(5004))
                body = {"sfu": transport, "port": port, "local_port": 5004}
            body = {"sfu": transport} if transport == "whip" else body
            call_id = (await (await http.post(f"{url}/v1/bridges", json=body)).json())["id"]
            stack.push_async_callback(http.delete, f"{url}/v1/bridges/{call_id}")
            await asyncio.sleep(random.uniform(0, 0.02))
            caller = await enter(
                participants.in_mediamtx(f"{sfus.MEDIAMTX}/room")
                if transport == "whip"
                else participants.in_janus("audiobridge" if transport == "rtp" else transport)
            )
        yield caller, await enter(http.ws_connect(f"{url}/v1/realtime?call_id={call_id}"))


async def stream_audio(caller: BaseCaller, socket: aiohttp.ClientWebSocketResponse) -> None:
    """Streams audio both ways. A packet is timed at when an unbuffered player would start it."""

    async def listen() -> None:
        due = 0.0
        async for message in socket:
            if (event := message.json())["type"] == "response.output_audio.delta":
                pcm = np.frombuffer(base64.b64decode(event["delta"]), "<i2").astype(np.float32)
                pcm /= 32768
                due = max(due, time.monotonic())
                caller.heard.append(ReceivedPacket(due, 0, pcm, level_db(pcm) > AUDIBLE_DB))
                due += len(pcm) / SEND_RATE

    async with asyncio.TaskGroup() as group:
        group.create_task(listen())
        clock = Clock()
        while True:
            await clock.tick()
            frame = caller.next_frame()
            audio = to_pcm16(np.zeros(SEND_FRAME, np.float32) if frame is None else frame)
            append = {
                "type": "input_audio_buffer.append",
                "audio": base64.b64encode(audio).decode(),
            }
            await socket.send_json(append)


async def measure(url: str, calls: int, clip: Clip) -> dict[str, Figures]:
    figures = {transport: Figures() for transport in TRANSPORTS}
    # The transports take turns, on the same sentences, so that a busy machine slows all alike.
    sentences = {transport: script.sentences(random.Random(0)) for transport in TRANSPORTS}
    async with aiohttp.ClientSession() as http:
        for transport in [*TRANSPORTS] * calls:
            async with connect(http, url, transport) as (caller, events):
                await asyncio.sleep(1)
                for _ in range(ROUNDS_PER_CALL):
                    await asyncio.sleep(random.uniform(0, 0.02))
                    asked = time.monotonic()
                    await events.send_json(
                        {"type": "speech.say", "text": next(sentences[transport])}
                    )
                    began = await caller.first_audible(asked, RESPONSE_TIMEOUT_S)
                    figures[transport].first_audio.append(began and began - asked)
                    await asyncio.sleep(random.uniform(*INTO_SENTENCE_S))
                    start, _, stopped = await barge_in(caller, clip)
                    if stopped != start:  # Otherwise the agent was between two words.
                        figures[transport].barge_in.append(stopped and stopped - start)
                    await caller.wait_quiet(QUIET_S, RESPONSE_TIMEOUT_S)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10, help="for each transport")
    calls = parser.parse_args().calls
    clip = voices.whole("Wait a moment.")
    with servers.voxline("--agent=none"):
        os.environ["HF_HUB_OFFLINE"] = "1"  # The models are cached now. The namespace is offline.
    flags = ["--agent=none", *(f"--sfu={sfu}" for sfu in SFUS)]
    with (
        namespace.entered() as address,
        sfus.janus(),
        sfus.mediamtx(),
        servers.voxline(*flags, address=address) as server,
    ):
        figures = run(measure(server.url, calls, clip))
    head("Bridges, ms, P50 / P95", "way", "first audio", "added", "barge-in", "added")
    for transport, name in TRANSPORTS.items():
        cells = []
        for figure in ("first_audio", "barge_in"):
            own, direct = (summarize(getattr(figures[w], figure)) for w in (transport, "direct"))
            cells += [cell(own), f"{own['p50'] - direct['p50']:+.0f}" if own["count"] else "-"]
        row(name, *cells)


if __name__ == "__main__":
    main()
