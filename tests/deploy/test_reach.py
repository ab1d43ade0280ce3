"""Calls from another machine, over what lies between, on fake models."""

import asyncio
import base64
import contextlib

import aiohttp
import internet
import pytest
from internet import CALLER, PUBLIC, SERVER, UDP_PORT
from playwright.async_api import expect
from sfus import Program

from support.browser import HARNESS, RECORDER, open_page, speak
from support.calls import ask, event, say
from support.deployed import SECRET, SERVICES, certificate, coturn, program, shipped
from support.fakes import pitch_of, sound, tone
from support.firefox import firefox
from support.process import missing
from support.waiting import WAIT_S
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio
from voxline.media.webrtc.network import Network
from voxline.probe.caller import Caller
from voxline.server.config import ServerConfig
from voxline.server.http.listening import Listening
from voxline.server.service import Service
from voxline.server.transports.ice import IceServers
from voxline.tts import Audio, Voice
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner

expect.set_options(timeout=30_000)
QUESTION = tone(0.5, pitch=200)
SOUNDS = """() => new Promise((done) => setInterval(() => {
  if (document.body.style.getPropertyValue("--agent") > 0.5) done();
}, 10))"""
TURN = SERVICES["voxline"]["environment"]["VOXLINE_ICE_SERVER"].split(",")


@pytest.fixture
def net():
    """The test itself is on the caller's machine."""
    with contextlib.ExitStack() as stack:
        try:
            net = stack.enter_context(internet.internet())
            net.rules()
        except OSError:
            missing("ip and nft, and the right to make a network namespace")
        stack.enter_context(net.caller.entered())
        yield net


@pytest.fixture
async def start_server(net, start_app):
    async def start(**options):
        with net.server.entered():
            network = Network([SERVER], UDP_PORT, [PUBLIC])
            return await start_app(network=network, host="0.0.0.0", port=8080, **options)

    return start


@contextlib.asynccontextmanager
async def page_at(url, trusted=True):
    flags = [f"--unsafely-treat-insecure-origin-as-secure={url}"] if trusted else []
    async with open_page(flags=flags, hosts=[PUBLIC], ignore_https_errors=True) as page:
        await page.add_init_script(HARNESS)
        await page.goto(url)
        await page.get_by_role("button", name="Call").click()
        await expect(page.locator("#state")).to_have_text("Listening")
        yield page


async def is_answered(page, count=1):
    await speak(page, QUESTION)
    await asyncio.wait_for(page.evaluate(SOUNDS), WAIT_S)
    await expect(page.locator(".agent .legend")).to_have_count(count)
    await expect(page.locator("#state")).to_have_text("Listening")


async def test_calls_share_the_one_port_that_a_nat_forwards(net, start_server):
    await start_server()
    net.forward_only(tcp="8080", udp=str(UDP_PORT))
    url = f"http://{PUBLIC}:8080"
    async with Caller(url, [CALLER]) as low, Caller(url, [CALLER]) as high, page_at(url) as page:
        await say(low, "low " * 5), await say(high, "high " * 5)
        await is_answered(page)
        await expect(page.locator("#route")).to_be_hidden()
        for caller, pitch in ((low, 300), (high, 1500)):
            await event(caller, "response.done")
            assert pitch_of(caller.audio(), HEAR_RATE) == pytest.approx(pitch, abs=10)


@pytest.mark.parametrize("udp", ["3478", ""])
async def test_a_call_through_coturn_alone(net, start_server, udp):
    await start_server(ice=IceServers(TURN, SECRET))
    net.forward_only(tcp="8080, 3478", udp=udp)
    with coturn(net.server):
        async with page_at(f"http://{PUBLIC}:8080") as page:
            await is_answered(page)
            await expect(page.locator("#route")).to_be_hidden()


async def test_with_no_udp_the_page_says_so_and_talks_over_a_websocket(net, start_server, models):
    app = await start_server()
    net.forward_only(tcp="8080")
    async with page_at(f"http://{PUBLIC}:8080") as page:
        await expect(page.locator("#route")).to_contain_text("WebSocket")
        await is_answered(page)
        assert len(app.registry.calls) == 1
        models.llm.script = ["low " * 100]
        await speak(page, QUESTION)
        await expect(page.locator(".agent .played").last).to_contain_text("low low low")
        models.llm.script = ["An answer."]
        await is_answered(page, 3)
    assert 2 <= len(models.llm.prompts[-1][-2]["content"].split()) < 50


async def test_a_caller_whose_address_changes_keeps_the_conversation(net, start_server, models):
    app = await start_server()
    net.forward_only(tcp="8080", udp=str(UDP_PORT))
    async with page_at(f"http://{PUBLIC}:8080") as page:
        await is_answered(page)
        reconnected = asyncio.ensure_future(
            page.wait_for_event("response", lambda r: r.url.endswith("/reconnect"))
        )
        net.move_caller(CALLER, "10.78.0.3")
        await reconnected
        await expect(page.locator("#state")).to_have_text("Listening")
        await is_answered(page, 2)
        assert len(app.registry.calls) == 1
    assert [m["content"] for m in models.llm.prompts[-1][1:]] == ["Why?", "An answer.", "Why?"]


async def test_a_caller_who_loses_udp_in_mid_reply_goes_on_over_a_websocket(
    net, start_server, models
):
    await start_server()
    net.forward_only(tcp="8080", udp=str(UDP_PORT))
    async with page_at(f"http://{PUBLIC}:8080") as page:
        models.llm.script = ["low " * 40]
        await speak(page, QUESTION)
        await expect(page.locator(".agent .played")).to_contain_text("low")
        net.rules("meta l4proto udp drop", f"tcp dport 8080 dnat to {SERVER}")
        await expect(page.locator("#route")).to_be_visible()
        await expect(page.locator("#state")).to_have_text("Listening")
        models.llm.script = ["An answer."]
        await is_answered(page, 2)
    assert 0 < len(models.llm.prompts[-1][-2]["content"].split()) < 30


async def test_hanging_up_while_connecting_frees_the_slot(net, start_server):
    app = await start_server()
    net.forward_only(tcp="8080")
    url = f"http://{PUBLIC}:8080"
    async with open_page(
        flags=[f"--unsafely-treat-insecure-origin-as-secure={url}"], hosts=[PUBLIC]
    ) as page:
        await page.goto(url)
        async with page.expect_response("**/calls*"):
            await page.locator("#call").click()
        [call] = app.registry.calls.values()
        await page.locator("#call").click()
        assert (await call.line.wait_ending()).reason == "caller_hung_up"


async def test_a_call_and_unbuffered_speech_through_the_shipped_nginx(
    net, start_server, models, tmp_path
):
    app = await start_server(keys=["key"])
    net.forward_only(tcp="443", udp=str(UDP_PORT))
    *pair, trust = certificate(tmp_path, PUBLIC)
    files = shipped("nginx.conf") | {file.name: file.read_text() for file in pair}
    url, options = f"https://{PUBLIC}", {"ssl": trust, "headers": {"Authorization": "Bearer key"}}
    with net.server.entered(), Program(nginx(), files, [443]), net.caller.entered():
        async with page_at(f"{url}/#key=key", trusted=False) as page:
            await is_answered(page)
            await expect(page.locator("#route")).to_be_hidden()
        http = app.http.session
        async with http.ws_connect(f"{url}/v1/realtime", origin=url, **options) as socket:
            assert (await socket.receive_json())["type"] == "session.created"
        assert (await http.get(f"{url}/metrics", **options)).status == 404

        # Too little to fill any buffer, and the rest waits until this has arrived.
        voice = speak_held_back(models)
        body = {"input": "One two.", "response_format": "pcm"}
        async with http.post(f"{url}/v1/audio/speech", json=body, **options) as response:
            async with asyncio.timeout(WAIT_S / 6):
                assert await response.content.readany()
            voice.go_on.set()
            assert await response.read()


async def test_the_shipped_nginx_lets_nobody_into_a_server_without_a_key(
    net, app_without_key, tmp_path
):
    *pair, trust = certificate(tmp_path, PUBLIC)
    files = shipped("nginx.conf") | {file.name: file.read_text() for file in pair}
    net.forward_only(tcp="443", udp=str(UDP_PORT))
    with net.server.entered(), Program(nginx(), files, [443]), net.caller.entered():
        options = {"ssl": trust, "headers": {"Host": "localhost"}}
        async with (
            aiohttp.ClientSession() as http,
            http.get(f"https://{PUBLIC}/", **options) as answer,
        ):
            assert answer.status == 403


@pytest.fixture
async def app_without_key(net, monkeypatch):
    monkeypatch.delenv("VOXLINE_API_KEY", raising=False)
    async with contextlib.AsyncExitStack() as stack:
        with net.server.entered():
            service = Service(None, ServerConfig.from_flags({}))
            await stack.enter_async_context(service.listening(Listening()))
        yield


def nginx():
    flags = ["-p", ".", "-c", "nginx.conf", "-e", "stderr"]
    return [program("nginx"), *flags, "-g", "daemon off; master_process off; pid pid;"]


def speak_held_back(models):
    class HeldBack(Voice):
        name, language, rate, streams, go_on = "held", "en_US", 24_000, True, asyncio.Event()

        async def synthesize(self, phrase):
            yield Audio(tone(0.06))
            await self.go_on.wait()
            yield Audio(tone(0.5))

    models.speech_options = SpeechOptions(VoiceRunner(voice := HeldBack()))
    return voice


async def test_firefox_holds_a_call(own_network, start_app, tmp_path):
    app = await start_app(address=own_network)
    async with firefox(tmp_path) as browser:
        await browser.open(app.url, RECORDER)
        await browser.evaluate("document.getElementById('call').click()")
        await browser.shows(".you", "You")  # Its fake microphone hums until it is muted.
        await browser.evaluate("document.getElementById('mute').click()")
        await browser.shows(".agent .played", "An answer.")
        await browser.shows("#state", "Muted")
        (heard := tmp_path / "heard").write_bytes(
            base64.b64decode(await browser.evaluate("recording()"))
        )
        assert pitch_of(read_audio(heard, HEAR_RATE, 120), HEAR_RATE) == pytest.approx(600, abs=10)
        assert await browser.evaluate("document.getElementById('route').hidden")


@pytest.mark.parametrize("trouble", ["random", "bursts", "delay"])
async def test_a_conversation_works_on_a_bad_network(net, start_server, trouble):
    app = await start_server()
    async with contextlib.AsyncExitStack() as stack:
        if trouble == "delay":
            await stack.enter_async_context(internet.delaying(net, 0.08, 0.03))
        caller = await stack.enter_async_context(Caller(f"http://{SERVER}:8080", [CALLER]))
        if trouble != "delay":
            net.rules(internet.LOSSES[trouble])
        for _ in range(2):
            assert pitch_of(await ask(caller, sound(1)), HEAR_RATE) == pytest.approx(600, abs=30)
        [call] = app.registry.calls.values()
        encoder = call.transport.peer.connection.getSenders()[0].track.encoder
        if trouble != "delay":
            assert await caller.until(lambda: encoder._opus.inband_fec, WAIT_S)
            assert app.registry.metrics.registry.get_sample_value("voxline_packets_lost_total")
