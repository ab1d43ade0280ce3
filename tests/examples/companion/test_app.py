"""The companion as its one command runs it, in Chromium, with real voices and a scripted LLM."""

import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from playwright.async_api import expect

from support.browser import HARNESS, open_page, speak
from support.call_tab import PHONE, shows_state
from support.calls import event
from support.process import running
from support.scripted_llm import scripted_llm
from support.speech import spoken
from support.waiting import WAIT_S
from voxline.probe.caller import Caller, CallError

APP = [sys.executable, str(Path(__file__).parents[3] / "examples/companion/app.py")]
ANSWER = "[very excited] Maybe a bumblebee, my pal! *sighs deeply* Mine flew off."
# Notes what each frame shows, with the gap between the lips as it is drawn.
WATCH_FACE = """() => {
  window.seen = [];
  const face = document.querySelector("#stage companion-face");
  const lips = face.shadowRoot.querySelector("path.mouth-shape[fill]");
  const gap = () => [...Array(60).keys()].filter((y) => lips.isPointInFill({ x: 3, y: y - 9.9 }));
  new MutationObserver(() => seen.push({ ...face.dataset, gap: gap().length }))
    .observe(lips, { attributes: true });
}"""
# Calls as a user who wants another prompt, and another user's memory, and returns the events.
CALL_WITH_OWN_PROMPT = """async () => {
  const { Call } = await import("/voice/static/voxline.js");
  const { api } = await import("/page/api.js");
  const wish = { user_id: "1", user_name: "Ada", character: "juniper" };
  const { key } = await api("POST", "characters/juniper/calls", { ...wish, metadata: wish });
  const [call, events] = [new Call(), []];
  const answered = new Promise((done) => call.addEventListener("event", ({ detail }) => {
    events.push(detail);
    if (detail.type === "speech.word" && detail.text === "Maybe") done();
  }));
  await call.connect({ key, microphone: false, clientData: wish });
  call.send({ type: "session.update", session: { type: "realtime", instructions: "Be a duck." } });
  call.ask("Who am I?");
  await answered;
  call.hangUp();
  return events;
}"""


def companion(llm_url, database):
    flags = ["--port=0", "--media-address=127.0.0.1", f"--database={database}"]
    flags += ["--idle-seconds=600", f"--llm-url={llm_url}", "--llm-model=scripted"]
    return running(flags, r"ready\. Open (\S+)", command=APP)


async def sign_up(page, name):
    await page.get_by_label("Your name").fill(name)
    await page.get_by_label("Password").fill("analytical engine")
    await page.get_by_role("button", name="Create an account").click()
    await expect(page.locator("#stage svg")).to_be_visible()


async def talk_and_watch_the_face(page):
    bubbles = page.locator("#captions p")
    await page.evaluate(WATCH_FACE)
    await page.get_by_role("button", name="Call Juniper").click()
    await expect(bubbles.first).to_have_text(
        "Oh, a visitor! Hello, Ada. I'm Juniper. What keeps you up tonight?"
    )
    await shows_state(page, "Listening")
    await speak(page, spoken("There is a garden behind my house.", 24_000))
    await expect(bubbles.nth(1)).to_contain_text("garden")
    await expect(bubbles.last).to_have_text("Maybe a bumblebee, my pal! Mine flew off.")
    await shows_state(page, "Listening")

    frames = await page.evaluate("seen")
    assert {"resting", "hearing", "speaking"} <= {frame["activity"] for frame in frames}
    expressions = [*dict.fromkeys(frame["expression"] for frame in frames)]
    assert expressions == ["neutral", "surprised", "happy", "curious", "excited", "sigh"]
    assert len({frame["viseme"] for frame in frames}) >= 8
    assert {frame["gap"] for frame in frames if frame["viseme"] == "PP"} == {0}
    assert max(frame["gap"] for frame in frames if frame["viseme"] == "aa") > 20


async def try_another_prompt_as_bob(page, url, prompts):
    await page.get_by_role("button", name="Sign out").click()
    await sign_up(page, "Bob")
    events = await page.evaluate(CALL_WITH_OWN_PROMPT)
    assert [event["error"]["code"] for event in events if "error" in event] == ["locked"]
    assert "playful fox" not in str(events)
    assert "playful fox" in prompts[-1] and "Bob" in prompts[-1]
    assert not any(word in prompts[-1] for word in ("duck", "garden", "Ada"))
    for route in ("client_secrets", "calls"):
        assert (await page.request.post(f"{url}/voice/v1/realtime/{route}")).status == 401


@pytest.mark.models
async def test_a_call_has_a_face_and_captions_and_is_remembered_after_a_restart(tmp_path):
    prompts, database = [], tmp_path / "companion.db"

    def script(request):
        prompts.append(str(request["messages"]))
        return [{"content": ANSWER}]

    with scripted_llm(script) as llm_url:
        async with open_page(**PHONE) as page:
            await page.add_init_script(HARNESS)
            with companion(llm_url, database) as server:
                await page.goto(server.url)
                await sign_up(page, "Ada")
                await talk_and_watch_the_face(page)
                assert await page.evaluate("document.documentElement.scrollWidth") == 375
            # The server has stopped in the middle of that call.
            await expect(page.locator("#problem")).not_to_be_empty()

            with companion(llm_url, database) as server:
                await page.goto(server.url)
                await page.get_by_role("button", name="Call Juniper").click()
                await expect(page.locator("#captions")).to_contain_text("Ada, you're back!")
                await page.get_by_label("Message").fill("<b>Where</b> was I?")
                await page.keyboard.press("Enter")
                await expect(page.locator("#captions .user")).to_have_text("<b>Where</b> was I?")
                await expect(page.locator("#captions")).to_contain_text("Maybe")
                assert "garden" in prompts[-1] and "[very excited]" in prompts[-1]
                await page.get_by_role("button", name="Hang up").click()

                await page.get_by_role("button", name="Memory").click()
                await expect(page.locator("#past-calls")).to_contain_text("garden")
                await page.get_by_role("button", name="Close").click()
                await try_another_prompt_as_bob(page, server.url, prompts)

                await page.get_by_role("button", name="Memory").click()
                await expect(page.locator("#past-calls")).to_contain_text("Who am I?")
                page.once("dialog", lambda dialog: dialog.accept())
                await page.get_by_role("button", name="Forget all of it").click()
                await expect(page.locator("#past-calls")).to_be_empty()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A companion whose answer is so long that a test ends while it is still being spoken."""
    with (
        scripted_llm(lambda _: [{"content": "Bees are busy all summer long. " * 30}]) as llm_url,
        companion(llm_url, tmp_path_factory.mktemp("site") / "companion.db") as server,
    ):
        yield server


async def tell_of_bees(page):
    await page.get_by_role("button", name="Call Juniper").click()
    await expect(page.locator("#captions")).to_contain_text("Oh, a visitor!")
    await page.get_by_label("Message").fill("I keep bees.")
    await page.keyboard.press("Enter")
    await expect(page.locator("#captions")).to_contain_text("Bees are")


@pytest.mark.models
async def test_forgetting_or_signing_out_in_another_tab_ends_the_call(site):
    async with open_page() as page:
        await page.goto(site.url)
        await sign_up(page, "Ada")
        await tell_of_bees(page)
        other = await page.context.new_page()
        await other.goto(site.url)
        await other.get_by_role("button", name="Memory").click()
        await expect(other.locator("#past-calls")).to_contain_text("I keep bees.")
        other.once("dialog", lambda dialog: dialog.accept())
        await other.get_by_role("button", name="Forget all of it").click()
        await expect(page.locator("#problem")).to_contain_text("so that Juniper could forget")
        await expect(page.locator("#captions")).to_be_empty()

        await tell_of_bees(page)  # She greets a stranger again.
        await other.get_by_role("button", name="Close").click()
        await other.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_role("button", name="Sign in")).to_be_visible()


@pytest.mark.models
async def test_the_server_ends_just_those_calls_whatever_their_page_does(site):
    def browser():
        return aiohttp.ClientSession(site.url, cookie_jar=aiohttp.CookieJar(unsafe=True))

    async def dial(http, character):
        answer = await http.post(f"/api/characters/{character}/calls", json={})
        return Caller(f"{site.url}/voice/offer", key=(await answer.json())["key"])

    async def goes_on(caller):
        count = len(caller.events_of("session.updated"))
        caller.send({"type": "session.update", "session": {"type": "realtime"}})
        return await event(caller, "session.updated", count + 1)

    grace = {"name": "Grace", "password": "analytical engine"}
    async with browser() as laptop, browser() as phone:
        await laptop.post("/api/users", json=grace)
        await phone.post("/api/session", json=grace)
        kept_for_later = await dial(laptop, "juniper")
        async with await dial(phone, "otto") as on_phone:
            async with await dial(laptop, "juniper") as on_laptop:
                on_laptop.send_text("Tell me of bees.")
                await event(on_laptop, "response.created", 2)
                await laptop.delete("/api/session")
                assert await on_laptop.until(on_laptop.has_ended, WAIT_S)
            with pytest.raises(CallError, match="sign in"):
                await kept_for_later.__aenter__()
            await phone.delete("/api/characters/juniper/memory")
            assert await goes_on(on_phone)

            await laptop.post("/api/session", json=grace)
            await laptop.delete("/api/characters/otto/memory")
            assert await on_phone.until(on_phone.has_ended, WAIT_S)


@pytest.mark.parametrize(
    ("flag", "reason"),
    [("--llm-url=http://127.0.0.1/v1", "needs --llm-model"), ("--database=.", "the database")],
)
def test_a_bad_flag_is_named_before_any_model_loads(flag, reason, tmp_path):
    command = [*APP, "--database=companion.db", flag]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and reason in done.stderr and "Traceback" not in done.stderr
