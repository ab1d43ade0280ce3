"""The page in a real browser."""

import asyncio
import re

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from support.browser import (
    HARNESS,
    INSECURE_HOST,
    RECORDER,
    finish_speaking,
    heard_by,
    open_page,
    speak,
)
from support.call_tab import AGENT_IS_LOUD, place_call
from support.fakes import tone
from support.speech import spoken, words
from voxline.llm.protocol import LlmError
from voxline.media.audio import SEND_RATE
from voxline.media.files import wav_writer
from voxline.server.calls.ending import FAULT


async def speak_unheard(page, models):
    """Speak for many times as long as the server takes to begin a turn."""
    await speak(page, tone(1, pitch=200))
    await finish_speaking(page)
    assert not await page.locator(".you").count() and not models.stt.seconds


@pytest.mark.models
async def test_a_question_through_the_browsers_own_microphone_is_answered(server, tmp_path):
    with wav_writer(microphone := tmp_path / "microphone.wav", SEND_RATE) as write:
        write(np.pad(spoken("What is the capital of France?"), (3 * SEND_RATE, SEND_RATE)))
    async with open_page(microphone) as page:
        await page.add_init_script(RECORDER)
        await place_call(page, server.url)
        await expect(page.locator(".you p")).to_have_text("What is the capital of France?")
        await expect(page.locator(".agent .played")).to_contain_text(["Paris"])
        await expect(page.locator(".legend")).to_contain_text("End of turn")
        await expect(page.locator("#state")).to_have_text("Listening")
        assert "paris" in await heard_by(page, tmp_path)


@pytest.mark.models
async def test_speaking_cuts_the_answer_off_and_is_answered(server, tmp_path):
    story = spoken("Tell me a long story about a dragon.")
    question = spoken("What is the capital of France?")
    async with open_page() as page:
        await page.add_init_script(HARNESS + RECORDER)
        await place_call(page, server.url)
        await speak(page, story)
        await expect(page.locator("#state")).to_have_text("Speaking")
        await expect(page.locator(".played").first).not_to_be_empty()
        await speak(page, question)
        await expect(page.locator(".cut .cut-mark")).to_have_text("interrupted")
        await expect(page.locator(".you p").last).to_contain_text("capital of France")
        await expect(page.locator(".agent:not(.cut) .played").first).not_to_be_empty()
        await expect(page.locator("#state")).to_have_text("Listening")
        answer = words(await page.locator(".agent:not(.cut) .text").inner_text())
        heard = (await heard_by(page, tmp_path)).split()
    # What a small model says after a cut-off story varies, so the page's own text is the measure.
    assert sum(word in heard for word in answer) > 0.6 * len(answer)


async def test_keyboard_mute_meters_voice_and_hang_up(app, models):
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await page.goto(app.url)
        await page.get_by_label("Voice").select_option("other")
        await page.get_by_role("button", name="Call").press("Enter")
        await expect(page.locator("#state")).to_have_text("Listening")
        await page.keyboard.press("m")
        await expect(page.locator("#state")).to_have_text("Muted")
        await speak_unheard(page, models)
        await page.get_by_role("button", name="Mute", pressed=True).click()
        models.llm.script = ["word " * 100]
        await speak(page, tone(0.5, pitch=200))
        await expect(page.locator(".agent .now")).to_have_text("word")
        await expect(page.locator("body")).to_have_attribute("style", AGENT_IS_LOUD)
        assert models.voices.get("other").voice.chunks
        [ended] = (call.closed for call in app.registry.calls.values())
        await page.get_by_role("button", name="Hang up").click()
        await expect(page.locator("#state")).to_have_text("Call ended")
        await expect(page.locator("#problem")).to_be_hidden()
        await ended


@pytest.mark.parametrize("pushes", [False, True])
async def test_a_caption_shows_while_the_caller_speaks_until_the_transcript(app, models, pushes):
    models.stt.caption = "<b>Why</b> is it"
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await place_call(page, app.url)
        if pushes:
            await page.get_by_label("Push to talk").check()
            await page.keyboard.down("Space")
        speaking = asyncio.create_task(speak(page, tone(3, pitch=200)))
        await expect(page.locator(".you.pending p")).to_have_text("<b>Why</b> is")
        await speaking
        await page.keyboard.up("Space")
        await expect(page.locator(".agent .played")).to_have_text("An answer.")
        await expect(page.locator(".you p")).to_have_text(["Why?"])
        await expect(page.locator(".pending, .you[aria-hidden]")).to_have_count(0)


async def test_push_to_talk_with_the_space_bar_and_an_agent_that_hangs_up(start_app, models):
    async def farewell(turn):
        turn.call.hang_up()
        yield "Goodbye."

    app = await start_app(farewell)
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await place_call(page, app.url)
        await page.get_by_label("Push to talk").check()
        await speak_unheard(page, models)
        await page.keyboard.down("Space")
        await expect(page.get_by_role("button", name="Hold to talk", pressed=True)).to_be_visible()
        await speak(page, tone(1, pitch=200))
        await finish_speaking(page)
        await page.keyboard.up("Space")
        await expect(page.locator(".agent .played")).to_have_text("Goodbye.")
        await expect(page.locator("#state")).to_have_text("Call ended")
        await expect(page.locator("#problem")).to_be_hidden()


async def test_typing_needs_no_microphone_and_text_stays_text_on_a_phone(app, models):
    markup = "<img src=x onerror=alert(1)> " + "w" * 200
    models.llm.script = [markup]
    async with open_page(allowed=False, viewport={"width": 320, "height": 600}) as page:
        await page.goto(app.url)
        await page.get_by_label("Message").fill(markup)
        await page.keyboard.press("Enter")
        await expect(page.locator(".you p")).to_have_text(markup)
        await expect(page.locator(".agent .played")).to_have_text(markup)
        assert await page.locator("#transcript img").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth") == 320

        models.llm.script = [LlmError("The LLM is down.")]
        await page.get_by_label("Message").fill("Again")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("model did not answer")
        await expect(page.locator("#state")).to_have_text("Text only")


async def test_a_denied_microphone_and_plain_http_are_explained(app):
    async with open_page(allowed=False) as page:
        insecure = app.url.replace("127.0.0.1", INSECURE_HOST)
        for url, cause in [(app.url, "microphone is blocked"), (insecure, "only over HTTPS")]:
            await page.goto(url)
            await page.get_by_role("button", name="Call").click()
            await expect(page.get_by_role("alert")).to_contain_text(cause)
    assert not app.registry.calls


async def test_lost_refused_and_failed_connections_are_explained(app, models):
    async def without_media(route):
        answer = await route.fetch()
        await app.registry.close()
        await route.fulfill(response=answer)

    async with open_page() as page:
        alert, button = page.get_by_role("alert"), page.get_by_role("button", name="Call")
        await page.add_init_script(HARNESS)
        await place_call(page, app.url)
        for call in app.registry.calls.values():
            call.line.end(FAULT)  # This gives the caller no notice.
        await expect(alert).to_contain_text("connection to the server was lost")
        await app.registry.close()
        await button.click()
        await expect(alert).to_contain_text("loading its models")
        app.registry.set_ready(models)
        await page.route("**/calls*", without_media)
        await button.click()
        await expect(alert).to_contain_text("Neither WebRTC nor")
        await page.route("**/calls*", lambda route: route.abort())
        await button.click()
        await expect(alert).to_contain_text("can't be reached")


async def test_another_site_can_import_the_module(start_app):
    async def blank(request):
        return web.Response(text="<button>Go</button>", content_type="text/html")

    site = web.Application()
    site.router.add_get("/", blank)
    async with TestServer(site) as other, open_page(allowed=False) as page:
        app = await start_app(origins=[origin := str(other.make_url(""))])
        await page.goto(origin)
        await page.click("button")
        script = """async (url) => {
            const { Call } = await import(`${url}/static/voxline.js`);
            const call = new Call();
            await call.connect({ microphone: false });
            call.say("Hello there.");
            return new Promise((done) => call.addEventListener("event", ({ detail }) => {
                if (detail.type === "speech.word") done([detail.text, call.state]);
            }));
        }"""
        assert await page.evaluate(script, app.url) == ["Hello", "speaking"]


async def test_the_status_tab_shows_the_servers_percentiles(app):
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await place_call(page, app.url)
        await speak(page, tone(0.5, pitch=200))
        await page.get_by_role("tab", name="Status").click()
        await expect(page.locator("#load")).to_have_text("Calls: 1 / 100")
        cells = page.get_by_role("row", name="Voice to voice").get_by_role("cell")
        await expect(cells).to_have_text([re.compile(r"^\d{3,}$")] * 3 + ["1"])
