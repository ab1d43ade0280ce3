"""The browser client runs in headless Chromium, which is kept on loopback."""

import asyncio
import contextlib
import os
import shutil
from types import SimpleNamespace

import pytest
from playwright.async_api import async_playwright

from . import pages
from .clients import WAIT_S
from .documented import DOCUMENTED
from .endpoint import ANSWER
from .process import KEY, STAND_INS, missing

BROWSER = DOCUMENTED["browser"]
ERRORS = [
    code for _, codes in pages.rows("reference/protocol.md", "about") for code in pages.spans(codes)
]
# These come only once WebRTC has been tried in vain for 6 s.
ONLY_IN_SOURCE = {"websocket", "connection_failed"}
FLAGS = [
    "--allow-loopback-in-peer-connection",
    "--autoplay-policy=no-user-gesture-required",
    "--disable-background-networking",
    "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--use-fake-device-for-media-stream",
]


@pytest.fixture
async def browser(chat_server, endpoint):
    """Give `run`, which calls a function of page.js in a fresh page, and the scripts it loaded."""
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        missing("Chromium on PATH, or its path in CHROMIUM")
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        page = await (await chromium.new_context(permissions=["microphone"])).new_page()
        crashes, scripts = [], []
        page.on("pageerror", lambda error: crashes.append(error))
        page.on("request", lambda one: one.resource_type == "script" and scripts.append(one.url))
        await page.route("**/contract.js", lambda one: one.fulfill(path=STAND_INS / "page.js"))

        async def run(function, argument):
            await page.goto(f"{chat_server.url}/healthz")  # Any page of the server's origin does.
            script = f"async (argument) => (await import('/contract.js')).{function}(argument)"
            with contextlib.suppress(TimeoutError):
                return await asyncio.wait_for(page.evaluate(script, argument), WAIT_S)
            raise AssertionError(f"{function}({argument}) did not finish.")

        yield SimpleNamespace(run=run, scripts=scripts)
        await chromium.close()
    assert not crashes


async def test_a_call_uses_every_member(browser):
    members = await browser.run("members", BROWSER)
    for kind in ("exports", "methods", "properties"):
        assert set(BROWSER[kind]) <= set(members[kind])

    options = {"microphone": True, "voice": "spare", "pushToTalk": True, "key": KEY}
    options |= {"visemes": True, "clientData": {"mood": "good"}}
    seen = await browser.run(
        "converse", {name: options[name] for name in BROWSER["connect_options"]}
    )
    dispatched = {"state": seen["states"][1:], "event": seen["events"], "cue": seen["cues"]}
    assert all(dispatched[name] for name in BROWSER["events"])
    assert set(BROWSER["states"]) <= set(seen["states"])
    assert set(BROWSER["transports"]) - ONLY_IN_SOURCE == {seen["transport"]}
    assert seen["hasStreams"] and seen["isMuted"] and seen["error"] is None
    said = [e for e in seen["events"] if e["type"] == "response.output_audio_transcript.done"]
    assert [event["transcript"] for event in said[:2]] == ["[happy] Hello there.", ANSWER]
    first, last = seen["firstSession"]["audio"], seen["lastSession"]["audio"]
    assert (first["output"]["voice"], last["output"]["voice"]) == ("spare", "tone")
    assert first["input"]["turn_detection"] is None and last["input"]["turn_detection"]
    assert seen["lastSession"]["instructions"] == "Be brief."


async def test_every_error(browser, chat):
    """The page fakes the causes. Those in ONLY_IN_SOURCE are looked for in the client's files."""
    keys = {code: KEY for code in ERRORS if code not in ONLY_IN_SOURCE}
    for code, key in (keys | {"invalid_api_key": "wrong"}).items():
        error = await browser.run("provoke", {"code": code, "key": key})
        assert error["code"] == code and error["isCallError"] and error["message"], error
    paths = {url.removeprefix(chat.server.url) for url in browser.scripts} - {"/contract.js"}
    source = "".join([(await chat.request("GET", path)).body.decode() for path in paths])
    assert all(f'"{name}"' in source for name in ONLY_IN_SOURCE)
