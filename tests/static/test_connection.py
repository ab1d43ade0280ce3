"""What the Call tab shows when its server stalls, dies, is stopped or comes back."""

import signal

import pytest
from playwright.async_api import expect

from support import fakes
from support.browser import HARNESS, open_page
from support.call_tab import (
    AGENT_IS_LOUD,
    AGENT_IS_QUIET,
    NO_WEBRTC,
    place_call,
    shows_state,
    type_message,
)
from support.process import serving, workers_of
from support.speak_tab import speak_again

SMALL = ("--agent=none", f"--voice={fakes.__file__}:ToneVoice", "--turn-model=none")
# Notes ICE's state when the page first says "Reconnecting". ICE takes 5 s or more to notice.
WATCH_ICE = """
const create = RTCPeerConnection.prototype.createDataChannel;
RTCPeerConnection.prototype.createDataChannel = function (name) {
  new MutationObserver(() => {
    if (document.body.dataset.state === "reconnecting") window.iceState ??= this.connectionState;
  }).observe(document.body, { attributeFilter: ["data-state"] });
  return create.call(this, name);
};
"""


@pytest.mark.parametrize("script", ["", NO_WEBRTC], ids=["webrtc", "websocket"])
async def test_a_stalled_server_is_noticed_and_ctrl_c_is_announced(script):
    with serving(*SMALL) as server:
        async with open_page() as page:
            await page.add_init_script(HARNESS + script)
            await place_call(page, server.url)
            await type_message(page, "low " * 15)
            await shows_state(page, "Speaking")
            server.process.send_signal(signal.SIGSTOP)
            try:
                await expect(page.locator("#hint")).to_contain_text("server is not answering")
                await type_message(page, "Typed meanwhile.")
                await expect(page.locator(".you.pending")).to_contain_text("Typed meanwhile.")
            finally:
                server.process.send_signal(signal.SIGCONT)
            await expect(page.locator(".agent .played").last).to_have_text("Typed meanwhile.")
            await expect(page.locator(".pending, .cut")).to_have_count(0)

            server.process.send_signal(signal.SIGINT)
            await expect(page.get_by_role("alert")).to_contain_text("The server was stopped")
            await shows_state(page, "Call ended")


async def test_every_tab_notices_hung_workers_though_their_supervisor_answers():
    with serving(*SMALL, "--workers=2") as server:
        async with open_page() as page:
            await page.add_init_script(HARNESS + NO_WEBRTC)
            await place_call(page, server.url)
            speak_tab = await page.context.new_page()
            await speak_tab.goto(f"{server.url}/#speak")
            await expect(speak_tab.locator("#voice option")).to_have_count(2)
            for worker in (workers := workers_of(server)):
                worker.suspend()
            try:
                await speak_again(speak_tab, "Low.")
                await shows_state(page, "Reconnecting")
                await page.get_by_role("tab", name="Status").click()
                await expect(page.locator("#status-problem")).to_contain_text("not answering: 2")
                await expect(speak_tab.get_by_role("alert")).to_contain_text("can't be reached")
            finally:
                for worker in workers:
                    worker.resume()
            await expect(page.locator("#status-problem")).to_be_hidden()
            await page.get_by_role("tab", name="Call").click()
            await shows_state(page, "Listening")


async def test_a_dead_server_loses_no_message_and_its_successor_brings_its_voices(
    start_app, models, unused_tcp_port
):
    with serving(*SMALL, f"--port={unused_tcp_port}") as server:
        async with open_page() as page:
            await page.add_init_script(HARNESS + WATCH_ICE)
            await page.goto(server.url)
            await page.get_by_label("Voice").select_option("tones")
            await place_call(page)
            await type_message(page, "low " * 100)
            await expect(page.locator("body")).to_have_attribute("style", AGENT_IS_LOUD)
            server.process.kill()
            server.process.wait()
            # The last events arrive before the last audio has been played.
            await expect(page.locator("body")).to_have_attribute("style", AGENT_IS_QUIET)
            await type_message(page, "Before it shows.")
            await shows_state(page, "Reconnecting")
            assert await page.evaluate("iceState") == "connected"
            await expect(page.locator("#hint")).to_contain_text("server is not answering")
            await type_message(page, "And after.")

            fakes.speak_with(models, fakes.ToneVoice("new"))
            await start_app(port=unused_tcp_port)
            await expect(page.get_by_role("alert")).to_contain_text("conversation has ended")
            await expect(page.get_by_role("alert")).to_contain_text("back in the box")
            await expect(page.get_by_label("Message")).to_have_value("Before it shows. And after.")
            await expect(page.locator(".cut-mark")).to_have_text("cut by a failure")
            await expect(page.locator("#voice option")).to_have_text(["Default voice", "new"])
            await page.get_by_role("button", name="Send").click()
            await expect(page.locator(".agent .played")).to_have_text("An answer.")
    assert models.llm.prompts[-1][-1]["content"] == "Before it shows. And after."


async def test_an_idle_page_follows_the_servers_state_and_voices(app, models):
    async with open_page() as page:
        await page.goto(app.url)
        await page.get_by_label("Voice").select_option("other")
        await app.registry.close()
        await shows_state(page, "Warming up")
        fakes.speak_with(models, fakes.ToneVoice("new"))
        app.registry.set_ready(models)
        await shows_state(page, "Ready")
        await expect(page.locator("#voice option")).to_have_text(["Default voice", "new"])
        await app.http.server.close()
        await shows_state(page, "Unavailable")
