"""The Speak tab, and the page in Chinese, in a real browser."""

import re
import wave

import numpy as np
import pytest
from playwright.async_api import expect

from support.browser import open_page
from support.speak_tab import download, speak
from support.speech import assert_says
from support.waiting import until
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio

expect.set_options(timeout=30_000)

# Plays a tone in odd-sized parts, and renders what would be heard.
OFFLINE = """async () => {
  const { Player } = await import("./static/speak/player.js");
  const context = new OfflineAudioContext(1, 48000, 24000);
  window.AudioContext = function () { return Object.assign(context, { resume: async () => {} }); };
  const player = new Player(24000);
  await player.start();
  const tone = Int16Array.from({ length: 24000 }, (_, i) => 16000 * Math.sin(i / 7));
  for (let at = 0; at < 24000; at += 777) player.add(tone.slice(at, at + 777));
  return [...(await context.startRendering()).getChannelData(0)];
}"""
# Starts a player, and notes how far ahead it schedules each part.
WATCHED_PLAYER = """async () => {
  const { Player } = await import("./static/speak/player.js");
  Object.assign(window, { player: new Player(24000), leads: [] });
  const start = AudioBufferSourceNode.prototype.start;
  AudioBufferSourceNode.prototype.start = function (at) {
    leads.push(at - this.context.currentTime);
    start.call(this, at);
  };
  await player.start();
}"""


@pytest.mark.models
async def test_a_text_is_heard_captioned_and_downloaded(server, tmp_path):
    async with open_page() as page:
        await speak(
            page, server.url, "🙂 The **children** walked to school. Then it started to rain."
        )
        await expect(page.locator("#caption .now")).to_have_text(re.compile("Then|it|started|rain"))
        await expect(page.locator("#first-audio")).to_have_text(
            re.compile(r"First audio in \d+ ms")
        )
        await expect(page.get_by_role("button", name="Stop")).to_be_disabled()
        assert not await page.locator("#caption s").count()
        pcm = read_audio(await download(page, tmp_path), HEAR_RATE, 30)
    assert_says(pcm, "the children walked to school then it started to rain")


async def test_stop_ends_the_sound_and_the_next_text_starts_clean(app, tmp_path):
    async with open_page(viewport={"width": 320, "height": 600}) as page:
        await speak(page, app.url, "<img src=x onerror=alert(1)> " + "low " * 4000)
        await expect(page.locator("#caption .now")).to_have_text("low")
        assert await page.locator("#caption img").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth") == 320
        await page.keyboard.press("Escape")
        await expect(page.get_by_role("button", name="Stop")).to_be_disabled()
        await page.get_by_label("Text", exact=True).fill("high")
        await page.keyboard.press("Control+Enter")
        await expect(page.locator("#caption span").first).to_have_text("high")
        with wave.open(str(await download(page, tmp_path))) as wav:
            assert wav.getnframes() / wav.getframerate() == pytest.approx(0.2, abs=0.01)


async def test_the_player_joins_parts_to_the_sample(app):
    async with open_page() as page:
        await page.goto(app.url)
        heard = np.array(await page.evaluate(OFFLINE))
    start = np.flatnonzero(heard)[0] - 1
    assert (
        np.abs(heard[start:][:24_000] - 16000 / 32768 * np.sin(np.arange(24_000) / 7)).max() < 1e-3
    )


async def test_the_players_buffer_grows_each_time_that_it_runs_dry(app):
    async with open_page() as page:
        await page.goto(app.url)
        await page.click("h1")
        await page.evaluate(WATCHED_PLAYER)
        for _ in range(3):
            await page.evaluate("player.add(new Int16Array(2400))")
            await until(lambda: page.evaluate("player.position >= leads.length * 0.1 - 1e-6"))
        underruns, leads = await page.evaluate("[player.underruns, leads]")
    assert underruns == 2 and leads[1] > 0.1 and leads[2] > 0.2


async def test_the_page_speaks_chinese_to_a_chinese_browser(app):
    async with open_page(allowed=False, locale="zh-CN") as page:
        await page.goto(app.url)
        await page.get_by_role("button", name="通话").click()
        await expect(page.get_by_role("alert")).to_contain_text("麦克风被禁用")
        visible = await page.locator("body").inner_text()
        await page.get_by_role("tab", name="朗读").click()
        visible += await page.locator("body").inner_text()
        assert set(re.findall("[A-Za-z]+", visible)) == {"Voxline", "English", "tones", "other"}
        await page.get_by_label("文本").fill("你好")
        await page.get_by_role("button", name="朗读").click()
        await expect(page.get_by_role("alert")).to_contain_text("无法朗读")
        await page.get_by_role("link", name="English").click()
        await expect(page.get_by_role("button", name="Speak")).to_be_visible()
