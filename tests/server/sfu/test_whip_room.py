"""Against a real MediaMTX, on fake models."""

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from participants import in_mediamtx
from sfus import MEDIAMTX

from support.rooms import gets_an_answer, reaches
from support.waiting import until
from voxline.server.sfu import bridge as bridge_module

SPECS = [f"whip:{MEDIAMTX}/{{room}}/agent/whip", f"whep:{MEDIAMTX}/{{room}}/caller/whep"]


async def test_it_waits_for_callers_outlasts_a_restart_and_signs_off(
    start_sfu, bridging, monkeypatch
):
    monkeypatch.setenv("VOXLINE_SFU_OURS_TOKEN", token := "user:hush")
    sfu, app = start_sfu("mediamtx", password="hush"), await bridging(*SPECS)
    bridge = await app.send(room="room")
    for _ in range(2):
        async with in_mediamtx(f"{MEDIAMTX}/room", token) as person:
            assert await gets_an_answer(person)
    sfu.kill()
    assert await reaches(app, bridge, "rejoining")
    sfu.start()
    assert await reaches(app, bridge, "joined")
    async with in_mediamtx(f"{MEDIAMTX}/room", token) as person:
        assert await gets_an_answer(person)
        before = sfu.log
        await app.http.delete(f"/v1/bridges/{bridge['id']}")
        assert await person.until(
            lambda: sfu.log[len(before) :].count("closed: terminated") >= 2, 10
        )


async def test_errors_name_the_room_and_the_cause(start_sfu, bridging, monkeypatch):
    app = await bridging(*SPECS)
    assert (await app.send(room="room"))["code"] == "sfu_unreachable"
    start_sfu("mediamtx", password="hush")
    monkeypatch.setenv("VOXLINE_SFU_OURS_TOKEN", "user:wrong")
    assert (await app.send(room="room"))["code"] == "sfu_unauthorized"
    monkeypatch.setenv("VOXLINE_SFU_OURS_TOKEN", "user:hush")
    message = (await app.send(room="other"))["message"]
    assert f"room other at {MEDIAMTX}" in message and "not configured" in message
    assert not app.registry.calls


async def test_a_redirect_keeps_the_token_and_an_error_keeps_the_paths_secret(
    start_sfu, bridging, monkeypatch
):
    async def balance(request):
        if request.path.startswith("/room"):
            raise web.HTTPTemporaryRedirect(MEDIAMTX + request.path)
        return web.Response(status=404, text=f"Cannot POST {request.path}")

    monkeypatch.setenv("VOXLINE_SFU_OURS_TOKEN", "user:hush")
    start_sfu("mediamtx", password="hush")
    async with RawTestServer(balance) as balancer:
        url = balancer.make_url("/")
        app = await bridging(*(f"{k}:{url}{{room}}/STREAMKEY123/{k}/{k}" for k in ("whip", "whep")))
        assert (await app.send(room="room"))["state"] == "joined"
        assert "Cannot POST /other/***/whip" in (await app.send(room="other"))["message"]
        await app.registry.close()


async def test_a_bridge_that_is_thrown_out_each_time_gives_up(start_sfu, bridging, monkeypatch):
    monkeypatch.setattr(bridge_module, "REJOIN_FOR_S", 1.0)
    start_sfu("mediamtx")
    apps = [await bridging(*SPECS) for _ in range(2)]
    for app in apps:
        await app.send(room="room")
    await until(lambda: not all(app.registry.calls for app in apps))
