"""An agent for each call: what its setup function is told, and how its call ends."""

import asyncio
import json

import pytest

from support.calls import event
from support.socket_caller import on_socket
from support.waiting import WAIT_S
from voxline.agent import Agent, CallRefusedError, setup
from voxline.media.webrtc.peer import Peer
from voxline.probe.caller import Caller
from voxline.server.calls.limits import Limits
from voxline.server.http.call_data import MAX_METADATA_BYTES


class Watching:
    """A setup function that keeps its calls."""

    def __init__(self, **options):
        self.calls, self.ended, self.options = [], asyncio.Queue(), options

    async def __call__(self, call):
        self.calls.append(call)
        return Agent(on_end=self.ended.put, **self.options)

    async def next_end(self):
        return await asyncio.wait_for(self.ended.get(), WAIT_S)


async def secret(app, **body):
    return await app.http.post(
        "/v1/realtime/client_secrets", json=body, headers={"Authorization": "Bearer sk"}
    )


async def offer_to(app, path, **fields):
    async with Peer(["127.0.0.1"], lambda: None, lambda _: None) as peer:
        return await app.http.post(
            path, json={"sdp": await peer.offer(), "type": "offer", **fields}
        )


async def test_each_call_has_its_own_voice_and_a_client_cannot_set_metadata(start_app):
    async def agent(call):
        call.say(f"From {call.metadata.get('user')}.")
        return Agent(voice=call.client_data["voice"], greeting="Hi.")

    app = await start_app(agent, keys=["sk"])
    anyones = (await (await secret(app)).json())["value"]
    adas = (await (await secret(app, metadata={"user": "Ada"})).json())["value"]
    for query, key, voice, user in [
        ("other", adas, "other", "Ada"),
        ("tones&user=Eve", anyones, "tones", None),
    ]:
        async with on_socket(app.url, f"?voice={query}", key) as client:
            done = await event(client, "response.done", 2)
        assert done["response"]["audio"]["output"]["voice"] == voice
        assert done["response"]["output"][0]["content"][0]["transcript"] == f"From {user}."


async def test_pipecats_data_comes_from_the_start_and_the_offer(start_app):
    app = await start_app(agent := Watching())
    started = await (await app.http.post("/start", json={"body": {"名": "é"}})).json()
    path = f"/sessions/{started['sessionId']}/api/offer?a=1"
    answer = await (await offer_to(app, path, requestData={"b": [2]})).json()
    assert agent.calls[0].client_data == {"a": "1", "body": {"名": "é"}, "b": [2]}
    assert agent.calls[0].id == answer["pc_id"]
    assert (await offer_to(app, "/sessions/x.!!/api/offer", request_data=5)).status == 200
    assert (await app.http.post("/start", json={"a": "a" * 5000})).status == 413


@pytest.mark.parametrize("metadata", [{"a": "a" * MAX_METADATA_BYTES}, ["SECRET"], "SECRET"])
async def test_bad_metadata_is_refused_and_not_quoted(app, metadata):
    response = await secret(app, metadata=metadata)
    message = (await response.json())["error"]["message"]
    assert response.status == 400 and message.startswith("metadata") and "SECRET" not in message


async def refuses(call):
    raise CallRefusedError("Sign in.")


async def raises(call):
    return {}[call.metadata["user"]]


async def hangs(call):
    await asyncio.Event().wait()


async def forgets_to_yield(call):
    return "Hello."


async def names_no_voice(call):
    return Agent(voice="nobody")


@pytest.mark.logs_error("The setup function")
@pytest.mark.parametrize(
    ("agent", "code", "logged"),
    [
        (refuses, "refused_by_agent", ""),
        (raises, "setup_failed", "KeyError: '***'"),
        (hangs, "setup_failed", "took longer"),
        (forgets_to_yield, "setup_failed", "has to `yield`"),
        (names_no_voice, "setup_failed", "Loaded: tones, other"),
    ],
)
async def test_a_setup_that_fails_costs_that_call(
    start_app, monkeypatch, caplog, agent, code, logged
):
    monkeypatch.setattr(setup, "SETUP_TIMEOUT_S", 0.05 if agent is hangs else WAIT_S)
    app = await start_app(agent, limits=Limits(max_calls=1), keys=["sk"])
    key = (await (await secret(app, metadata={"user": "ada@example.com"})).json())["value"]
    for _ in range(2):
        response = await app.http.get("/v1/realtime", headers={"Authorization": f"Bearer {key}"})
        text = await response.text()
        assert json.loads(text)["error"]["code"] == code and not app.registry.calls
    assert logged in caplog.text and "ada@" not in caplog.text + text


async def test_a_call_holds_its_slot_while_it_is_set_up(start_app):
    async def slow(call):
        begun.set()
        await ready.wait()
        return Agent()

    begun, ready = asyncio.Event(), asyncio.Event()
    app = await start_app(slow, limits=Limits(max_calls=1))
    first = asyncio.create_task(offer_to(app, "/offer"))
    await begun.wait()
    assert (await offer_to(app, "/offer")).status == 503
    ready.set()
    assert (await first).status == 200


@pytest.mark.parametrize(
    "reason",
    [
        "caller_hung_up",
        "agent_hung_up",
        "hung_up_by_request",
        "connection_lost",
        "shutdown",
        "too_long",
    ],
)
async def test_on_end_gets_the_reason_and_the_reply_that_was_cut(start_app, models, reason):
    models.llm.script = ["word " * (3 if reason == "agent_hung_up" else 100)]
    limits = Limits(drain_seconds=0, max_call_minutes=0.03 if reason == "too_long" else 9)
    app = await start_app(agent := Watching(), limits=limits, keys=["sk"])
    async with on_socket(app.url, key="sk") as client:
        await client.add("user", "Talk.")
        await client.ask("response.create", "speech.word")
        call = agent.calls[0]
        match reason:
            case "caller_hung_up":
                await client.socket.close()
            case "agent_hung_up":
                call.hang_up()
            case "hung_up_by_request":
                path = f"/v1/realtime/calls/{call.id}/hangup"
                await app.http.post(path, headers={"Authorization": "Bearer sk"})
            case "connection_lost":
                client.socket._conn.transport.abort()
            case "shutdown":
                await app.registry.drain()
                await app.registry.close()
                assert not agent.ended.empty()
        assert await agent.next_end() is call
    asked, answer = call.transcript
    assert (call.end_reason, asked["text"], asked["typed"]) == (reason, "Talk.", True)
    assert answer["text"].startswith("word") and call.history[-1]["content"] == answer["text"]


async def test_a_call_that_never_connects_still_gets_its_end(start_app):
    app = await start_app(agent := Watching())
    assert (await app.http.post("/offer", json={"sdp": "v=0", "type": "offer"})).status == 400
    assert (await agent.next_end()).end_reason == "failed"


async def test_messages_pass_both_ways(start_app):
    async def echo(call, event):
        if event["type"] == "message":
            call.send([event["data"]])

    app = await start_app(Watching(on_event=echo))
    async with Caller(app.url) as client:
        client.send({"type": "app.message", "data": {"a": "é"}})
        assert (await event(client, "app.message"))["data"] == [{"a": "é"}]


async def test_a_clients_idle_timeout_makes_the_agent_speak_but_keeps_no_call_open(
    start_app, models
):
    app = await start_app(agent := Watching(), limits=Limits(idle_minutes=0.06))
    async with on_socket(app.url) as client:
        detection = {"type": "server_vad", "idle_timeout_ms": 1000}
        session = await client.update(audio={"input": {"turn_detection": detection}})
        assert session["audio"]["input"]["turn_detection"]["idle_timeout_ms"] == 1000
        silence = await event(client, "input_audio_buffer.timeout_triggered")
        assert (await event(client, "response.done"))["response"]["status"] == "completed"
        assert (await agent.next_end()).end_reason == "idle"
    assert silence["audio_end_ms"] - silence["audio_start_ms"] == pytest.approx(1000, abs=40)
    assert "silent" in str(models.llm.prompts[0])


async def test_an_agents_messages_keep_no_call_open(start_app):
    async def tick(call):
        while True:
            call.send("tick")
            await asyncio.sleep(0.05)

    app = await start_app(Agent(on_call=tick), limits=Limits(idle_minutes=0.01))
    async with on_socket(app.url) as client:
        assert (await event(client, "call.ended"))["reason"] == "idle"
