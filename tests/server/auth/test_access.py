import re
import time
from types import SimpleNamespace

import pytest

from support.calls import event
from support.socket_caller import on_socket
from voxline.probe.caller import Caller, CallError
from voxline.server.auth import client_secrets

PUBLIC = {"/", "/static/{name}", "/healthz", "/readyz"}
LATER = SimpleNamespace(time=lambda: time.time() + 601)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
async def app(start_app):
    return await start_app(keys=["old", "new"], origins=["https://ours.example"])


async def mint(app, **wish):
    response = await app.http.post("/v1/realtime/client_secrets", json=wish, headers=bearer("new"))
    return (await response.json())["value"]


async def test_every_route_but_the_public_ones_wants_a_key(app):
    body = {"sdp": "", "type": "offer", "pc_id": "x", "candidates": []}
    for route in app.http.app.router.routes():
        path = route.resource.canonical
        is_empty = route.method in ("GET", "HEAD") and path in ("/whip", "/whep")
        if path not in PUBLIC and not is_empty:
            for headers in ({}, bearer("wrong"), bearer("ek_vx_made_up")):
                url = re.sub(r"\{\w+\}", "x", path)
                response = await app.http.request(route.method, url, json=body, headers=headers)
                assert response.status == 401, route
                assert response.headers["WWW-Authenticate"] == "Bearer"


async def test_a_secret_places_calls_with_its_session_until_it_expires(app, monkeypatch):
    secret = await mint(
        app, session={"instructions": "Be brief.", "audio": {"input": {"turn_detection": None}}}
    )
    async with Caller(app.url, key=secret) as caller:
        session = (await event(caller, "session.created"))["session"]
        assert session["instructions"] == "Be brief."
        assert session["audio"]["input"]["turn_detection"] is None
        monkeypatch.setattr(client_secrets, "time", LATER)
        with pytest.raises(CallError, match="expired"):
            await Caller(app.url, key=secret).__aenter__()
        [call_id] = app.registry.calls
        assert (
            await app.http.post(f"/v1/realtime/calls/{call_id}/hangup", headers=bearer(secret))
        ).ok


async def test_a_secret_reaches_no_other_call_and_mints_nothing(app):
    mine, theirs = await mint(app), await mint(app)
    async with on_socket(app.url, key=theirs):
        [call_id] = app.registry.calls
        for method, url in [
            ("POST", f"/v1/realtime/calls/{call_id}/hangup"),
            ("GET", f"/v1/realtime?call_id={call_id}"),
            ("POST", f"/whep?call_id={call_id}"),
            ("DELETE", f"/whip/{call_id}"),
            ("POST", "/v1/realtime/client_secrets"),
            ("POST", "/v1/bridges"),
        ]:
            assert (await app.http.request(method, url, headers=bearer(mine))).status == 401, url
        assert (
            await app.http.post(f"/v1/realtime/calls/{call_id}/hangup", headers=bearer("old"))
        ).ok


async def test_secrets_are_checked_and_bounded(start_app, monkeypatch):
    monkeypatch.setattr(client_secrets, "MAX_KEPT_BYTES", 90_000)
    app = await start_app(keys=["new"])

    async def status(**wish):
        url = "/v1/realtime/client_secrets"
        return (await app.http.post(url, json=wish, headers=bearer("new"))).status

    assert await status(expires_after={"seconds": 1}) == 400
    assert await status(session={"audio": {"output": {"voice": "nobody"}}}) == 400
    long = {"instructions": "x" * 30_000}
    assert [await status(session=long) for _ in range(3)] == [200, 200, 503]
    monkeypatch.setattr(client_secrets, "time", LATER)
    assert await status(session=long) == 200


async def test_another_sites_page_is_refused_before_anything_is_done(app):
    for origin, status in [
        ("https://ours.example", 200),
        ("https://other.example", 403),
        ("null", 403),
    ]:
        headers = {"Origin": origin, **bearer("new")}
        assert (
            await app.http.post("/v1/realtime/client_secrets", headers=headers)
        ).status == status
