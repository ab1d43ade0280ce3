"""OpenAI's own clients, unmodified, with real speech both ways."""

import asyncio
import base64

import numpy as np
import pytest
from openai import AsyncOpenAI
from openai.types.realtime import ClientSecretCreateResponse

from support import waiting
from support.browser import heard_by, speak
from support.calls import check_standard
from support.front_ends import example, front_end
from support.scripted_llm import STORY
from support.speech import assert_says, spoken
from support.waiting import WAIT_S
from voxline.media.audio import SEND_RATE, to_pcm16
from voxline.media.webrtc.peer import Peer

pytestmark = pytest.mark.models

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}
WATCH = """session => {
  [window.events, window.errors] = [[], []];
  session.on("transport_event", (event) => events.push(event));
  session.on("error", (error) => errors.push(JSON.stringify(error)));
}"""
PACKETS = """async () => {
  const stats = await app.session.transport.connectionState.peerConnection.getStats();
  return [...stats.values()].find((one) => one.type === "inbound-rtp").packetsReceived;
}"""


@pytest.fixture
async def sdk(tool_server):
    async with AsyncOpenAI(base_url=f"{tool_server.url}/v1", api_key="sk-test") as sdk:
        yield sdk


async def seen(page, kind, count=1):
    await page.wait_for_function(f"events.filter(e => e.type === '{kind}').length >= {count}")


async def said(page):
    texts = "app.session.history.map(i => i.output ?? i.content[0].transcript ?? i.content[0].text)"
    return await page.evaluate(texts)


async def test_the_agents_sdk_talks_interrupts_and_calls_a_tool(tool_server, sdk, tmp_path):
    story, weather = spoken("Tell me a long story."), spoken("What is the weather in Paris?")
    secret = await sdk.realtime.client_secrets.create()
    async with front_end(example("guides/front-ends.md", "js", "RealtimeSession")) as page:
        await page.evaluate(f"({WATCH})(app.session)")
        await page.evaluate("args => app.connect(...args)", [tool_server.url, secret.value])
        await page.evaluate("""() => {
          const [{track}] = app.session.transport.connectionState.peerConnection.getReceivers();
          return Object.assign(new Audio(), {srcObject: new MediaStream([track])}).play();
        }""")
        await speak(page, story)
        await seen(page, "output_audio_buffer.started")
        packets = await page.evaluate(PACKETS)

        async def has_heard_a_few_words():
            return await page.evaluate(PACKETS) >= packets + 100

        await waiting.until(has_heard_a_few_words)
        await speak(page, weather)
        await seen(page, "response.done", 3)
        heard = await heard_by(page, tmp_path)
        assert "upon a time" in heard and "sunny" in heard and "mountains" not in heard
        _, cut, question, result, answer = await said(page)
        assert STORY.startswith(cut) and 20 < len(cut) < len(STORY) / 2
        assert "weather" in question and result == "sunny"
        assert answer == "The weather there is sunny today."

        await page.evaluate("app.session.sendMessage('Another story.')")
        await seen(page, "output_audio_buffer.started", 3)
        await page.evaluate("app.session.interrupt()")
        await seen(page, "response.done", 4)
        await page.evaluate("app.session.updateHistory(history => history.slice(1))")
        await seen(page, "conversation.item.deleted")
        assert await page.evaluate("errors") == []
        check_standard(await page.evaluate("events"))


async def test_the_agents_sdk_works_over_a_websocket_too(tool_server, sdk):
    module = """
      import { RealtimeAgent, RealtimeSession } from "@openai/agents-realtime";
      const agent = new RealtimeAgent({ name: "Guide" });
      export const session = new RealtimeSession(agent, { transport: "websocket" });
    """
    url = tool_server.url.replace("http", "ws") + "/v1/realtime"
    secret = await sdk.realtime.client_secrets.create()
    async with front_end(module) as page:
        await page.evaluate(f"({WATCH})(app.session)")
        await page.evaluate("o => app.session.connect(o)", {"url": url, "apiKey": secret.value})
        await page.evaluate("app.session.sendMessage('A story.')")
        await seen(page, "response.output_audio.delta")
        await seen(page, "response.output_audio.delta", 100)  # It says a few words.
        await page.evaluate("app.session.interrupt()")
        await seen(page, "conversation.item.retrieved")
        assert (await said(page))[1].startswith("Once upon a time")
        assert await page.evaluate("errors") == []
        check_standard(await page.evaluate("events"))


async def test_the_python_sdk_talks_interrupts_and_calls_a_tool(sdk):
    story, weather = spoken("Tell me a long story."), spoken("What is the weather in Paris?")
    events = []

    async def until(kind):
        async with asyncio.timeout(WAIT_S):
            while True:
                events.append(event := await call.recv())
                if event.type == kind:
                    return event

    async def talk(pcm):
        for start in range(0, len(pcm), SEND_RATE // 10):
            audio = to_pcm16(pcm[start : start + SEND_RATE // 10])
            await call.input_audio_buffer.append(audio=base64.b64encode(audio).decode())
            await asyncio.sleep(0.1)  # A microphone gives its audio in real time.

    async with sdk.realtime.connect(
        model="gpt-realtime", extra_query={"voxline_events": "true"}
    ) as call:
        await call.session.update(session={"type": "realtime", "tools": [WEATHER]})
        await talk(story)
        item_id = (await until("response.output_audio.delta")).item_id
        for _ in range(8):
            await until("speech.word")
        await talk(weather)
        await until("input_audio_buffer.speech_started")
        await call.conversation.item.truncate(item_id=item_id, content_index=0, audio_end_ms=100)
        await call.conversation.item.retrieve(item_id=item_id)
        asked = await until("response.function_call_arguments.done")
        output = {"type": "function_call_output", "call_id": asked.call_id, "output": "sunny"}
        await call.conversation.item.create(item=output)
        await call.response.create()
        await until("response.done")
        last = (await until("response.done")).response

    def of(kind):
        return [event for event in events if event.type == kind]

    assert of("response.done")[0].response.status_details.reason == "turn_detected"
    assert of("conversation.item.retrieved")[0].item.content[0].transcript == "Once"
    deltas = [d.delta for d in of("response.output_audio.delta") if d.response_id == last.id]
    pcm = np.frombuffer(b"".join(map(base64.b64decode, deltas)), "<i2") / np.float32(32768)
    assert_says(pcm, "The weather there is sunny today.", SEND_RATE)
    assert not of("error")
    check_standard([event.to_dict(warnings=False) for event in events])


async def test_the_python_sdk_mints_places_steers_and_hangs_up(sdk):
    session = {"type": "realtime", "instructions": "Be brief."}
    secret = await sdk.realtime.client_secrets.create(session=session)
    assert (
        ClientSecretCreateResponse.model_validate(secret.to_dict()).session.instructions
        == "Be brief."
    )
    async with Peer(["127.0.0.1"], lambda: None, lambda packet: None) as peer:
        placed = await sdk.realtime.calls.create(sdp=await peer.offer(), session=session)
        await peer.accept(placed.text)
        call_id = placed.response.headers["Location"].rpartition("/")[2]
        async with sdk.realtime.connect(call_id=call_id) as side:
            assert (await side.recv()).session.instructions == "Be brief."
            await sdk.realtime.calls.hangup(call_id)
            assert [event.type async for event in side] == []


async def test_the_python_example(tool_server):
    exec(example("guides/front-ends.md", "python", "AsyncOpenAI"), names := {})
    answer = await names["ask"](tool_server.url, "sk-test", "What is the capital of France?")
    assert answer == "The capital of France is Paris."
