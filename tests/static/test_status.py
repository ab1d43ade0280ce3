"""The Status tab, in a real browser."""

from playwright.async_api import expect

from support.browser import open_page
from support.calls import event, say, typed
from support.speak_tab import Proxy, has_ended, speak


def count_of(page, row):
    return page.get_by_role("row", name=row).locator("td").last


async def test_the_speech_api_is_counted(app):
    await (await app.http.post("/v1/audio/speech", json={"input": "low"})).read()
    async with open_page() as page, app.http.ws_connect("/v1/audio/speech/stream"):
        await speak(page, app.url, "Low. High.")
        await has_ended(page)
        await page.get_by_role("tab", name="Status").click()
        await expect(count_of(page, "Speech API")).to_have_text("2")
        await expect(page.locator("#speech-load")).to_have_text("Speech streams: 1")
        await expect(count_of(page, "First audio")).to_have_text("–")
    metrics = await (await app.http.get("/metrics")).text()
    assert "voxline_speech_first_audio_seconds_count 2.0" in metrics


async def test_a_reply_shows_in_each_stage_that_it_passed(app, caller):
    await say(caller, "low")
    await event(caller, "response.done")
    caller.send(typed("Why?"))
    caller.send({"type": "response.create"})
    counts = {"Synthesis": "2", "Playout": "2", "Language model": "1", "Transcription": "–"}
    async with open_page() as page:
        await page.goto(f"{app.url}/#status")
        for row, count in counts.items():
            await expect(count_of(page, row)).to_have_text(count)


async def test_a_hung_servers_figures_go_and_come_back_with_it(app):
    async with open_page() as page, Proxy(app.http.port) as proxy:
        await page.goto(f"{proxy.url}/#status")
        await expect(page.locator("#load")).to_contain_text("Calls: 0")
        proxy.flowing.clear()
        await expect(page.locator("#status-problem")).to_contain_text("not answering")
        assert not await page.locator("#figures tr").count()
        await expect(page.locator("#load")).to_be_hidden()
        proxy.flowing.set()
        await expect(page.locator("#load")).to_contain_text("Calls: 0")
        await expect(page.locator("#status-problem")).to_be_hidden()


async def test_the_figures_need_the_key_and_follow_the_language(start_app):
    app = await start_app(keys=["a+b/c="])
    async with open_page(viewport={"width": 375, "height": 553}) as page:
        await page.goto(f"{app.url}/#status")
        await expect(page.locator("#status-problem")).to_contain_text("server's own key")
        await page.evaluate("location.hash = 'key=a+b/c='")
        await expect(page.get_by_role("row", name="Event-loop lag")).to_be_in_viewport(ratio=1)
        await page.get_by_role("link", name="中文").click()
        await expect(page.get_by_role("row", name="语音接口")).to_be_visible()
