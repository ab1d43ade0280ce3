"""Seeded junk as offers, events and packets, beside a call that must not notice."""

import asyncio
import copy
import json
import random
import re
import socket

import pytest
from aioice import stun
from aiortc.rtp import RtpPacket

from support.calls import ask, check_standard, event, typed
from support.fakes import pitch_of, sound
from support.socket_caller import on_socket
from voxline.media.audio import HEAR_RATE
from voxline.media.webrtc.network import Network
from voxline.media.webrtc.peer import Peer
from voxline.probe.caller import Caller

ODD = [
    None,
    True,
    -1,
    2**70,
    1e308,
    0.5,
    "",
    "x" * 600,
    "\x00",
    "😀你",
    "root",
    [],
    [[]],
    {},
    {"type": 1},
]
TOOL = {"type": "function", "name": "f", "parameters": {}}
ANSWERS = {
    "instructions": "i",
    "tools": [TOOL],
    "tool_choice": "auto",
    "output_modalities": ["audio"],
}
OUTPUT = {"voice": "other", "speed": 1, "format": {"type": "audio/pcmu"}}
INPUT = {
    "format": {"type": "audio/pcma"},
    "turn_detection": {"type": "server_vad", "create_response": True},
}
EVENTS = [
    {"type": "session.update", "session": {**ANSWERS, "audio": {"input": INPUT, "output": OUTPUT}}},
    {
        "type": "response.create",
        "response": {**ANSWERS, "metadata": {"a": "b"}, "audio": {"output": OUTPUT}},
    },
    {**typed("Hello"), "previous_item_id": "root"},
    {
        "type": "conversation.item.create",
        "item": {"id": "a", "type": "function_call", "call_id": "c", "name": "f", "arguments": "{"},
    },
    {
        "type": "conversation.item.create",
        "item": {"id": "b", "type": "function_call_output", "call_id": "c", "output": "o"},
        "previous_item_id": "a",
    },
    *(
        {"type": f"conversation.item.{verb}", "item_id": name}
        for verb in ("delete", "retrieve")
        for name in "ab"
    ),
    {"type": "conversation.item.truncate", "item_id": "a", "content_index": 0, "audio_end_ms": 5},
    {"type": "input_audio_buffer.append", "audio": "QUJD" * 400},
    {"type": "speech.say", "text": "One.", "interruptible": False},
    {"type": "speech.append", "text": "Two"},
    {"type": "playback.stalled", "count": 1},
    {"type": "response.cancel", "response_id": None},
    *({"type": f"{side}_audio_buffer.clear"} for side in ("input", "output")),
    {"type": "input_audio_buffer.commit"},
    {"type": "speech.flush"},
]


@pytest.fixture
async def app(start_app, unused_udp_port, caplog):
    app = await start_app(network=Network(["127.0.0.1"], unused_udp_port))
    async with Caller(app.url) as neighbour:
        yield app
        assert pitch_of(await ask(neighbour, sound(0.4)), HEAR_RATE) == pytest.approx(600, abs=10)
        assert len(neighbour.events_of("response.created")) == 1 and not neighbour.events_of(
            "error"
        )
    assert not [record for record in caplog.get_records("call") if record.exc_info]


def spoiled(value, chance):
    """With one of its parts replaced."""
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.15:
        return chance.choice(ODD)
    value = copy.copy(value)
    at = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[at] = spoiled(value[at], chance)
    return value


async def test_events(app):
    chance = random.Random(0)
    async with on_socket(app.url) as client:
        for _ in range(2000):
            one = chance.choice(EVENTS)
            await client.socket.send_str(
                json.dumps(spoiled(one, chance) if chance.random() < 0.6 else one)
            )
        await client.send("nonsense", event_id="last")
        await client.until(
            lambda: any(e["error"]["event_id"] == "last" for e in client.events_of("error")), 30
        )
        assert "internal_error" not in {e["error"]["code"] for e in client.events_of("error")}
        assert len(client.events_of("response.done")) > 10


async def test_offers(app):
    chance, statuses = random.Random(0), set()
    async with Peer(["127.0.0.1"], lambda: None, len) as peer:
        peer.connection.createDataChannel("events")
        # With no candidates, so that no spoiled address is ever sent to.
        words = re.split(r"([ :=/]|\r\n)", re.sub(r"a=candidate.*\n", "", await peer.offer()))
    for _ in range(300):
        bad = words.copy()
        for _ in range(chance.randint(1, 3)):
            bad[chance.randrange(len(bad))] = chance.choice(
                ["", "0", "-1", "9" * 30, "你", "\r\n", chance.choice(words)]
            )
        route = chance.choice(["/whip", "/v1/realtime/calls"])
        response = await app.http.post(
            route, data="".join(bad), headers={"Content-Type": "application/sdp"}
        )
        statuses.add(response.status)
        if response.ok:
            await app.http.post(
                f"/v1/realtime/calls/{response.headers['Location'].rpartition('/')[2]}/hangup"
            )
    assert statuses == {201, 400} and len(app.registry.calls) == 1


async def test_packets(app):
    chance = random.Random(0)
    async with Caller(app.url) as caller:
        sender = caller._peer.connection.getSenders()[0]
        sender._enabled = False
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger:
            check = stun.Message(stun.Method.BINDING, stun.Class.REQUEST)
            check.attributes["USERNAME"] = "some:body"
            for number in range(600):
                junk, stamp = (
                    chance.randbytes(chance.choice([0, 1, 3, 80, 1200])),
                    chance.getrandbits(32),
                )
                # SRTP takes no number twice, so each stream's only go up.
                packet = RtpPacket(
                    96, 0, 10 * number + chance.randrange(10), stamp, chance.randint(1, 3), junk
                )
                await sender.transport._send_rtp(packet.serialize())
                stranger.sendto(
                    bytes(check)[: chance.randrange(40)] + junk,
                    ("127.0.0.1", app.registry.network.port),
                )
                await asyncio.sleep(0.002)  # The call's clock must tick, to play some of them.
        caller.send({"type": "session.update", "session": {}})
        await event(caller, "session.updated")
        check_standard(caller.events)
