"""What Realtime's routes tell a client beyond its events: its call's id, and what was ignored."""

import pytest
from aiohttp import ClientSession, TraceConfig
from openai import AsyncOpenAI

from support.calls import event
from support.socket_caller import on_socket


async def test_a_websocket_call_reveals_its_id_for_a_sideband(app):
    upgrades = []

    async def note(session, context, ended):
        upgrades.append(ended.response.headers)

    (tracing := TraceConfig()).on_request_end.append(note)
    async with (
        ClientSession(trace_configs=[tracing]) as http,
        http.ws_connect(f"{app.url}/v1/realtime") as socket,
    ):
        call_id = (await socket.receive_json())["session"]["call_id"]
        assert upgrades[0]["Location"] == f"/v1/realtime/calls/{call_id}"
        async with on_socket(app.url, f"?call_id={call_id}") as sideband:
            await socket.send_json({"type": "speech.say", "text": "Hello."})
            await event(sideband, "response.created")


async def test_the_sdks_beta_client_is_told_at_once(app):
    async with (
        AsyncOpenAI(websocket_base_url=f"ws{app.url[4:]}/v1", api_key="any") as client,
        client.beta.realtime.connect(model="any") as call,
    ):
        assert (await call.recv()).type == "session.created"
        assert "only the GA version" in (await call.recv()).error.message


@pytest.mark.parametrize("beta", [[], ["openai-beta.realtime-v1"]])
async def test_a_browsers_beta_client_is_told_at_once_and_the_call_goes_on(app, beta):
    async with app.http.ws_connect("/v1/realtime", protocols=["realtime", *beta]) as socket:
        await socket.send_json({"type": "speech.say", "text": "Hello."})
        expected = ["session.created", *["error"] * len(beta), "response.created"]
        assert [(await socket.receive_json())["type"] for _ in expected] == expected


@pytest.mark.parametrize("session", [{"turn_detection": None}, {"voice": "alloy"}])
async def test_a_field_of_the_beta_is_named_as_one(caller, session):
    caller.send({"type": "session.update", "session": session})
    assert "only the GA version" in (await event(caller, "error"))["error"]["message"]


@pytest.mark.parametrize("path", ["/v1/realtime?model=any", "/v1/realtime/sessions"])
async def test_a_route_of_the_beta_names_its_successors(app, path):
    answer = await app.http.post(path)
    assert answer.status == 404 and "/v1/realtime/client_secrets" in await answer.text()


async def test_a_ping_is_answered_and_keeps_no_call_open(app, caller):
    [call] = app.registry.calls.values()
    active_at = call.activity.last_at
    caller.send({"type": "ping"})
    await event(caller, "pong")
    assert call.activity.last_at == active_at


async def test_a_misspelt_field_is_named_at_any_depth(app):
    tools = [{"name": name, "paramaters": {}, "strict": True} for name in "ab"]
    audio = {"input": {"transcription": {"model": "whisper-1", "promt": "Voxline"}}}
    asked = {"session": {"tools": tools, "audio": audio}}
    body = await (await app.http.post("/v1/realtime/client_secrets", json=asked)).json()
    misspelt = ["session.tools.paramaters", "session.audio.input.transcription.promt"]
    assert [name for name in body["ignored_fields"] if name != "session.tools"] == misspelt


async def test_a_secrets_ignored_fields_are_named_in_the_answer_and_the_log(app, caplog):
    url, session = "/v1/realtime/client_secrets", {"model": "any", "instructions": "Be brief."}
    plain = await app.http.post(url, json={"session": session, "expires_after": {"seconds": 60.0}})
    assert plain.ok and "ignored_fields" not in await plain.json() and not caplog.messages

    misplaced = {"voice\n": "other", "expires_after": {"second": 60}, "session": {"prompt": {}}}
    body = await (await app.http.post(url, json=misplaced)).json()
    assert body["value"]
    assert body["ignored_fields"] == ["voice\n", "expires_after.second", "session.prompt"]
    assert caplog.messages[-1].endswith(repr(body["ignored_fields"]))
