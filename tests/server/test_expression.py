"""Visemes, cues and pronunciations, as clients get them."""

import itertools

import numpy as np
import pytest

from support.browser import HARNESS, open_page, speak
from support.call_tab import NO_WEBRTC
from support.calls import check_standard, event
from support.fakes import tone
from support.socket_caller import on_socket
from voxline.agent import Agent
from voxline.agent.models.settings import ModelSettings
from voxline.probe.caller import Caller

VISEMES = {"audio": {"output": {"visemes": True}}}
BLIP = tone(0.06, pitch=200)


def shapes_of(events):
    return [one for e in events if e["type"] == "speech.visemes" for one in e["visemes"]]


async def test_visemes_come_only_when_asked_for_and_before_their_audio(app):
    async with on_socket(app.url) as client:
        await client.ask("speech.say", "response.done", text="Moo.")
        assert not client.events_of("speech.visemes")
        assert (await client.update(**VISEMES))["audio"]["output"]["visemes"] is True
        client.events.clear()
        await client.ask("speech.say", "response.done", text="Moo fee. [happy] Moo fee fee fee.")
    sent_ms = known_ms = 0
    for one in client.events:
        known_ms = shapes_of([one])[-1]["end_ms"] if one["type"] == "speech.visemes" else known_ms
        if one["type"] == "response.output_audio.delta":
            assert (
                known_ms > sent_ms or sent_ms >= client.events_of("speech.word")[-1]["end_ms"] - 20
            )
            sent_ms += 20
    [cue], third = client.events_of("speech.cue"), client.events_of("speech.word")[2]
    assert (cue["name"], cue["start_ms"]) == ("happy", third["start_ms"])
    closed = [one["start_ms"] for one in shapes_of(client.events) if one["viseme"] == "PP"]
    assert min(abs(at - third["start_ms"]) for at in closed) <= 20


async def test_after_a_pause_the_shapes_are_sent_again_on_the_players_clock(app):
    async with on_socket(app.url) as client:
        await client.update(**VISEMES)
        await client.send("speech.say", text="moo " * 15)
        await event(client, "speech.word", 2)
        await client.append(BLIP)
        resumed = await event(client, "speech.resumed")
        await event(client, "response.done")
    later = client.events[client.events.index(resumed) :]
    closed = np.array([one["start_ms"] for one in shapes_of(later) if one["viseme"] == "PP"])
    words = [one["start_ms"] for one in later if one["type"] == "speech.word"]
    assert words and all(np.abs(closed - at).min() <= 20 for at in words)


async def test_a_ducked_reply_sends_its_shapes_again_at_once(start_app):
    async with on_socket((await start_app(barge_in="duck")).url) as client:
        await client.update(**VISEMES)
        await client.send("speech.say", text="moo " * 15)
        await event(client, "speech.word", 2)
        await client.append(BLIP)
        paused = await event(client, "speech.paused")
        await event(client, "response.done")
    later = client.events[client.events.index(paused) :]
    batch = next(one for one in later if one["type"] == "speech.visemes")
    assert batch["visemes"][0]["start_ms"] == batch["position_ms"]


async def test_a_clients_cut_keeps_a_cue_that_was_played(app):
    async with on_socket(app.url) as client:
        await client.ask("speech.say", "response.done", text='Hi. [sad] <break time="1s"/> No.')
        item_id = client.events_of("response.output_item.added")[0]["item"]["id"]
        cut = {"item_id": item_id, "content_index": 0, "audio_end_ms": 800}
        await client.ask("conversation.item.truncate", "conversation.item.truncated", **cut)
        await client.send("conversation.item.retrieve", item_id=item_id)
        item = (await event(client, "conversation.item.retrieved"))["item"]
    assert item["content"][0]["transcript"] == "Hi. [sad]"


@pytest.mark.parametrize("text", ["[happy] Yes. *sighs deeply* No. [wink]", "（微笑）"])
async def test_cues_are_not_spoken_and_stay_in_the_history(app, models, text):
    models.llm.script = [*text]
    async with Caller(app.url) as caller:
        for count in (1, 2):
            caller.send({"type": "response.create"})
            done = await event(caller, "response.done", count)
        check_standard(caller.events)
    names = ["happy", "sighs deeply", "wink"] if text.isascii() else ["微笑"]
    assert [cue["name"] for cue in caller.events_of("speech.cue")] == 2 * names
    assert set(models.voices.default.voice.chunks) <= {"Yes.", "No."}
    assert done["response"]["status"] == "completed" and not caller.events_of("error")
    assert {"role": "assistant", "content": text} in models.llm.prompts[-1]


@pytest.mark.parametrize("is_file", [False, True])
async def test_an_agents_pronunciations_leave_the_captions_as_written(
    start_app, models, tmp_path, is_file
):
    (path := tmp_path / "words.txt").write_text("Siobhan = shivawn")
    app = await start_app(
        Agent(pronunciations=path if is_file else {"Siobhan": "shivawn"}, locked=False)
    )
    async with on_socket(app.url) as client:
        await client.ask("speech.say", "response.done", text="Hi Siobhan!")
    assert models.voices.default.voice.chunks == ["Hi shivawn!"]
    assert [word["text"] for word in client.events_of("speech.word")] == ["Hi", "Siobhan!"]


def test_a_bad_lexicon_is_refused_before_any_model_loads(tmp_path):
    (path := tmp_path / "words.txt").write_text("a = b\nlonely\n")
    with pytest.raises(ValueError, match="line 2"):
        ModelSettings(lexicon=path)
    with pytest.raises(TypeError, match="pronunciations is a dict"):
        Agent(pronunciations=["a"])


async def test_the_speech_socket_sends_shapes_before_their_audio(app):
    async with app.http.ws_connect("/v1/audio/speech/stream") as socket:
        await socket.send_json(
            {"type": "session.config", "response_format": "pcm", "visemes": True}
        )
        await socket.send_json({"type": "input.text", "text": "Moo. [sad] Fee."})
        await socket.send_json({"type": "input.done"})
        events, sent_ms = [{"type": ""}], 0
        while events[-1]["type"] != "session.done":
            if isinstance((message := await socket.receive(30)).data, bytes):
                sent_ms += len(message.data) / 48
                assert shapes_of(events)[-1]["end_ms"] == pytest.approx(sent_ms, abs=2)
            else:
                events.append(message.json())
    names = [name for name, _ in itertools.groupby(one["viseme"] for one in shapes_of(events))]
    assert names == ["PP", "ou", "sil", "FF", "ih"]
    [cue] = [one for one in events if one["type"] == "speech.cue"]
    assert (cue["name"], cue["start_ms"]) == ("sad", pytest.approx(500, abs=10))


@pytest.mark.parametrize("script", ["", NO_WEBRTC], ids=["webrtc", "websocket"])
async def test_the_browser_client_gives_the_shape_and_rests_when_interrupted(app, models, script):
    models.llm.script = [None]
    async with open_page() as page:
        await page.add_init_script(HARNESS + script)
        await page.goto(app.url)
        await page.mouse.click(1, 1)
        await page.evaluate("""async () => {
          const { Call } = await import("/static/voxline.js");
          [window.call, window.cues] = [new Call(), []];
          call.addEventListener("cue", ({ detail }) => cues.push(detail.name));
          await call.connect({ visemes: true });
          call.say(`[happy] ${"ooh ".repeat(15)}. [wink] ${"ah ".repeat(300)} [sad] No.`);
        }""")
        for shape in ("ou", "aa"):
            await page.wait_for_function(f"() => call.viseme === '{shape}'")
        await speak(page, tone(1, 24_000, pitch=200))
        await page.wait_for_function("() => call.state !== 'speaking' && call.viseme === 'sil'")
        assert await page.evaluate("cues") == ["happy", "wink"]
