"""Browsers that call an agent from a setup function, which is locked."""

import json

import pytest
from playwright.async_api import expect

from support.browser import HARNESS, PAGE_ORIGIN, open_page
from support.call_tab import NO_WEBRTC, place_call, type_message
from support.front_ends import example, front_end
from voxline.agent import Agent, CallRefusedError

KEY = "sk-test"


async def echo(call, event):
    if event["type"] == "message":
        call.send({"got": event["data"], "topic": call.client_data["topic"]})


async def setup(call):
    match call.client_data.get("topic"):
        case "closed":
            raise CallRefusedError("We are <b>closed</b>. 明天见。")
        case "broken":
            raise KeyError("SECRET")
        case topic:
            return Agent(instructions="SECRET", greeting=f"About {topic}.", on_event=echo)


@pytest.fixture
async def site(start_app):
    """The server's URL, and a client secret."""
    app = await start_app(setup, keys=[KEY], origins=[PAGE_ORIGIN])
    headers = {"Authorization": f"Bearer {KEY}"}
    minted = await app.http.post("/v1/realtime/client_secrets", headers=headers)
    return app.url, (await minted.json())["value"]


@pytest.mark.logs_error("The setup function failed")
@pytest.mark.parametrize("script", ["", NO_WEBRTC], ids=["webrtc", "websocket"])
async def test_the_page_passes_its_query_on_and_words_a_refusal(site, script):
    url, secret = site
    async with open_page() as page:
        await page.add_init_script(HARNESS + script)
        for topic, shown in [
            ("closed", "We are <b>closed</b>. 明天见。"),
            ("broken", "could not take"),
        ]:
            await page.goto(f"{url}/?topic={topic}#key={secret}")
            await page.locator("#call").click()
            await expect(page.locator("#problem")).to_contain_text(shown)
        await place_call(page, f"{url}/?topic=tea+%26+cake#key={secret}")
        await expect(page.locator(".agent .played")).to_have_text("About tea & cake.")
        await type_message(page, "Hello?")
        await expect(page.locator(".agent .played").last).to_have_text("An answer.")
        await page.get_by_label("Voice").select_option("other")
        await page.locator("#text").fill("Again?")
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator(".agent .played")).to_have_count(3)
        await expect(page.locator("#problem")).to_be_hidden()


@pytest.mark.parametrize("transport", ["webrtc", "websocket"])
async def test_openais_sdk_connects_though_its_instructions_are_refused(site, models, transport):
    url, secret = site
    module = """
      import { RealtimeAgent, RealtimeSession } from "@openai/agents-realtime";
      const agent = new RealtimeAgent({ name: "Guide", instructions: "FORGED" });
      export const session = new RealtimeSession(agent, { transport: "TRANSPORT" });
      export const events = [];
      session.on("transport_event", (event) => events.push(event));
      session.on("error", () => {});
    """.replace("TRANSPORT", transport)
    route = f"{url}/v1/realtime/calls" if transport == "webrtc" else f"ws{url[4:]}/v1/realtime"
    async with front_end(module) as page:
        await page.evaluate("o => app.session.connect(o)", {"url": route, "apiKey": secret})
        await page.evaluate("app.session.sendMessage('Hello?')")
        await page.wait_for_function("JSON.stringify(app.session.history).includes('An answer.')")
        events = await page.evaluate("app.events")
    assert {event["error"]["code"] for event in events if event["type"] == "error"} == {"locked"}
    assert "SECRET" not in json.dumps(events)
    assert models.llm.prompts[-1][0]["content"] == "SECRET"


async def test_pipecats_client_sends_its_data_and_exchanges_messages(site):
    url, secret = site
    connect = """async ([server, secret]) => {
      window.messages = [];
      app.client.on("serverMessage", (data) => messages.push(data));
      const headers = new Headers({ Authorization: `Bearer ${secret}` });
      const endpoint = `${server}/api/offer`, requestData = { topic: "tea" };
      await app.client.connect({ webrtcRequestParams: { endpoint, headers, requestData } });
      app.client.sendClientMessage("pour", { cups: 2 });
    }"""
    async with front_end(example("guides/front-ends.md", "js", "PipecatClient")) as page:
        await page.evaluate(connect, [url, secret])
        await page.wait_for_function("messages.length")
        messages = await page.evaluate("messages")
    assert messages == [{"got": {"t": "pour", "d": {"cups": 2}}, "topic": "tea"}]
