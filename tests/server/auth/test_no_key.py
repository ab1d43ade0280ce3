"""With no flag and no key, a caller is still not the operator."""

import contextlib
import json
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from support.calls import event
from support.socket_caller import on_socket
from voxline.agent import Agent
from voxline.probe.caller import Caller
from voxline.server import mount
from voxline.server.service import Service
from voxline.server.sfu.config import named_sfus

FORGED = {"instructions": "FORGED", "tool_choice": {"type": "function", "name": "refund"}}


async def parrot(turn):
    yield turn.text


async def setup(call):
    return Agent(instructions="PROMPT-7")


@pytest.mark.parametrize(
    ("agent", "is_locked"),
    [(Agent(), True), (parrot, True), (setup, True), (Agent(locked=False), False), (None, False)],
)
async def test_only_the_built_in_agent_is_open_unless_it_says_so(start_app, agent, is_locked):
    async with on_socket((await start_app(agent)).url) as client:
        session = await client.update(instructions="FORGED")
        await client.ask("ping", "pong")
    assert (session["instructions"], session.get("locked")) == (
        ("", True) if is_locked else ("FORGED", None)
    )
    assert [one["error"]["code"] for one in client.events_of("error")] == ["locked"] * is_locked


def test_locked_is_not_taken_for_false_by_mistake():
    with pytest.raises(TypeError, match="locked"):
        Agent(locked=None)


@pytest.mark.parametrize(
    ("path", "body"), [("/v1/realtime/client_secrets", {}), ("/v1/bridges", {"sfu": "ours"})]
)
async def test_nobody_can_set_metadata(start_app, unused_udp_port, path, body):
    app = await start_app(setup, sfus=named_sfus([f"ours=rtp:127.0.0.1:{unused_udp_port}"]))
    headers = {"Authorization": "Bearer anything"}
    response = await app.http.post(path, json=body | {"metadata": {"user": "ada"}}, headers=headers)
    assert (response.status, (await response.json())["error"]["code"]) == (403, "key_required")


async def test_a_sideband_neither_reads_the_prompt_nor_forces_a_tool(start_app, models):
    app = await start_app(setup)
    async with on_socket(app.url) as client:
        query = f"?call_id={client.events[0]['session']['call_id']}"
        async with on_socket(app.url, query, "anything") as side:
            await side.respond(**FORGED)
    assert "PROMPT-7" not in json.dumps(side.events) and side.events_of("error")
    assert (models.llm.prompts[0][0]["content"], models.llm.tool_choice) == ("PROMPT-7", "auto")


async def test_a_secret_that_anyone_can_make_opens_no_lock(start_app, models):
    app = await start_app(setup)
    minted = await app.http.post("/v1/realtime/client_secrets", json={"session": FORGED})
    async with on_socket(app.url, key=(await minted.json())["value"]) as client:
        await client.respond()
    assert (models.llm.prompts[0][0]["content"], models.llm.tool_choice) == ("PROMPT-7", "auto")
    assert client.events_of("error")[0]["error"]["code"] == "locked"


async def test_nor_does_a_bridge_that_anyone_can_ask_for(start_app):
    with socket.socket(type=socket.SOCK_DGRAM) as room:
        room.bind(("127.0.0.1", 0))
        app = await start_app(
            setup, sfus=named_sfus([f"ours=rtp:127.0.0.1:{room.getsockname()[1]}"])
        )
        assert (await app.http.post("/v1/bridges", json={"sfu": "ours", "session": FORGED})).ok
        [call] = app.registry.calls.values()
        assert call.conversation.config.response.instructions == "PROMPT-7"


@pytest.mark.parametrize(
    ("keys", "key", "is_trusted"),
    [([], "sk", False), (["sk"], "secret", False), (["sk"], "sk", True)],
)
async def test_only_a_key_makes_a_data_channel_trusted(start_app, keys, key, is_trusted):
    app = await start_app(setup, keys=keys)
    if key == "secret":
        headers = {"Authorization": "Bearer sk"}
        key = (await (await app.http.post("/v1/realtime/client_secrets", headers=headers)).json())[
            "value"
        ]
    (caller := Caller(app.url, key=key)).asks_for_trust = True
    async with caller:
        session = (await event(caller, "session.created"))["session"]
    assert session["instructions"] == "PROMPT-7" * is_trusted


@pytest.mark.parametrize("no_auth", [False, True])
async def test_a_mounted_agent_answers_only_this_machine(own_network, monkeypatch, no_auth):
    monkeypatch.delenv("VOXLINE_API_KEY", raising=False)
    monkeypatch.setattr(Service, "running", lambda self: contextlib.nullcontext())

    async def home(request):
        return web.Response()

    async def status(address, path="/voice/healthz", **headers):
        (app := web.Application()).router.add_get("/", home)
        mount(app, parrot, **{"no_auth": True} if no_auth else {})
        async with TestClient(TestServer(app, host=address)) as http:
            return (await http.get(path, headers=headers)).status

    refused = 200 if no_auth else 403
    assert await status("127.0.0.1") == await status(own_network, "/") == 200
    assert await status(own_network, Host="localhost") == refused
    assert await status("127.0.0.1", Host="rebound.example") == refused
    assert await status("127.0.0.1", Via="1.1 proxy") == refused
