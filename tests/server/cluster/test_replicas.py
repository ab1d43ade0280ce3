"""Two replicas with one key, in this process, on fake models."""

import asyncio
import contextlib
import random
import re
import time
from functools import partial
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer, unused_port
from participants import by_whip

from support.calls import event, say
from support.socket_caller import on_socket
from support.waiting import WAIT_S, until
from voxline.agent import Agent
from voxline.media.webrtc.peer import Peer
from voxline.probe.caller import Caller
from voxline.server import mount, serve
from voxline.server.auth import client_secrets
from voxline.server.auth.sealing import Sealer
from voxline.server.calls.registry import REGISTRY
from voxline.server.cluster import relay, replicas
from voxline.server.cluster.router import CallLocation, CallRouter
from voxline.server.config import ServerConfig
from voxline.server.service import Service

KEY = "sk-test"
LOCAL = {"address": "127.0.0.1", "token": KEY}
TRICKLE = {"Content-Type": "application/trickle-ice-sdpfrag", "If-Match": "*"}
LONG = random.Random(0).randbytes(8000).hex()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def code_of(response):
    return response.status, (await response.json())["error"]["code"]


async def mint(replica, instructions):
    wish = {"session": {"instructions": instructions}}
    response = await replica.http.post("/v1/realtime/client_secrets", json=wish)
    return (await response.json())["value"]


@pytest.fixture
async def start(models, monkeypatch):
    async with contextlib.AsyncExitStack() as stack:

        async def start(keys=KEY, agent=None):
            monkeypatch.setenv("VOXLINE_API_KEY", keys)
            url = f"http://127.0.0.1:{(port := unused_port())}"
            flags = {"media_address": "127.0.0.1", "replica_url": url}
            service = Service(agent, ServerConfig.from_flags(flags))
            (registry := service.app[REGISTRY]).set_ready(models)
            http = TestClient(TestServer(service.app, port=port), headers=bearer(KEY))
            await stack.enter_async_context(http)
            stack.push_async_callback(registry.close)
            return SimpleNamespace(url=url, http=http, calls=registry.calls, service=service)

        yield start


@pytest.fixture
async def home(start):
    return await start()


@pytest.fixture
async def other(start):
    return await start()


async def test_a_call_is_followed_heard_moved_and_hung_up_through_another_replica(home, other):
    async with Caller(home.url, key=KEY) as caller:
        path, query = f"/v1/realtime/calls/{caller.call_id}", f"?call_id={caller.call_id}"
        assert (await other.http.patch(path, data="", headers=TRICKLE)).status == 204
        assert await (await other.http.get(f"{path}/ice_servers")).json() == {"iceServers": []}
        async with by_whip(f"{other.url}/whep{query}", on_packet=len, **LOCAL) as listening:
            assert (await other.http.delete(listening.headers["Location"])).status == 200
        async with on_socket(other.url, query, KEY) as side:
            await say(caller, "Hello.")
            await event(side, "response.created")
            async with Peer(["127.0.0.1"], lambda: None, len) as again:
                answer = await other.http.post(f"{path}/reconnect", data=await again.offer())
                await again.accept(await answer.text())
                assert await again.wait_connected()
                refused = await other.http.post(f"{path}/hangup", headers=bearer("wrong"))
                assert await code_of(refused) == (401, "invalid_api_key")
                assert (await other.http.post(f"{path}/hangup")).status == 200
            assert (await event(side, "call.ended"))["reason"] == "hung_up"
            await asyncio.wait_for(side.reading, WAIT_S)
            assert side.socket.close_code == 1000
    assert not home.calls and not other.calls


async def test_pipecat_and_whip_come_back_through_another_replica(home, other):
    async with Peer(["127.0.0.1"], lambda: None, len) as peer:
        offer = {"sdp": await peer.offer(), "type": "offer"}
        named = {"pc_id": (await (await home.http.post("/api/offer", json=offer)).json())["pc_id"]}
        assert (await other.http.patch("/api/offer", json=named | {"candidates": []})).ok
        again = offer | named | {"restart_pc": True}
        answer = await (await other.http.post("/sessions/s/api/offer", json=again)).json()
        assert answer["pc_id"] == named["pc_id"] and not other.calls
    assert await code_of(await other.http.post("/api/offer", data="[")) == (400, "invalid_json")
    async with by_whip(f"{home.url}/whip", lambda: None, **LOCAL) as placed:
        where = placed.headers["Location"]
        assert (await other.http.head(where)).status == 204
        assert (await other.http.delete(where)).status == 200
        assert await code_of(await other.http.delete(where)) == (404, "unknown_call")
        assert (await other.http.head(where)).status == 404


async def test_a_secret_outlives_its_replica_unless_it_is_too_long_for_a_header(home, other):
    short, long = await mint(home, "Be brief. " * 3000), await mint(home, LONG)
    for secret, instructions in [(short, "Be brief. " * 3000), (long, LONG)]:
        assert re.fullmatch(r"ek_[\w-]{1,4000}", secret)
        protocols = ["realtime", f"openai-insecure-api-key.{secret}"]
        async with (
            aiohttp.ClientSession(other.url) as http,
            http.ws_connect("/v1/realtime", protocols=protocols) as socket,
        ):
            assert socket.protocol == "realtime"
            assert (await socket.receive_json())["session"]["instructions"] == instructions
    await home.http.close()
    assert (await other.http.get("/v1/audio/voices", headers=bearer(short))).ok
    lost = await other.http.get("/v1/audio/voices", headers=bearer(long))
    assert await code_of(lost) == (401, "invalid_client_secret")


@pytest.mark.parametrize("note", ["Short.", LONG], ids=["in the secret", "on its replica"])
async def test_a_secrets_metadata_reaches_the_agent_through_any_replica(start, note):
    async def setup(call):
        seen.append((call.metadata, call.client_data))
        return Agent()

    seen, home, other = [], await start(agent=setup), await start(agent=setup)
    minted = await home.http.post("/v1/realtime/client_secrets", json={"metadata": {"note": note}})
    async with on_socket(other.url, "?topic=tea", (await minted.json())["value"]):
        assert seen == [({"note": note}, {"topic": "tea"})]


async def test_a_secret_is_taken_only_whole_in_time_and_with_its_key(start, home, monkeypatch):
    async def status(replica, token):
        return (await replica.http.get("/v1/audio/voices", headers=bearer(token))).status

    secret = await mint(home, "Be brief.")
    assert await status(await start(f"new,{KEY}"), secret) == 200
    assert await status(await start("new"), secret) == 401
    for broken in (secret[:-4], secret[:10], "ek_vx_", "ek_vx_é", f"ek_vx_AAAA{secret[10:]}"):
        assert await status(home, broken) == 401
    monkeypatch.setattr(client_secrets, "time", SimpleNamespace(time=lambda: time.time() + 601))
    assert await status(home, secret) == 401


async def test_only_a_sealed_address_is_contacted_and_whatever_it_does_is_an_error(
    other, monkeypatch
):
    async def stranger(request):
        asked.append(request.path)
        return await answers.pop(0)()

    async def redirect():
        raise web.HTTPFound("/elsewhere")

    async def page():
        return web.Response(text="<html>")

    async def hang_up(call_id, **headers):
        path = f"/v1/realtime/calls/{call_id}/hangup"
        return await code_of(await other.http.post(path, headers=headers))

    asked, answers = [], [redirect, page, asyncio.Event().wait]
    (app := web.Application()).router.add_route("*", "/{path:.*}", stranger)
    async with TestServer(app) as server:
        there = CallLocation(str(server.make_url("")))
        sealed, forged = (CallRouter(Sealer([key]), there).new_call_id() for key in (KEY, "guess"))
        for call_id in (forged, sealed[:-2], "rtc_", "rtc_xyz"):
            assert await hang_up(call_id) == (404, "unknown_call")
        assert await hang_up(sealed, **{relay.RELAYED: "1"}) == (404, "unknown_call")
        assert not asked
        assert [await hang_up(sealed) for _ in range(2)] == [(404, "unknown_call")] * 2
        monkeypatch.setattr(replicas, "CALL_REQUEST_TIMEOUT_S", 0.3)
        assert await hang_up(sealed) == (504, "no_answer")
        assert "/elsewhere" not in asked
    assert await hang_up(sealed) == (404, "unknown_call")


async def test_relaying_is_bounded_and_a_drain_waits_for_it(home, other, monkeypatch):
    monkeypatch.setattr(relay, "MAX_RELAYED", 1)
    async with Caller(home.url, key=KEY) as caller:
        async with on_socket(other.url, f"?call_id={caller.call_id}", KEY) as side:
            refused = await other.http.get(f"/v1/realtime/calls/{caller.call_id}/ice_servers")
            assert await code_of(refused) == (503, "too_many_requests")
            draining = asyncio.create_task(other.service.drain())
            assert (await side.update(instructions="Go on."))["instructions"] == "Go on."
            assert not draining.done()
        await asyncio.wait_for(draining, WAIT_S / 2)


async def test_relayed_speech_ends_on_one_side_as_it_does_on_the_other(home, other):
    async def have_ended():
        await until(lambda: len(home.service.app[REGISTRY].streams) == 0)
        return True

    kept = bearer(await mint(home, LONG))
    speak = partial(other.http.post, "/v1/audio/speech", headers=kept)
    endless = {"input": "low " * 1000, "response_format": "pcm"}
    left = await speak(json=endless)
    assert await left.content.readany() and len(home.service.app[REGISTRY].streams) == 1
    left.close()
    assert await have_ended()
    cut = await speak(json=endless)
    home.service.app[REGISTRY].streams.close()
    with pytest.raises(aiohttp.ClientPayloadError):
        await cut.read()
    stream = partial(other.http.ws_connect, "/v1/audio/speech/stream", headers=kept)
    async with stream(autoping=False) as socket:
        await socket.ping(b"there?")
        assert (await socket.receive()).data == b"there?"
    assert await have_ended()
    async with stream() as socket:
        await socket.send_str("x" * 300_000)
        assert (await socket.receive()).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG


async def test_a_key_among_unknown_subprotocols_is_not_logged(home, caplog):
    async with home.http.ws_connect("/v1/realtime", protocols=[f"openai-insecure-api-key.{KEY}"]):
        assert KEY not in caplog.text


def test_what_can_not_work_is_refused_at_once(monkeypatch):
    with pytest.raises(ValueError, match="--workers"):
        serve(workers=2)
    with pytest.raises(ValueError, match="--workers"):
        mount(web.Application(), workers=2)
    with pytest.raises(ValueError, match="drain_seconds"):
        mount(web.Application(), drain_seconds=5)
    for internal in ("slot", "transcribes"):
        with pytest.raises(TypeError, match=internal):
            mount(web.Application(), **{internal: None})
    monkeypatch.delenv("VOXLINE_API_KEY", raising=False)
    with pytest.raises(ValueError, match="needs VOXLINE_API_KEY"):
        serve(replica_url="http://127.0.0.1:1")
    monkeypatch.setenv("VOXLINE_API_KEY", KEY)
    for url in ("127.0.0.1:1", "http://:1", "http://127.0.0.1:1/voice", "http://a:b@127.0.0.1"):
        with pytest.raises(ValueError, match="--replica-url is like"):
            serve(replica_url=url)
