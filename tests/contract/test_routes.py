"""Each documented route is requested, and must answer with its status, headers and fields."""

import json
import string

import aiohttp
import pytest

from .clients import SDP, TRICKLE, call_id_of, check_refusal
from .documented import DOCUMENTED, check_fields

CANDIDATE = "candidate:1 1 udp 2130706431 127.0.0.1 {port} typ host"


async def value_for(name, client, port):
    """Make the thing that a placeholder in a path stands for."""
    match name:
        case "id":
            return await client.place()
        case "session":
            return (await client.json("POST", "/start", json={}))["sessionId"]
        case "bridge":
            return (await client.json("POST", "/v1/bridges", json=rtp_bridge(port)))["id"]
        case "whip":
            return (await client.post_offer("/whip")).headers["Location"]
        case "whep":
            listening = await client.post_offer(f"/whep?call_id={await client.place()}")
            return listening.headers["Location"]


def rtp_bridge(port):
    return {
        "sfu": "rtp",
        "port": port,
        "payload_type": 100,
        "ssrc": 7,
        "session": {},
        "leave_empty_seconds": None,
    }


async def body_for(method, path, client, port):
    candidate, path = CANDIDATE.format(port=port), path.partition("?")[0]
    match method, path.rpartition("/")[2]:
        case "POST", "offer":
            return {"json": {"sdp": await client.offer(), "type": "offer"}}
        case "POST", "calls" | "reconnect" | "whip" | "whep":
            return {"data": await client.offer(), "headers": SDP}
        case "POST", "speech":
            return {"json": {"input": "Good morning."}}
        case "POST", "bridges":
            return {"json": rtp_bridge(port)}
        case "PATCH", "offer":
            offer = {"sdp": await client.offer(), "type": "offer"}
            pc_id = (await client.json("POST", path, json=offer))["pc_id"]
            return {"json": {"pc_id": pc_id, "candidates": [{"candidate": candidate}]}}
        case "PATCH", _:
            return {"data": f"a={candidate}\r\n", "headers": TRICKLE | {"If-Match": "*"}}
    return {}


@pytest.mark.parametrize("route", DOCUMENTED["routes"])
async def test_route(route, chat, rtp_room):
    promise, port = DOCUMENTED["routes"][route], rtp_room.getsockname()[1]
    method, template = route.split()
    names = [name for _, name, _, _ in string.Formatter().parse(template) if name]
    path = template.format(**{name: await value_for(name, chat, port) for name in names})
    if method == "WS":
        await (socket := await chat.socket(path)).transmit("{")
        assert "invalid_json" in json.dumps(await socket.expect("error"))
        return
    response = await chat.request(method, path, **await body_for(method, path, chat, port))
    assert response.ok and response.status == promise.get("status", response.status), response.body
    assert response.content_type == promise.get("type", response.content_type)
    assert all(header in response.headers for header in promise.get("headers", ()))
    if "json" in promise:
        check_fields(await response.json(), promise["json"])


async def test_a_call_takes_a_form_with_its_session(chat):
    form = aiohttp.FormData(default_to_multipart=True)
    form.add_field("sdp", await chat.offer())
    form.add_field("session", json.dumps({"instructions": "Be brief."}))
    response = await chat.request("POST", "/v1/realtime/calls", data=form)
    call_id = await call_id_of(response)
    assert response.headers["Location"] == f"/v1/realtime/calls/{call_id}"
    assert (await chat.call(f"?call_id={call_id}")).session["instructions"] == "Be brief."


async def test_a_client_secret_places_calls_with_its_session_and_mints_no_others(chat):
    asked = {"expires_after": {"seconds": 600}, "session": {"instructions": "Be brief."}}
    secret = await chat.json("POST", "/v1/realtime/client_secrets", json=asked)
    bearer = {"Authorization": f"Bearer {secret['value']}"}
    assert (await chat.call(headers=bearer)).session["instructions"] == "Be brief."
    refusal = await chat.request("POST", "/v1/realtime/client_secrets", headers=bearer)
    await check_refusal(refusal, "invalid_api_key")


@pytest.mark.parametrize("path", ["/", "/static/voxline.js", "/healthz", "/readyz", "/whip"])
async def test_an_open_route_needs_no_key(path, chat):
    del chat.http.headers["Authorization"]
    assert (await chat.request("GET", path)).ok


async def test_a_client_secret_names_the_fields_that_it_ignores(chat):
    secret = await chat.json("POST", "/v1/realtime/client_secrets", json={"sesion": {}})
    assert secret["ignored_fields"] == ["sesion"]


@pytest.mark.parametrize("prefix", ["openai-insecure-api-key.", "voxline-key."])
async def test_an_upgrade_takes_its_key_as_a_subprotocol_and_gives_the_calls_path(prefix, chat):
    del chat.http.headers["Authorization"]
    url, protocols = f"{chat.server.url}/v1/realtime", ["realtime", prefix + chat.server.key]
    async with chat.http.ws_connect(url, protocols=protocols) as socket:
        call_id = (await socket.receive_json())["session"]["call_id"]
        # aiohttp has no public way to read the headers of an upgrade.
        assert socket._response.headers["Location"] == f"/v1/realtime/calls/{call_id}"
