"""The page with a server that has a key."""

from urllib.parse import quote

from playwright.async_api import expect

from support.browser import HARNESS, open_page
from support.call_tab import NO_WEBRTC, place_call, shows_state, type_message

BASE64_KEY, ODD_KEY = "a+b/c9==", 'x&y#(z)"é钥%41'


async def test_any_key_works_from_a_link_over_http_and_websockets(start_app):
    app = await start_app(keys=[BASE64_KEY, ODD_KEY, "50%"])
    async with open_page() as page:
        await page.add_init_script(HARNESS + NO_WEBRTC)
        for linked in (BASE64_KEY, ODD_KEY.replace("%", "%25"), quote(ODD_KEY), "50%"):
            await place_call(page, f"{app.url}/#key={linked}")
            await expect(page.locator("#route")).to_contain_text("WebSocket")
            assert "key" not in page.url
            await page.get_by_role("button", name="Hang up").click()
        await page.get_by_role("tab", name="Speak").click()
        await page.goto(f"{app.url}/#key={BASE64_KEY}")
        await page.locator("#script").fill("Hello there.")
        await page.keyboard.press("Control+Enter")
        await expect(page.locator("#first-audio")).to_contain_text("ms")


async def test_a_missing_wrong_or_expired_key_can_be_replaced_on_the_page(start_app):
    app = await start_app(keys=[BASE64_KEY])
    async with open_page() as page:
        problem, field = page.locator("#key-problem"), page.get_by_label("Key or link")
        await page.goto(app.url)
        await expect(problem).to_contain_text("needs a key. Ask whoever runs it")
        await type_message(page, "Hello?")
        await expect(field).to_be_focused()
        for given, advice in [
            ("wrong/+=", "does not accept this key. Ask"),
            (f"{app.url}/#key=ek_vx_old", "link has expired. Ask"),
        ]:
            await field.fill(given)
            await field.press("Enter")
            await expect(problem).to_contain_text(advice)
            assert not {"wrong/+=", "Bearer"} & {*(await page.inner_text("body")).split()}
        await field.fill(f" {BASE64_KEY} ")
        await page.get_by_role("button", name="Use key").click()
        await expect(field).to_be_hidden()
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator(".you p")).to_have_text("Hello?")
        await expect(page.locator(".agent .played")).to_have_text("An answer.")


async def test_a_client_secrets_settings_hold_until_the_user_chooses(app, models):
    audio = {"output": {"voice": "other", "speed": 1.25}, "input": {"turn_detection": None}}
    minted = await app.http.post("/v1/realtime/client_secrets", json={"session": {"audio": audio}})
    async with open_page() as page:
        await page.add_init_script(HARNESS)
        await page.goto(f"{app.url}/#key={(await minted.json())['value']}")
        await expect(page.get_by_label("Voice")).to_be_enabled()
        await place_call(page)
        [call] = app.registry.calls.values()
        speech = (config := call.conversation.config).response.speech
        assert (speech.runner.voice.name, speech.speed, config.push_to_talk) == (
            "other",
            1.25,
            True,
        )
        await expect(page.get_by_label("Voice")).to_have_value("other")
        await expect(page.get_by_role("button", name="Hold to talk")).to_be_visible()
        await page.get_by_label("Voice").select_option("tones")
        await type_message(page, "Hello?")
        await expect(page.locator(".agent .played")).to_have_text("An answer.")
        await shows_state(page, "Listening")
    assert models.voices.get("tones").voice.chunks
