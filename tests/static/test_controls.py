"""The Call tab's buttons, keys and microphone do what the page shows."""

import pytest
from playwright.async_api import expect

from support.browser import HARNESS, finish_speaking, open_page, speak
from support.call_tab import (
    NO_WEBRTC,
    answer_held_back,
    place_call,
    shows_state,
    type_message,
)
from support.fakes import tone
from support.waiting import until

QUESTION = tone(0.4, pitch=200)
TRANSPORTS = pytest.mark.parametrize("script", ["", NO_WEBRTC], ids=["webrtc", "websocket"])
# Makes the harness's microphone one that can be unplugged.
PLUGGABLE = """
const harnessed = navigator.mediaDevices.getUserMedia;
let isPlugged = true;
navigator.mediaDevices.getUserMedia = async (constraints) => {
  if (!isPlugged) throw new DOMException("", "NotFoundError");
  const stream = await harnessed(constraints);
  [window.track] = stream.getTracks();
  return stream;
};
window.unplug = () => {
  isPlugged = false;
  track.stop();
  track.dispatchEvent(new Event("ended"));
};
window.plug = () => {
  isPlugged = true;
  navigator.mediaDevices.dispatchEvent(new Event("devicechange"));
};
"""


@TRANSPORTS
async def test_choices_made_while_connecting_apply_and_pushed_speech_is_shown(app, models, script):
    models.stt.caption = "Why is it"
    async with open_page() as page:
        await page.add_init_script(HARNESS + PLUGGABLE + script)
        await page.goto(app.url)
        async with answer_held_back(page):
            await page.get_by_label("Push to talk").check()
            await page.get_by_label("Voice").select_option("other")
            assert not await page.evaluate("track.enabled")
        await shows_state(page, "Listening")
        [call] = app.registry.calls.values()
        await until(lambda: call.conversation.config.push_to_talk)
        await page.keyboard.down("Space")
        await speak(page, tone(2, pitch=200))
        await expect(page.locator(".you.pending p")).to_have_text("Why is")
        await finish_speaking(page)  # The fake's caption comes before a word's worth of voice.
        await page.keyboard.up("Space")
        await expect(page.locator(".agent .played")).to_have_text("An answer.")
        await expect(page.locator("article h2")).to_have_text(["You", "Agent"])
        await expect(page.locator(".you p")).to_have_text("Why?")
    assert models.voices.get("other").voice.chunks


@pytest.mark.parametrize("choice", ["true", "false", 1])
async def test_a_push_to_talk_that_is_no_boolean_leaves_the_microphone_working(app, choice):
    async with open_page() as page:
        await page.goto(app.url)
        script = """async (pushToTalk) => {
          const call = new (await import("/static/voxline.js")).Call();
          await call.connect({ pushToTalk });
          return [call.microphone.getTracks()[0].enabled, !call.session.audio.input.turn_detection];
        }"""
        assert await page.evaluate(script, choice) == [True, choice == "true"]


async def test_space_and_enter_talk_whenever_the_hint_says_so(app):
    async with open_page() as page:
        hint, held = page.locator("#hint"), page.locator("#talk-button[aria-pressed=true]")
        await page.add_init_script(HARNESS)
        await page.goto(app.url)
        await page.get_by_label("Push to talk").check()
        await place_call(page)
        places = ["#call", "#mute", "#voice", "#call-tab", "#text", "#compose button", "#language"]
        for place, key in [*((one, "Space") for one in places), ("#talk-button", "Enter")]:
            await page.locator(place).focus()
            await expect(hint).to_have_text("Hold the button or the space bar to talk.")
            await page.keyboard.down(key)
            await expect(held, place).to_be_visible()
            await page.keyboard.up(key)
            await expect(held).to_have_count(0)
        await page.get_by_label("Message").press_sequentially("a b")
        await expect(page.get_by_label("Message")).to_have_value("a b")
        await expect(hint).to_have_text("Hold the button to talk.")
        await page.get_by_label("Push to talk").press("Space")
        await expect(hint).to_have_text("Go ahead and speak.")


async def test_the_hint_offers_no_interruption_to_one_who_is_not_heard(app, models):
    models.llm.script = ["word " * 200]
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await place_call(page, app.url)
        await type_message(page, "Go on.")
        await expect(page.locator("#hint")).to_have_text("Just talk to interrupt.")
        await page.get_by_role("button", name="Mute").click()
        await expect(page.locator("#hint")).to_have_text("The agent can't hear you.")
        await shows_state(page, "Speaking")


@TRANSPORTS
async def test_a_lost_microphone_is_reported_and_used_again_when_it_is_back(app, script):
    async with open_page() as page:
        await page.add_init_script(HARNESS + PLUGGABLE + script)
        await place_call(page, app.url)
        await page.evaluate("unplug()")
        await shows_state(page, "No microphone")
        await expect(page.get_by_role("alert")).to_contain_text("microphone was disconnected")
        await page.evaluate("plug()")
        await shows_state(page, "Listening")
        await expect(page.locator("#problem")).to_be_hidden()
        await speak(page, QUESTION)
        await expect(page.locator(".you p")).to_have_text("Why?")


async def test_a_microphone_whose_permission_is_withdrawn_is_reported(app):
    async with open_page(flags=["--deny-permission-prompts"]) as page:
        await place_call(page, app.url)
        await page.context.clear_permissions()
        await expect(page.get_by_role("alert")).to_contain_text("disconnected or blocked")
        await page.context.grant_permissions(["microphone"])
        await expect(page.locator("#problem")).to_be_hidden()


async def test_a_double_click_acts_once(app):
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await page.goto(app.url)
        await page.locator("#call").dblclick()
        await shows_state(page, "Listening")
        await page.locator("#call").dblclick()
        await shows_state(page, "Call ended")


async def test_switching_the_language_keeps_the_call_and_all_text(app, models):
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await place_call(page, app.url)
        await type_message(page, "Call")  # A text that the page has a translation for.
        await expect(page.locator(".agent .played")).to_have_text("An answer.")
        await page.get_by_label("Message").fill("Half a")
        await page.get_by_role("tab", name="Speak").click()
        await page.locator("#script").fill("A pasted text.")
        await page.get_by_role("link", name="中文").click()
        await expect(page.get_by_label("文本", exact=True)).to_have_value("A pasted text.")
        assert page.url.endswith("?lang=zh-Hans#speak")
        await page.get_by_role("tab", name="通话").click()
        await shows_state(page, "正在听")
        await expect(page.locator("article")).to_contain_text(["你Call", "助手An answer."])
        await expect(page.get_by_placeholder("也可以输入消息")).to_have_value("Half a")
        await page.get_by_role("link", name="English").click()
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator("article h2")).to_have_text(["You", "Agent"] * 2)
    assert [one["content"] for one in models.llm.prompts[-1][1:]] == [
        "Call",
        "An answer.",
        "Half a",
    ]
