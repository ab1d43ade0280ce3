"""Against a real Janus, on fake models."""

import asyncio
import threading

import aiohttp
import psutil
import pytest
from participants import JanusUser, in_janus
from sfus import JANUS_HTTP, JANUS_WS, LOCKED_ROOM, PIN, ROOM

from support.calls import event
from support.rooms import gets_an_answer, reaches
from support.socket_caller import on_socket
from support.waiting import WAIT_S, until
from voxline.server.sfu import janus, janus_rooms
from voxline.server.sfu.bridge import SfuError
from voxline.server.sfu.janus_messages import parse_messages

PLUGINS = ["audiobridge", "videoroom"]
each_way = pytest.mark.parametrize(
    ("plugin", "url"), list(zip(PLUGINS, [JANUS_WS, JANUS_HTTP], strict=True))
)


async def unused_session_times_out():
    async with (
        aiohttp.ClientSession() as http,
        http.ws_connect(JANUS_WS, protocols=["janus-protocol"]) as socket,
    ):
        await socket.send_json({"janus": "create", "transaction": "1"})
        for kind in ("success", "timeout"):
            assert (await socket.receive_json(timeout=WAIT_S))["janus"] == kind


async def names(user, plugin):
    return [one["display"] for one in await user.participants(plugin)]


@each_way
async def test_it_hears_whoever_comes_but_not_itself_and_leaves_nothing_behind(
    start_sfu, bridging, models, plugin, url
):
    def held():
        sockets = psutil.Process().net_connections("udp")
        return len(asyncio.all_tasks()), threading.active_count(), len(sockets)

    async def is_empty(user):
        return not await names(user, plugin)

    start_sfu("janus")
    app = await bridging(f"{plugin}:{url}")
    before = held()
    bridge = await app.send(room=ROOM)
    assert (await app.send(room=str(ROOM)))["code"] == "already_bridged"
    async with on_socket(app.url, f"?call_id={bridge['id']}") as side:
        async with in_janus(plugin) as first:
            assert await gets_an_answer(first)
            async with in_janus(plugin) as second:
                assert await gets_an_answer(second)
            assert await gets_an_answer(first)
        assert len(side.events_of("response.created")) == len(models.llm.prompts) == 3
        assert not side.events_of("speech.paused")
    assert (await app.http.delete(f"/v1/bridges/{bridge['id']}")).status == 200
    async with JanusUser() as user:
        await until(lambda: is_empty(user))
    await app.http.session.close()
    await until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


@each_way
async def test_it_outlasts_the_session_timeout_and_a_restart(
    start_sfu, bridging, models, monkeypatch, caplog, plugin, url
):
    monkeypatch.setattr(janus, "KEEPALIVE_S", 1.0)
    sfu = start_sfu("janus", general="session_timeout = 3")
    app = await bridging(f"{plugin}:{url}")
    bridge = await app.send(room=ROOM)
    async with in_janus(plugin) as person:
        assert await gets_an_answer(person)
    # Janus may end the first in the same sweep as the agent's, before the agent has been told.
    for _ in range(2):
        await unused_session_times_out()
    assert "will rejoin" not in caplog.text
    sfu.kill()
    assert await reaches(app, bridge, "rejoining")
    sfu.start()
    assert await reaches(app, bridge, "joined")
    async with in_janus(plugin) as person:
        assert await gets_an_answer(person)
    asked = "Person: Why?" if plugin == "videoroom" else "Why?"
    assert [m["content"] for m in models.llm.prompts[-1][1:]] == [asked, "An answer.", asked]


@pytest.mark.parametrize("plugin", PLUGINS)
async def test_janus_sees_it_talk_and_it_stays_out_once_kicked_or_closed(
    start_sfu, bridging, plugin
):
    async def is_talking():
        return (await user.participants(plugin, 7))[0]["talking"]

    start_sfu("janus", nat="full_trickle = true")
    app = await bridging(f"{plugin}:{JANUS_HTTP}")
    async with JanusUser() as user:
        handle, levels = (
            await user.attach(plugin),
            {"audio_active_packets": 10, "audio_level_average": 40},
        )
        await user.tell(handle, request="create", room=7, audiolevel_event=True, **levels)
        bridge = await app.send(room=7, display="Ada 你好")
        async with on_socket(app.url, f"?call_id={bridge['id']}") as side, asyncio.timeout(WAIT_S):
            [agent] = await user.participants(plugin, 7)
            assert (agent["display"], agent["talking"]) == ("Ada 你好", False)
            await side.send("speech.say", text="low " * 200)
            await until(is_talking)
            await user.tell(handle, request="kick", room=7, id=agent["id"])
            await event(side, "call.ended")
        assert await reaches(app, bridge, None)
        bridge = await app.send(room=7)
        await user.tell(handle, request="destroy", room=7)
        assert await reaches(app, bridge, None)


@pytest.mark.parametrize("url", [JANUS_HTTP, JANUS_WS])
@pytest.mark.parametrize("plugin", PLUGINS)
async def test_errors_name_the_room_and_the_cause(start_sfu, bridging, monkeypatch, plugin, url):
    app = await bridging(f"{plugin}:{url}")

    async def refusal(room, **wish):
        error = await app.send(room=room, **wish)
        assert f"room {room} at {url.removesuffix('/janus')}" in error["message"]
        assert "hush" not in error["message"] and not app.registry.calls
        return error["code"]

    assert await refusal(ROOM) == "sfu_unreachable"
    start_sfu("janus", general='api_secret = "hush"')
    monkeypatch.setenv("VOXLINE_SFU_OURS_SECRET", "hush hush")
    assert await refusal(ROOM) == "sfu_unauthorized"
    monkeypatch.setenv("VOXLINE_SFU_OURS_SECRET", "hush")
    assert await refusal(99) == await refusal("lobby") == "no_such_room"
    assert (
        await refusal(LOCKED_ROOM) == await refusal(LOCKED_ROOM, pin="hush") == "sfu_unauthorized"
    )
    assert (await app.send(room=LOCKED_ROOM, pin=PIN))["state"] == "joined"


@pytest.mark.parametrize("plugin", PLUGINS)
async def test_rooms_may_have_names(start_sfu, bridging, plugin):
    start_sfu("janus", plugins="string_ids = true")
    app = await bridging(f"{plugin}:{JANUS_WS}")
    assert (await app.send(room=ROOM))["state"] == "joined"


async def test_what_is_not_janus_is_said_not_to_be(bridging, start_app):
    other = await start_app()
    for url in (other.url, f"{other.url}/start", other.url.replace("http", "ws")):
        app = await bridging(f"videoroom:{url}")
        assert "URL" in (await app.send(room=ROOM))["message"]


@pytest.mark.logs_error("A task of a call failed")
async def test_a_fault_of_our_own_is_logged_and_not_blamed_on_the_url(
    start_sfu, bridging, monkeypatch, caplog
):
    start_sfu("janus")
    monkeypatch.setattr(janus_rooms, "RtpAudio", lambda _: {}["a slip"])
    error = await (await bridging(f"audiobridge:{JANUS_WS}")).send(room=ROOM)
    assert error["code"] == "internal_error" and "URL" not in error["message"]
    assert "KeyError: 'a slip'" in caplog.text


@pytest.mark.parametrize("text", ["<html>", "7", "{}", '[{"janus": "error", "error": "no"}]'])
def test_a_message_of_another_shape_is_not_taken_for_januss(text):
    with pytest.raises(SfuError, match="Check the URL"):
        parse_messages(text)
