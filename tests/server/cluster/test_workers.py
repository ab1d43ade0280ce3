"""`voxline serve --workers`, as real processes with a voice of tones."""

import asyncio
import contextlib
import random
import re
import signal
import socket

import aiohttp
import psutil
import pytest
from aiohttp.test_utils import unused_port
from participants import by_whip
from prometheus_client.parser import text_string_to_metric_families

from support import fakes
from support.calls import event, say
from support.process import serving, voxline, workers_of
from support.socket_caller import on_socket
from support.waiting import WAIT_S, until
from voxline.media.webrtc.peer import Peer
from voxline.probe.caller import Caller, CallError
from voxline.runtime.hardware import cores

KEY = "sk-test"
SMALL = ("--agent=none", f"--voice={fakes.__file__}:ToneVoice", "--turn-model=none")
FATAL_VOICE = """
import os, numpy
from voxline.tts import Audio, Voice

class Fatal(Voice):
    name, rate, language = "fatal", 24_000, "en"

    def synthesize(self, phrase):
        if "Die" in phrase.text:
            os._exit(1)
        yield Audio(numpy.sin(numpy.arange(9000, dtype="f")) / 4)
"""


def client(server):
    return aiohttp.ClientSession(server.url, headers={"Authorization": f"Bearer {KEY}"})


async def metrics(http):
    families = text_string_to_metric_families(await (await http.get("/metrics")).text())
    return {s.name.removeprefix("voxline_"): s.value for f in families for s in f.samples}


async def reaches(http, **figures):
    async def metrics_if_reached():
        now = await metrics(http)
        return now if figures.items() <= now.items() else None

    return await until(metrics_if_reached, 2 * WAIT_S, every_s=0.1)


async def have_ended(processes):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    await until(lambda: not any(map(is_alive, processes)))
    return True


def two_udp_ports():
    while True:
        with (
            socket.socket(type=socket.SOCK_DGRAM) as first,
            socket.socket(type=socket.SOCK_DGRAM) as second,
            contextlib.suppress(OSError, OverflowError),
        ):
            first.bind(("127.0.0.1", 0))
            second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            return first.getsockname()[1]


def replica(*flags):
    address = [f"--port={(port := unused_port())}", f"--replica-url=http://127.0.0.1:{port}"]
    return serving(*SMALL, *address, *flags, env={"VOXLINE_API_KEY": KEY})


@pytest.fixture(scope="module")
def far_end():
    with socket.socket(type=socket.SOCK_DGRAM) as far_end:
        far_end.bind(("127.0.0.1", 0))
        yield far_end


@pytest.fixture(scope="module")
def pair(far_end):
    port, sfu = two_udp_ports(), f"--sfu=ours=rtp:127.0.0.1:{far_end.getsockname()[1]}"
    with replica("--workers=2", "--max-calls=2", f"--udp-port={port}", sfu) as server:
        server.udp_port = port
        yield server


@pytest.fixture
async def http(pair):
    async with client(pair) as http:
        await reaches(http, workers=2, calls=0)
        yield http


async def test_calls_on_one_connection_spread_evenly_until_all_workers_are_full(pair, http):
    before, ports, places = await metrics(http), [], []
    async with Peer(["127.0.0.1"], lambda: None, len) as peer:
        offer = await peer.offer()
        for _ in range(4):
            placed = await http.post("/v1/realtime/calls", data=offer)
            ports.append(int(re.search(r"127\.0\.0\.1 (\d+) typ host", await placed.text())[1]))
            places.append(placed.headers["Location"])
        assert [port - pair.udp_port for port in ports] == [0, 1, 0, 1]
        refused = await http.post("/v1/realtime/calls", data=offer)
        assert (await refused.json())["error"]["code"] == "too_many_calls"
        assert refused.status == 503 and refused.headers["Retry-After"]
    now, status = await metrics(http), await (await http.get("/status")).json()
    assert now["calls"] == now["calls_limit"] == status["calls"] == status["max_calls"] == 4
    assert (await (await http.get("/readyz")).json())["calls"] == 4
    assert now["calls_refused_total"] - before["calls_refused_total"] == 1
    assert status["times_ms"]["loop_lag"]["count"]
    assert [(await http.post(f"{place}/hangup")).status for place in places] == [200] * 4
    assert {w.environ()["VOXLINE_CORES"] for w in workers_of(pair)} == {str(max(cores() // 2, 1))}


async def test_a_full_worker_leaves_the_call_to_a_busier_sibling_with_room(pair, http):
    before = await metrics(http)
    async with contextlib.AsyncExitStack() as stack:

        async def call():
            return await stack.enter_async_context(on_socket(pair.url, key=KEY))

        for _ in range(2):  # Loads of 1 and 0, 1 and 1; then 2 and 1, 2 and 2.
            await call()
            await stack.enter_async_context(http.ws_connect("/v1/audio/speech/stream"))
        await call()
        assert (await metrics(http))["calls_refused_total"] == before["calls_refused_total"]


async def test_speech_the_page_and_the_guards_are_as_with_one_process(pair, http):
    speech = await http.post(
        "/v1/audio/speech", json={"input": "Hello you.", "response_format": "wav"}
    )
    assert speech.content_type == "audio/wav" and len(await speech.read()) > 10_000
    async with by_whip(f"{pair.url}/whip", lambda: None, token=KEY, address="127.0.0.1") as placed:
        assert placed.headers["ETag"] and placed.links["related"]
        assert (await http.delete(placed.headers["Location"])).status == 200
    for path, headers, status in [
        ("/", {}, 200),
        ("/worker/figures", {}, 404),
        ("/v1/realtime", {}, 400),
        ("/v1/audio/voices", {"Origin": "https://other.test"}, 403),
        *((path, {"Authorization": ""}, 401) for path in ("/metrics", "/status", "/v1/realtime")),
    ]:
        assert (await http.get(path, headers=headers)).status == status, path
    assert (await http.post("/offer", data=b" " * 200_000)).status == 413
    with pytest.raises(aiohttp.WSServerHandshakeError, match="400"):
        await http.ws_connect("/v1/audio/voices")
    for path, header in [(b"/whip/%ff?a=%ff", b""), (b"/whip/x", b"If-Match: \xff\r\n")]:
        reader, writer = await asyncio.open_connection("127.0.0.1", speech.url.port)
        writer.write(b"GET %s HTTP/1.1\r\nHost: a\r\n%s\r\n" % (path, header))
        assert b" 40" in await reader.readline()
        writer.close()


async def test_two_workers_do_not_join_the_same_room(pair, http):
    for _ in range(2):
        joined = await http.post("/v1/bridges", json={"sfu": "ours"})
        assert (await http.post("/v1/bridges", json={"sfu": "ours"})).status == 409
        assert (await (await http.get(joined.headers["Location"])).json())["state"] == "joined"
        async with on_socket(pair.url, key=KEY):
            assert (await http.delete(joined.headers["Location"])).status == 200
        await reaches(http, calls=0)


@pytest.mark.logs_error("ended, and is replaced")
async def test_a_killed_worker_loses_only_its_own_calls_and_is_replaced(pair, http):
    wishes = ["Be brief.", random.Random(0).randbytes(8000).hex()]
    minted = [
        await http.post("/v1/realtime/client_secrets", json={"session": {"instructions": wish}})
        for wish in wishes
    ]
    async with (
        on_socket(pair.url, key=KEY) as lost,
        Caller(pair.url, key=KEY) as kept,
        Caller(pair.url, key=KEY) as also_lost,
        on_socket(pair.url, f"?call_id={kept.call_id}", KEY) as side,
    ):
        before = await metrics(http)
        workers_of(pair)[0].kill()
        await asyncio.wait_for(lost.reading, WAIT_S)
        gone = await http.post(f"/v1/realtime/calls/{also_lost.call_id}/hangup")
        assert (gone.status, (await gone.json())["error"]["code"]) == (404, "unknown_call")
        assert (await http.get("/readyz")).ok
        for wish, response in zip(wishes, minted, strict=True):
            async with on_socket(pair.url, key=(await response.json())["value"]) as guest:
                assert guest.events[0]["session"]["instructions"] == wish
            await reaches(http, calls=1)
        await say(kept, "Still here.")
        await event(side, "response.created")
        now = await reaches(http, workers=2, workers_replaced_total=1, calls_limit=4)
        assert now["calls_started_total"] == before["calls_started_total"] + 2
        async with Caller(pair.url, key=KEY) as new:
            await say(new, "Back again.")
    assert pair.log.read_text().count("is ready") == 1


async def test_a_replica_reaches_each_workers_calls_and_is_missed_when_killed(pair, http):
    with replica() as single:
        async with client(single) as there, contextlib.AsyncExitStack() as stack:
            *ours, theirs = [
                await stack.enter_async_context(Caller(server.url, key=KEY))
                for server in (pair, pair, single)
            ]
            for caller in ours:
                async with on_socket(single.url, f"?call_id={caller.call_id}", KEY) as side:
                    assert (await there.post(f"/v1/realtime/calls/{caller.call_id}/hangup")).ok
                    assert (await event(side, "call.ended"))["reason"] == "hung_up"
            async with on_socket(pair.url, f"?call_id={theirs.call_id}&audio=true", KEY) as moved:
                await moved.send("speech.say", text="Moved.")
                await event(moved, "response.output_audio.delta")
                single.process.kill()
                await asyncio.wait_for(moved.reading, WAIT_S)
            assert (await http.post(f"/v1/realtime/calls/{theirs.call_id}/hangup")).status == 404


@pytest.mark.logs_error("ended, and is replaced")
async def test_a_fatal_request_kills_one_worker_and_a_killed_supervisor_all(tmp_path_factory):
    (voice := (folder := tmp_path_factory.mktemp("t")) / "fatal.py").write_text(FATAL_VOICE)
    flags = [*SMALL, "--workers=2", f"--voice={voice}:Fatal"]
    with serving(*flags, env={"TMPDIR": str(folder)}) as server:
        async with client(server) as http:
            lost = await http.post("/v1/audio/speech", json={"input": "Die.", "voice": "fatal"})
            assert (lost.status, (await lost.json())["error"]["code"]) == (503, "worker_lost")
            assert (await http.post("/v1/audio/speech", json={"input": "Hello."})).ok
            await reaches(http, workers_replaced_total=1)
        workers = psutil.Process(server.process.pid).children()  # One of them is still starting.
        assert list(folder.glob("voxline-*"))
        server.process.kill()
        assert await have_ended(workers) and not list(folder.glob("voxline-*"))


async def test_sigterm_drains_all_workers_even_if_each_gets_it_too():
    with serving(*SMALL, "--workers=2") as server:
        busy, idle = workers_of(server)
        async with Caller(server.url) as caller, client(server) as http:
            assert (await http.get("/status", headers={"Via": "1.1 proxy"})).status == 403
            server.process.send_signal(signal.SIGTERM)
            assert await have_ended([idle])
            busy.terminate()
            assert (await http.get("/readyz")).status == 503
            with pytest.raises(CallError, match="shutting down"):
                await Caller(server.url).__aenter__()
            await say(caller, "Still here.")
            assert (await http.post(f"/v1/realtime/calls/{caller.call_id}/hangup")).ok
        assert await asyncio.to_thread(server.process.wait, WAIT_S) == 0
        assert await have_ended([busy]) and "replaced" not in server.log.read_text()


def test_a_worker_that_can_not_start_ends_the_server_and_the_doctor_knows_why():
    port, http_port = two_udp_ports(), unused_port()
    flags = [*SMALL, "--workers=2", "--media-address=127.0.0.1", f"--udp-port={port}"]
    flags += [f"--port={http_port}", f"--replica-url=http://127.0.0.1:{http_port}"]
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", port + 1))
        served, found = (
            voxline(command, *flags, env={"VOXLINE_API_KEY": KEY})
            for command in ("serve", "doctor")
        )
    problem = f"UDP port {port + 1} can't be used"
    assert served.returncode == 1 and f"Worker 1 could not start: {problem}" in served.stderr
    assert "Traceback" not in served.stderr and "is ready" not in served.stdout
    assert f"FAIL  UDP: {problem}" in found.stdout and "ok    replica:" in found.stdout
