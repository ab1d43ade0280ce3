"""Pipecat's clients: the real one in Chromium, and its messages one by one on fake models."""

import asyncio
import contextlib
from functools import partial

import pytest

from support.browser import heard_by, speak
from support.calls import event
from support.fakes import sound
from support.front_ends import example, front_end
from support.socket_caller import on_socket
from support.speech import spoken
from support.waiting import WAIT_S, until
from voxline.media.webrtc import peer as peer_module
from voxline.media.webrtc.peer import Peer
from voxline.probe.base_caller import BaseCaller
from voxline.probe.caller import Caller

WATCH = """() => {
  window.events = [];
  const names = ["botReady", "userStartedSpeaking", "userStoppedSpeaking", "userTranscript",
    "botStartedSpeaking", "botStoppedSpeaking", "botOutput", "botTtsText", "error",
    "botLlmStopped",
    "messageError", "disconnected"];
  for (const name of names) app.client.on(name, (data) => events.push({name, data}));
}"""

# The client does not always announce a new connection's track: it forgets it if the old one ends
# before the new one's first packet has come.
PLAY = """() => {
  const {track} = app.client.transport.pc.getReceivers()[0];
  return Object.assign(new Audio(), {srcObject: new MediaStream([track])}).play();
}"""


async def seen(page, name, count=1):
    found = f"events.filter(e => e.name === '{name}').map(e => e.data)"
    await page.wait_for_function(f"{found}.length >= {count}")
    return await page.evaluate(found)


@pytest.mark.models
async def test_the_real_client_holds_a_conversation_and_reconnects(tool_server, tmp_path):
    story, question = spoken("Tell me a long story."), spoken("What is the capital of France?")
    async with front_end(example("guides/front-ends.md", "js", "PipecatClient")) as page:
        requests = []
        page.on(
            "response", lambda response: requests.append((response.request.method, response.status))
        )
        await page.evaluate(WATCH)
        await page.evaluate("args => app.connect(...args)", [tool_server.url, "sk-test"])
        await speak(page, story)
        await seen(page, "botTtsText", 6)
        await speak(page, question)
        await seen(page, "botStoppedSpeaking", 2)
        heard = await heard_by(page, tmp_path)
        assert "upon a time" in heard and "paris" in heard and "mountains" not in heard
        finals = [one["text"] for one in await seen(page, "userTranscript") if one["final"]]
        assert finals[1:] == ["What is the capital of France?"]
        last = (await seen(page, "botOutput"))[-1]
        assert (last["text"], last["spoken_status"]) == (
            "The capital of France is Paris.",
            "completed",
        )
        assert ("PATCH", 200) in requests

        # In this order: after a new offer on the old connection, the client may skip any other.
        for count, anew in [(3, "true"), (4, "false")]:
            await page.wait_for_function("!app.client.transport.isReconnecting")
            await page.evaluate(f"app.client.transport.attemptReconnection({anew})")
            await page.wait_for_function("app.client.transport.dc.readyState === 'open'")
            await page.evaluate(PLAY)
            await page.evaluate("app.client.sendText('And of France?')")
            await seen(page, "botLlmStopped", count)
        assert "paris" in await heard_by(page, tmp_path)
        await page.evaluate("app.client.disconnectBot()")
        await seen(page, "disconnected")
        assert not await page.evaluate("events.filter(e => /error/i.test(e.name))")
        assert all(status == 200 for _, status in requests)


@pytest.mark.models
async def test_the_real_client_connects_by_start_bot(tool_server):
    async with front_end(example("guides/front-ends.md", "js", "PipecatClient")) as page:
        ready = await page.evaluate(
            """endpoint => app.client.startBotAndConnect(
                 {endpoint, headers: new Headers({Authorization: "Bearer sk-test"})})""",
            f"{tool_server.url}/start",
        )
        assert ready["about"] == {"library": "voxline"}


@contextlib.asynccontextmanager
async def rtvi(app, version="2.1.0"):
    async with Caller(f"{app.url}/api/offer") as caller:
        caller.send({"type": "client-ready", "id": "1", "data": {"version": version}})
        ready = await event(caller, "bot-ready")
        assert (ready["id"], ready["data"]["version"]) == ("1", version)
        yield caller


def send_text(caller, content, **options):
    caller.send({"type": "send-text", "id": "2", "data": {"content": content, "options": options}})


async def test_output_follows_each_sentence_word_by_word(app, models):
    models.llm.script = ["One two. Th", "ree."]
    async with rtvi(app) as caller:
        await caller.speak(sound(0.4))
        await event(caller, "bot-stopped-speaking")
    outputs = [message["data"] for message in caller.events_of("bot-output")]
    assert [
        (o["segment_id"], o["spoken_status"], *o["spoken_progress"].values()) for o in outputs
    ] == [
        (1, "new", "", "One two."),
        (1, "in-progress", "One", " two."),
        (1, "completed", "One two.", ""),
        (2, "new", "", "Three."),
        (2, "completed", "Three.", ""),
    ]
    story = [
        "user-started-speaking",
        "user-stopped-speaking",
        "user-transcription",
        "bot-started-speaking",
    ]
    settled = [e for e in caller.events if e["data"].get("final", True)]
    assert [e["type"] for e in settled if e["type"] in story] == story


async def test_interim_transcripts_come_before_the_final_one(app, models):
    models.stt.caption = "Why is it"
    async with rtvi(app) as caller:
        await caller.speak(sound(1))
        await event(caller, "bot-stopped-speaking")
    heard = [
        (m["data"]["text"], m["data"]["final"]) for m in caller.events_of("user-transcription")
    ]
    assert (heard[0], heard[-1]) == (("Why is", False), ("Why?", True))
    assert len(caller.events_of("user-llm-text")) == 1


async def test_an_interim_transcript_of_no_words_is_withdrawn(app, models):
    models.stt.caption, models.stt.text = "Why is it", ""
    async with rtvi(app) as caller:
        await caller.speak(sound(1))
        shown = partial(caller.events_of, "user-transcription")
        await caller.until(lambda: any(event["data"]["final"] for event in shown()), 5)
    last = caller.events_of("user-transcription")[-1]["data"]
    assert (last["text"], last["final"]) == ("", True)


async def test_an_older_client_gets_the_older_output(app):
    async with rtvi(app, "1.2.0") as caller:
        send_text(caller, "Hello")
        await event(caller, "bot-stopped-speaking")
    assert {(m["data"]["text"], m["data"]["spoken"]) for m in caller.events_of("bot-output")} == {
        ("An answer.", False),
        ("An", True),
        ("answer.", True),
    }


async def test_text_may_wait_or_be_answered_in_silence(app, models):
    async with rtvi(app) as caller:
        send_text(caller, "One.", run_immediately=False)
        send_text(caller, "Two.", audio_response=False)
        await event(caller, "bot-llm-stopped")
    assert [prompt[-1]["content"] for prompt in models.llm.prompts] == ["One. Two."]
    assert (await event(caller, "bot-output"))["data"]["will_be_spoken"] is False
    assert not caller.events_of("bot-started-speaking")


async def test_a_sideband_sees_what_the_caller_types(app):
    async with rtvi(app) as caller:
        [call_id] = app.registry.calls
        async with on_socket(app.url, f"?call_id={call_id}") as sideband:
            send_text(caller, "Hello")
            await event(sideband, "response.done")
    typed, answer = (added["item"] for added in sideband.events_of("conversation.item.done"))
    assert typed["content"] == [{"type": "input_text", "text": "Hello"}]
    assert answer["content"][0]["transcript"] == "An answer."


async def test_bad_messages_are_answered_and_pings_are_not(app, models):
    async with rtvi(app) as caller:
        for message in (
            "ping: 1",
            "{",
            '{"type": "dtmf", "id": "a"}',
            '{"type": "send-text", "id": "b"}',
        ):
            caller.channel.send(message)
        send_text(caller, "x" * 10_001)
        assert "10000" in (await event(caller, "error"))["data"]["error"]
        assert [m["id"] for m in caller.events_of("error-response")][1:] == ["a", "b"]
        assert not models.llm.prompts


async def test_a_caller_who_was_cut_off_comes_back_to_the_same_conversation(
    app, models, monkeypatch
):
    monkeypatch.setattr(peer_module, "SILENT_TIMEOUT_S", 0.5)
    async with rtvi(app) as caller:
        send_text(caller, "Remember me.")
        await event(caller, "bot-stopped-speaking")
        [call] = app.registry.calls.values()
        transport = caller._peer.connection.getSenders()[0].transport.transport
        transport._send = lambda data: asyncio.sleep(0)
        await until(lambda: call.transport.peer.connection.connectionState == "closed")
    again = BaseCaller()
    async with Peer(["127.0.0.1"], again.next_frame, again.on_packet) as peer:
        messages = []
        peer.connection.createDataChannel("chat").on("message", messages.append)
        offer = {"sdp": await peer.offer(), "type": "offer", "restart_pc": True}
        assert (await app.http.post("/api/offer", json={**offer, "pc_id": "gone"})).status == 404
        answer = await (await app.http.post("/api/offer", json={**offer, "pc_id": call.id})).json()
        await peer.accept(answer["sdp"])
        assert await again.until(lambda: "bot-stopped-speaking" in "".join(messages), WAIT_S)
        _, end = await again.speak(sound(0.4))
        assert await again.first_audible(end, WAIT_S)
    assert [m["content"] for m in models.llm.prompts[-1][1:]] == [
        "Remember me.",
        "An answer.",
        "Why?",
    ]
