"""What a Realtime client sees of an agent's patience, a turn's end and a joined turn."""

import logging

import pytest

from support.calls import event
from support.fakes import tone
from support.socket_caller import on_socket
from voxline.agent import Agent

VOICE = tone(0.4, pitch=200)


async def patience_after(client, **detection):
    await client.update(audio={"input": {"turn_detection": detection}})
    shown = client.events_of("session.updated")[-1]["session"]["audio"]["input"]["turn_detection"]
    return shown["eagerness"], shown.get("silence_duration_ms")


async def test_a_client_overrides_an_open_agents_patience_field_by_field(start_app):
    app = await start_app(Agent(eagerness="low", silence_ms=900, locked=False))
    async with on_socket(app.url) as client:
        assert await patience_after(client) == ("low", 900)
        assert await patience_after(client, eagerness="high") == ("high", 900)
        assert await patience_after(client, eagerness="auto", silence_duration_ms=0) == ("low", 0)


async def test_a_locked_agent_keeps_its_own_and_the_rest_is_applied(start_app):
    app = await start_app(Agent(eagerness="low"))
    async with on_socket(app.url) as client:
        assert await patience_after(client, eagerness="auto") == ("low", None)
        asked = {"silence_duration_ms": 200, "create_response": False}
        assert await patience_after(client, **asked) == ("low", None)
        error = (await event(client, "error"))["error"]
        assert error["code"] == "locked" and "silence_duration_ms" in error["message"]
        [call] = app.registry.calls.values()
        assert not call.conversation.config.auto_answer


async def test_a_locked_agent_that_sets_none_leaves_it_to_the_client(start_app):
    async with on_socket((await start_app(Agent())).url) as client:
        assert await patience_after(client, eagerness="high") == ("high", None)


async def test_the_metrics_and_the_log_say_why_a_turn_ended(app, caplog):
    caplog.set_level(logging.INFO)
    async with on_socket(app.url) as client:
        await client.update(audio={"input": {"turn_detection": None}})
        await client.append(VOICE)
        await client.send("input_audio_buffer.commit")
        await client.respond()
        await client.ask("speech.say", "response.done", text="Bye.")
        fields = "ended_by", "required_silence_ms", "goes_on"
        told = [[one[name] for name in fields] for one in client.events_of("turn.metrics")]
    assert told == [["commit", 0, None], [None, None, None]]
    assert caplog.text.count("ended_by") == caplog.text.count("=commit required_silence_ms=0") == 1


@pytest.mark.parametrize("truncates_late", [False, True])
async def test_a_clients_truncation_does_not_bring_a_withdrawn_answer_back(
    app, models, truncates_late
):
    models.llm.script = ["Well now. ", None]  # It stalls, so that no more words can be played.
    async with on_socket(app.url) as client:
        await client.update(audio={"input": {"turn_detection": {"create_response": False}}})
        await client.append(VOICE)
        first = await event(client, "conversation.item.input_audio_transcription.completed")
        await client.ask("response.create", "speech.word")
        models.stt.text, models.llm.script = "And how?", ["So."]
        await client.append(VOICE)
        [item] = (await event(client, "response.done"))["response"]["output"]
        if truncates_late:
            await event(client, "turn.joined")
        cut = {"item_id": item["id"], "content_index": 0, "audio_end_ms": 100}
        await client.send("conversation.item.truncate", **cut)
        assert (await event(client, "turn.joined"))["previous_item_id"] == first["item_id"]
        await event(client, "conversation.item.truncated", 2)
        kept = await client.ask(
            "conversation.item.retrieve", "conversation.item.retrieved", item_id=item["id"]
        )
        await client.respond()
    assert kept["item"]["content"][0]["transcript"] == ""
    assert models.llm.prompts[-1][1:] == [{"role": "user", "content": "Why? And how?"}]
