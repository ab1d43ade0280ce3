"""Limits, draining and metrics, on fake models."""

import asyncio
import re
import threading
import time

import aiohttp
import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from support.calls import ask, event, say
from support.fakes import sound
from support.socket_caller import on_socket
from support.waiting import WAIT_S, until
from voxline.media.webrtc import peer as peer_module
from voxline.media.webrtc.peer import Peer
from voxline.probe.caller import Caller, CallError
from voxline.server.calls import limits
from voxline.server.calls.allowance import Allowance
from voxline.server.calls.limits import Limits
from voxline.server.http import runner as http_runner
from voxline.server.transports.ice import IceServers


async def metrics(app):
    families = text_string_to_metric_families(await (await app.http.get("/metrics")).text())
    return {
        (s.name.removeprefix("voxline_"), *s.labels.values()): s.value
        for f in families
        for s in f.samples
    }


async def test_over_capacity_a_call_is_refused_and_the_others_go_on(start_app):
    app = await start_app(limits=Limits(max_calls=1))
    async with Caller(app.url) as caller:
        response = await app.http.post("/v1/realtime/calls", data="")
        assert response.status == 503 and response.headers["Retry-After"]
        with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
            await app.http.ws_connect("/v1/realtime")
        assert len(await ask(caller, sound(0.4)))
    assert (await metrics(app))["calls_refused_total",] == 2


@pytest.mark.parametrize("late", ["loop", "tts_scheduler", "stt_scheduler", "llm_scheduler"])
async def test_calls_are_refused_while_work_runs_late_and_taken_again_after(
    app, caller, models, late
):
    def look(times, lag_s=0):
        for _ in range(times):
            app.registry.load.sample(lag_s, models)

    async def is_refused():
        return (await app.http.post("/v1/realtime/calls", data="")).status == 503

    free, scheduler = threading.Event(), getattr(models, late, models.tts_scheduler)
    due = time.monotonic() + (60 if late == "loop" else -5)
    jobs = asyncio.gather(*(scheduler.run(lambda: free.wait(WAIT_S), due) for _ in range(2)))
    await asyncio.sleep(0)
    look(5, lag_s=0.05 * (late == "loop"))
    assert not await is_refused()
    look(*((1, 1.0) if late == "loop" else (10,)))
    assert await is_refused() and (await metrics(app))["overloaded",] == 1
    app.registry.check_capacity(Allowance(is_secrets=False), is_new=False)
    free.set()
    await jobs
    look(50)
    assert not await is_refused() and len(await ask(caller, sound(0.4)))


async def test_past_lateness_is_forgotten_once_the_calls_are_gone(app, models):
    app.registry.load.sample(5, models)
    async with Caller(app.url), Caller(app.url):
        assert len(app.registry.active) == 2


async def test_a_vanished_caller_frees_the_slot_and_may_come_back_if_there_is_room(
    start_app, monkeypatch
):
    async def has_no_calls():
        return not (await (await app.http.get("/readyz")).json())["calls"]

    app = await start_app(limits=Limits(max_calls=1))
    monkeypatch.setattr(peer_module, "SILENT_TIMEOUT_S", 0.5)
    async with Caller(app.url) as gone, Peer(["127.0.0.1"], lambda: None, len) as again:
        gone._peer.connection.getSenders()[0].transport.transport._send = lambda _: asyncio.sleep(0)
        await until(has_no_calls)
        route, offer = f"/v1/realtime/calls/{gone.call_id}/reconnect", await again.offer()
        async with on_socket(app.url):
            assert (await app.http.post(route, data=offer)).status == 503
        await until(lambda: not app.registry.active)
        assert (await app.http.post(route, data="junk")).status == 400
        await again.accept(await (await app.http.post(route, data=offer)).text())
        assert await again.wait_connected()


@pytest.mark.parametrize(
    ("limit", "reason"), [("idle_minutes", "idle"), ("max_call_minutes", "too_long")]
)
async def test_a_call_ends_at_its_limit_and_says_why(start_app, limit, reason):
    async with on_socket((await start_app(limits=Limits(**{limit: 1 / 60}))).url) as client:
        await client.send("speech.say", text="low " * 10)
        assert (await event(client, "call.ended"))["reason"] == reason
        assert bool(client.events_of("output_audio_buffer.stopped")) == (reason == "idle")


async def test_a_flood_of_events_is_refused_on_a_channel_and_slowed_on_a_socket(app, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_BURST", 5)
    monkeypatch.setattr(limits, "EVENTS_PER_S", 20)
    async with Caller(app.url) as caller, on_socket(app.url) as client:
        for _ in range(300):
            caller.send({"type": "speech.flush"})
        assert (await event(caller, "error"))["error"]["code"] == "rate_limit_exceeded"
        for _ in range(15):
            await client.send("session.update", session={})
        await event(client, "session.updated", 15)
        assert len(await ask(caller, sound(0.4)))


async def test_a_drain_lets_calls_finish_until_its_deadline(start_app):
    app = await start_app(limits=Limits(drain_seconds=3))
    async with Caller(app.url) as caller:
        draining = asyncio.create_task(app.registry.drain())
        await say(caller, "Still here.")
        assert (await app.http.get("/readyz")).status == 503
        assert (await app.http.get("/healthz")).status == 200
        with pytest.raises(CallError, match="shutting down"):
            await Caller(app.url).__aenter__()
        await draining
        with pytest.raises(CallError, match="ended the call"):
            await caller.until(bool, WAIT_S)
        assert caller.events[-1]["reason"] == "shutdown"


async def test_a_turn_is_measured_and_logged_without_its_words(app, caller, models, caplog):
    caplog.set_level("DEBUG", "voxline")
    models.stt.text, models.llm.script = "Secret question?", ["Secret answer."]
    await say(caller, "low " * 100)
    caller.send({"type": "playback.stalled", "count": 2})
    await ask(caller, sound(0.4))
    await event(caller, "response.done", 2)
    told, now = await event(caller, "turn.metrics", 2), await metrics(app)
    counts = [
        now[f"{name}_seconds_count",] for name in ("first_audio", "voice_to_voice", "barge_in")
    ]
    assert counts == [2, 1, 1] and now["stage_seconds_count", "endpoint"] == 1
    assert now["voice_to_voice_seconds_sum",] == told["total_ms"] / 1000
    assert (now["calls",], now["client_stalls_total",], now["replies_total", "turn_detected"]) == (
        1,
        2,
        1,
    )
    assert (await (await app.http.get("/status")).json())["times_ms"]["voice_to_voice"][
        "p99"
    ] == told["total_ms"]
    line = rf"turn call={caller.call_id[:12]} kind=answer outcome=completed endpoint_ms=\d+ "
    assert re.search(line, caplog.text) and "Secret" not in caplog.text


async def test_turn_credentials_are_handed_to_each_kind_of_client(start_app):
    app = await start_app(ice=IceServers(["stun:a.test", "turn:a.test"], "hush"))
    stun, turn = (await (await app.http.get("/v1/ice_servers")).json())["iceServers"]
    assert stun == {"urls": "stun:a.test"} and "hush" not in str(turn)
    assert (await (await app.http.post("/start")).json())["iceConfig"]["iceServers"][1][
        "username"
    ] != turn["username"]
    async with Peer(["127.0.0.1"], lambda: None, None) as peer:
        response = await app.http.post(
            "/whip", data=await peer.offer(), headers={"Content-Type": "application/sdp"}
        )
    assert re.match(
        r'<turn:a.test>; rel="ice-server"; username="\d+:\w+"; credential="',
        response.headers.getall("Link")[1],
    )


async def test_a_mute_connection_is_closed_and_a_broken_header_is_not_logged(monkeypatch, caplog):
    monkeypatch.setattr(http_runner, "FIRST_REQUEST_S", 0.2)
    async with http_runner.http_runner(web.Application()) as runner:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        for request in (b"GET / HT", b"GET / HTTP/1.1\r\nAuthorization: Bearer hush\r\r\n\r\n"):
            reader, writer = await asyncio.open_connection(*runner.addresses[0])
            writer.write(request)
            await asyncio.wait_for(reader.read(), WAIT_S)
            writer.close()
    assert "hush" not in caplog.text
