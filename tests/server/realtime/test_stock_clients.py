"""What a client that knows nothing of Voxline is sent, and what it sends unasked."""

from dataclasses import replace

import pytest

from support.calls import ADDITIONS, event
from support.socket_caller import on_socket
from voxline.probe.caller import Caller


def additions_in(client):
    return {one["type"] for one in client.events} & ADDITIONS


@pytest.mark.parametrize(
    ("query", "first", "gets_them"),
    [
        ("", None, False),
        ("?voxline_events=true", None, True),
        ("", {"type": "ping"}, True),
        ("", {"type": "session.update", "session": {"audio": {"output": {"visemes": True}}}}, True),
    ],
)
async def test_a_socket_gets_voxlines_own_events_only_if_it_asks(app, query, first, gets_them):
    async with on_socket(app.url, query, additions=False) as client:
        [call] = app.registry.calls.values()
        async with on_socket(app.url, f"?call_id={call.id}", additions=False) as side:
            if first:
                await client.socket.send_json(first)
            await client.respond()
            await event(side, "response.done")
    assert "speech.word" in additions_in(client) if gets_them else not additions_in(client)
    assert not additions_in(side) and not call.conversation.call.client_data


@pytest.mark.parametrize(
    ("route", "gets_them"),
    [
        ("/offer", True),
        ("/v1/realtime/calls", False),
        ("/v1/realtime/calls?voxline_events=true", True),
    ],
)
async def test_so_does_a_data_channel(app, route, gets_them):
    async with Caller(app.url + route) as client:
        client.send({"type": "response.create"})
        await event(client, "response.done")
    assert bool(additions_in(client)) == gets_them


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [({}, ("tones", 1.3)), ({"voice": "other", "speed": 0.8}, ("other", 0.8))],
)
async def test_an_sdks_defaults_leave_the_operators_voice_and_speed(
    start_app, models, chosen, expected
):
    models.speech_options = replace(models.speech_options, speed=1.3)
    app, body = await start_app(keys=["sk"]), {"session": {"audio": {"output": chosen}}}
    headers = {"Authorization": "Bearer sk"}
    minted = await app.http.post("/v1/realtime/client_secrets", json=body, headers=headers)
    async with on_socket(app.url, key=(await minted.json())["value"]) as client:
        assert (await client.update(audio={"output": {"speed": 2}}))["audio"]["output"][
            "speed"
        ] == 2
        output = (await client.update(audio={"output": {"speed": 1, "voice": "ash"}}))["audio"][
            "output"
        ]
    assert (output["voice"], output["speed"]) == expected
