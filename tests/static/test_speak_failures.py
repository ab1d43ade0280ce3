"""What the Speak tab tells its user when a text is refused, left out or cut off."""

import asyncio
import threading
import wave
from dataclasses import replace

import pytest
from playwright.async_api import expect

from support.browser import open_page
from support.fakes import ToneVoice, speak_with
from support.speak_tab import Proxy, download, has_ended, speak, speak_again
from voxline.server.auth.client_secrets import PREFIX
from voxline.server.calls import admission
from voxline.tts.speech import SpeechStream


@pytest.fixture
async def page():
    async with open_page() as page:
        yield page


@pytest.fixture
def slow_voice(models):
    """Makes the voice stall at a sentence that begins with "Wait"."""
    may_go_on = threading.Event()

    class Stalling(ToneVoice):
        def synthesize(self, phrase):
            if phrase.text.startswith("Wait"):
                may_go_on.wait(30)
            yield from super().synthesize(phrase)

    speak_with(models, Stalling())
    yield may_go_on
    may_go_on.set()


async def tells(page, words):
    await expect(page.locator("#speak-problem")).to_contain_text(words)


def seconds_of(path):
    assert path.read_bytes().count(b"RIFF") == 1
    with wave.open(str(path)) as wav:
        return wav.getnframes() / wav.getframerate()


async def test_each_refusal_is_named_and_a_good_key_then_works(
    page, start_app, models, monkeypatch
):
    app = await start_app(keys=["a+b/c="])
    await speak(page, app.url, "low")
    await tells(page, "needs a key")
    for key, words in (("wrong", "does not accept this key"), (f"{PREFIX}old", "expired")):
        await speak(page, f"{app.url}/#key={key}", "low")
        await tells(page, words)
    app.registry._models = None
    await speak(page, f"{app.url}/#key=a+b/c=", "low")
    await tells(page, "loading its models")
    app.registry.set_ready(models)
    with monkeypatch.context() as patch:
        patch.setattr(admission, "MAX_STREAMS", 0)
        await speak_again(page, "low")
        await tells(page, "busy")
    await speak_again(page, "low")
    await expect(page.locator("#caption span").first).to_have_text("low")
    await expect(page.locator("#speak-problem")).to_be_hidden()


async def test_a_blocked_websocket_is_told_from_a_server_that_is_gone(page, app):
    await page.add_init_script(
        "WebSocket = class extends WebSocket { constructor(url) { super(url + '/blocked'); } };"
    )
    async with Proxy(app.http.port) as proxy:
        await speak(page, proxy.url, "low")
        await tells(page, "check for a proxy")
    await speak_again(page, "low")
    await tells(page, "can't be reached")


async def test_blank_text_is_answered(page, app):
    for blank in ("", " \n "):
        await speak(page, app.url, blank)
        await tells(page, "Type some text")
        await expect(page.locator("#script")).to_be_focused()


@pytest.mark.logs_error("boom")
async def test_text_that_was_left_out_is_not_marked_as_spoken(page, app, tmp_path):
    await page.goto(f"{app.url}/#speak")
    for text, left_out, name in (
        ("**Low** high.", [], "speech.wav"),
        ("Low Привет мир high. Пока", ["Привет мир", "Пока"], "speech-incomplete.wav"),
        ("Low boom high. Next.", ["boom high"], "speech-incomplete.wav"),
    ):
        await speak_again(page, text)
        await has_ended(page)
        assert await page.locator("#caption s").all_inner_texts() == left_out
        assert await page.locator("#caption").text_content() == text
        assert (await download(page, tmp_path)).name == name
        assert await page.locator("#speak-notice").is_visible() == bool(left_out)


@pytest.mark.parametrize(
    ("cause", "words"), [("stop", None), ("death", "was lost"), ("hang", "can't be reached")]
)
async def test_a_download_that_is_cut_off_says_so(page, app, slow_voice, tmp_path, cause, words):
    async with Proxy(app.http.port) as proxy:
        await speak(page, proxy.url, "Low high.\n\nWait for it.")
        await expect(page.locator("#caption .now")).to_have_text("high.")
        if cause == "stop":
            await page.get_by_role("button", name="Stop").click()
        else:
            proxy.die() if cause == "death" else proxy.flowing.clear()
            await tells(page, words)
        await has_ended(page)
        path = await download(page, tmp_path)
    assert path.name == "speech-incomplete.wav"
    await expect(page.locator("#speak-notice")).to_have_text(
        f"The download is cut off after {seconds_of(path):.1f} s."
    )
    await expect(page.locator("#caption .ahead")).to_have_text("Wait for it.")


async def test_a_slow_voice_is_not_taken_for_a_dead_server(page, app, slow_voice):
    pongs = asyncio.Queue()

    def note(frame):
        if frame == '{"type": "pong"}':
            pongs.put_nowait(frame)

    page.on("websocket", lambda socket: socket.on("framereceived", note))
    await speak(page, app.url, "Low high.\n\nWait for it.")
    await asyncio.wait_for(pongs.get(), 30)
    slow_voice.set()
    await has_ended(page)
    await expect(page.locator("#caption .ahead")).to_be_empty()
    await expect(page.locator("#speak-problem")).to_be_hidden()


async def test_a_refused_voice_gives_no_audio_and_spoils_no_later_file(page, app, tmp_path):
    await page.goto(f"{app.url}/#speak")
    await page.locator("#voice").select_option("other")
    await page.evaluate("voice.selectedOptions[0].value = 'gone'")
    await speak_again(page, "Low. High. Low.")
    await tells(page, "voice")
    await has_ended(page)
    await expect(page.get_by_role("button", name="Download")).to_be_disabled(timeout=1000)
    await page.locator("#voice").select_option("tones")
    await speak_again(page, "Low. High.")
    await has_ended(page)
    assert seconds_of(await download(page, tmp_path)) == pytest.approx(0.7, abs=0.02)


async def test_default_means_the_servers_setting_even_after_another_choice(
    page, app, models, monkeypatch
):
    asked = []

    def note(options, *others):
        asked.append((options.runner.voice.name, options.speed))
        return SpeechStream(options, *others)

    monkeypatch.setattr("voxline.server.speech.socket.SpeechStream", note)
    models.speech_options = replace(models.speech_options, speed=1.1)
    await page.goto(f"{app.url}/#speak")
    for voice, speed in (("other", "2"), ("", "")):
        await page.locator("#voice").select_option(voice)
        await page.locator("#speed").select_option(speed)
        await speak_again(page, "low")
        await has_ended(page)
    assert asked == [("other", 2), ("tones", 1.1)]


async def test_a_phone_shows_the_caption_and_the_messages_in_either_language(app):
    async with open_page(viewport={"width": 375, "height": 553}) as page:
        await speak(page, app.url, "Low Привет high.")
        await has_ended(page)
        await page.get_by_role("link", name="中文").click()
        await expect(page.locator("#speak-notice")).to_contain_text("被略过")
        await tells(page, "无法朗读")
        for name in ("#speak", "#speak-problem", "#caption s", "#speak-notice", "#first-audio"):
            await expect(page.locator(name)).to_be_in_viewport(ratio=1)
