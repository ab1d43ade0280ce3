import re

import aiohttp
import pytest
from aiohttp import FormData
from aiortc import RTCConfiguration, RTCPeerConnection

from voxline.media.webrtc.peer import Peer
from voxline.server.calls import registry

SDP = {"Content-Type": "application/sdp"}


@pytest.fixture
async def offer():
    peer = Peer(["127.0.0.1"], lambda: None, lambda packet: None)
    peer.connection.createDataChannel("oai-events")
    yield await peer.offer()
    await peer.close()


async def error_of(response):
    error = (await response.json())["error"]
    assert set(error) == {"message", "type", "code"}
    return response.status, error["code"]


async def test_offer_route(app, offer):
    response = await app.http.post("/offer", json={"sdp": offer, "type": "offer"})
    body = await response.json()
    assert response.status == 200 and body["type"] == "answer"
    assert re.findall(r"a=rtpmap:\d+ (\w+)", body["sdp"]) == ["opus"]
    assert "useinbandfec=1" in body["sdp"]


async def test_realtime_route_and_hang_up(app, offer):
    response = await app.http.post("/v1/realtime/calls", data=offer, headers=SDP)
    assert (response.status, response.content_type) == (201, "application/sdp")
    assert (await (await app.http.get("/readyz")).json())["calls"] == 1
    hang_up = response.headers["Location"] + "/hangup"
    assert (await app.http.post(hang_up)).status == 200
    assert await error_of(await app.http.post(hang_up)) == (404, "unknown_call")


@pytest.mark.parametrize(
    ("pattern", "replacement", "code"),
    [
        (r"(?s).*", "", "invalid_offer"),
        (r"(?s).+", "hello", "invalid_offer"),
        (r"m=audio \d+", "m=audio x", "invalid_offer"),
        (r"a=ice-pwd.*\n", "", "invalid_offer"),
        (r"a=fingerprint.*\n", "", "invalid_offer"),
        (r"a=group.*\n", "", "invalid_offer"),
        (r"a=rtcp-mux.*\n", "", "invalid_offer"),
        (r"(?s)(m=audio.*)", r"\1" * 9, "invalid_offer"),
        (r"(?s)m=audio.*?(?=m=app)", "", "no_audio"),
        (r"m=audio \d+", "m=audio 0", "no_audio"),
        ("a=sendrecv", "a=sendonly", "no_audio"),
        ("opus/48000/2", "G722/8000", "no_opus"),
        ("opus/48000/2", "opus/48000/1", "no_opus"),
    ],
)
async def test_a_bad_offer_is_refused_and_holds_no_slot(app, offer, pattern, replacement, code):
    bad = re.sub(pattern, replacement, offer)
    response = await app.http.post("/offer", json={"sdp": bad, "type": "offer"})
    assert await error_of(response) == (400, code)
    assert not app.registry.calls


@pytest.mark.parametrize(
    ("session", "status"),
    [("{}", 201), ("{", 400), ("[]", 400), ('{"audio": {"output": {"voice": "x"}}}', 400)],
)
async def test_a_form_carries_the_offer_and_the_session(app, offer, session, status):
    form = FormData({"session": session})
    form.add_field("sdp", offer.encode(), filename="offer.sdp")
    assert (await app.http.post("/v1/realtime/calls", data=form)).status == status
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    response = await app.http.post("/v1/realtime/calls", data=b"junk", headers=broken)
    assert await error_of(response) == (400, "invalid_body")


async def test_no_missing_or_mangled_line_of_an_offer_is_a_server_error(app, offer):
    lines = offer.splitlines()
    for index, line in enumerate(lines):
        for changed in ([], [line[: len(line) // 2]], [line.split(":")[0]]):
            bad = "\r\n".join([*lines[:index], *changed, *lines[index + 1 :]])
            response = await app.http.post("/v1/realtime/calls", data=bad, headers=SDP)
            assert response.status in (201, 400), changed
            if response.ok:
                await app.http.post(response.headers["Location"] + "/hangup")
    assert not app.registry.calls


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"", (400, "invalid_json")),
        (b"[" * 100_000, (400, "invalid_json")),
        (b"\xff\xfe", (400, "invalid_body")),
        (b"[]", (400, "invalid_offer")),
        (b'{"sdp": 1, "type": "offer"}', (400, "invalid_offer")),
        (b'{"sdp": "v=0", "type": "answer"}', (400, "invalid_offer")),
        (b" " * 200_000, (413, "body_too_large")),
    ],
    ids=range(7),
)
async def test_a_bad_body_is_refused(app, body, expected):
    assert await error_of(await app.http.post("/offer", data=body)) == expected


async def test_other_errors_have_the_same_shape(app):
    assert await error_of(await app.http.get("/nowhere")) == (404, "not_found")
    assert await error_of(await app.http.get("/static/..%2Fpyproject.toml")) == (404, "not_found")
    assert await error_of(await app.http.get("/offer")) == (405, "method_not_allowed")
    response = await app.http.post("/v1/realtime/calls", json={})
    assert await error_of(response) == (415, "unsupported_media_type")


async def test_video_is_declined_and_the_call_goes_on(app):
    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    for kind in ("video", "audio"):
        peer.addTransceiver(kind, "sendrecv")
    response = await app.http.post("/v1/realtime/calls", data=(await peer.createOffer()).sdp)
    await peer.close()
    assert re.findall(r"a=(inactive|sendrecv)", await response.text()) == ["inactive", "sendrecv"]


async def test_alive_is_not_ready(app, offer):
    await app.registry.close()
    assert (await app.http.get("/healthz")).status == 200
    assert await error_of(await app.http.get("/readyz")) == (503, "not_ready")
    response = await app.http.post("/v1/realtime/calls", data=offer)
    assert await error_of(response) == (503, "not_ready") and response.headers["Retry-After"]


async def test_connecting_calls_are_bounded(app, offer, monkeypatch):
    monkeypatch.setattr(registry, "MAX_CONNECTING", 1)
    assert (await app.http.post("/v1/realtime/calls", data=offer)).status == 201
    response = await app.http.post("/v1/realtime/calls", data=offer)
    assert await error_of(response) == (503, "too_many_calls")
    # A request that can never succeed is not told to try again.
    form = aiohttp.FormData({"sdp": offer, "session": "{"}, default_to_multipart=True)
    response = await app.http.post("/v1/realtime/calls", data=form)
    assert await error_of(response) == (400, "invalid_json")


async def test_voices_are_listed(app):
    listed = await (await app.http.get("/v1/audio/voices")).json()
    assert [voice["id"] for voice in listed["data"]] == ["tones", "other"]


async def test_only_named_origins_are_allowed(start_app):
    app = await start_app(origins=["https://good.example"])
    for origin, allowed in [("https://good.example",) * 2, ("https://bad.example", None)]:
        response = await app.http.options("/offer", headers={"Origin": origin})
        assert response.headers.get("Access-Control-Allow-Origin") == allowed
