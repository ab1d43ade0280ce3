"""Realtime's client events, on fake models. Each test also validates all that the server sent."""

import pytest

from support.calls import event
from support.fakes import tone
from support.socket_caller import on_socket
from voxline.agent import Agent
from voxline.agent.turns.endpointing import Patience
from voxline.llm.protocol import ToolCall

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}


@pytest.fixture
async def client(app):
    async with on_socket(app.url) as client:
        yield client


def prompt(models):
    return [(m["role"], m["content"]) for m in models.llm.prompts[-1][1:]]


async def give_output(client, number, output):
    call_id = client.events_of("response.function_call_arguments.done")[number]["call_id"]
    item = {"type": "function_call_output", "call_id": call_id, "output": output}
    return await client.ask("conversation.item.create", "conversation.item.done", item=item)


async def test_updates_are_merged_and_a_bad_one_changes_nothing(client):
    await client.update(instructions="Be brief.", tools=[WEATHER])
    wrong = {"instructions": "Be long.", "audio": {"output": {"voice": "nobody"}}}
    assert await client.refused("session.update", session=wrong) == "unknown_voice"
    session = await client.update(audio={"output": {"voice": "marin", "speed": 1.5}})
    assert (session["instructions"], session["tools"]) == ("Be brief.", [WEATHER])
    assert await client.update(**session) == session
    assert len(client.events_of("error")) == 1


async def test_listed_fields_pass_in_silence_and_others_are_named(client):
    heard = {
        "transcription": {"model": "x"},
        "turn_detection": {"type": "server_vad", "threshold": 0.5},
    }
    await client.update(model="gpt-realtime", tracing="auto", audio={"input": heard})
    assert not client.events_of("error")
    await client.update(audio={"input": {"turn_detection": {"patience": 5000}}})
    assert "turn_detection.patience" in (await event(client, "error"))["error"]["message"]


async def test_a_client_sets_the_eagerness_the_silence_and_a_transcription_prompt(app, client):
    detection = {"type": "semantic_vad", "eagerness": "low", "silence_duration_ms": 300}
    heard = {"turn_detection": detection, "transcription": {"prompt": "Siobhan"}}
    session = await client.update(audio={"input": heard})
    assert session["audio"]["input"]["turn_detection"].items() >= detection.items()
    [call] = app.registry.calls.values()
    assert call.conversation.config.patience == Patience("low", 300)
    assert call.conversation.config.transcription_prompt == "Siobhan"
    assert await client.update(**session) == session and not client.events_of("error")
    session = await client.update(audio={"input": {"transcription": None}})
    assert "transcription" not in session["audio"]["input"]


async def test_a_response_has_its_own_settings_once(client, models):
    own = {
        "instructions": "Greet.",
        "audio": {"output": {"voice": "other"}},
        "metadata": {"a": "b"},
    }
    first, second = await client.respond(**own), await client.respond()
    assert (first["metadata"], second["metadata"]) == ({"a": "b"}, None)
    assert [p[0]["content"] == "Greet." for p in models.llm.prompts] == [True, False]
    assert models.voices.get("other").voice.chunks == ["An answer."]


async def test_a_text_response_makes_no_sound(client, models):
    [item] = (await client.respond(output_modalities=["text"]))["output"]
    assert item["content"] == [{"type": "output_text", "text": "An answer."}]
    assert not client.received() and not models.voices.default.voice.chunks
    await client.add("user", "And?")
    await client.respond()
    assert prompt(models)[1:] == [("assistant", "An answer."), ("user", "And?")]


async def test_items_are_inserted_retrieved_and_deleted(client, models):
    one, _ = await client.add("user", "one"), await client.add("user", "three")
    await client.add("assistant", "two", previous_item_id=one)
    zero = await client.add("assistant", "zero", previous_item_id="root")
    assert [e["previous_item_id"] for e in client.events_of("conversation.item.added")] == [
        None,
        one,
        one,
        None,
    ]
    await client.respond()
    assert [text for _, text in prompt(models)[1:]] == ["zero", "one", "two", "three"]
    await client.ask("conversation.item.delete", "conversation.item.deleted", item_id=zero)
    await client.respond()
    assert prompt(models)[0] == ("user", "one")
    got = await client.ask("conversation.item.retrieve", "conversation.item.retrieved", item_id=one)
    assert got["item"]["content"] == [{"type": "input_text", "text": "one"}]
    assert await client.refused("conversation.item.retrieve", item_id=zero) == "item_not_found"
    assert (
        await client.refused("conversation.item.truncate", item_id=one, audio_end_ms=0)
        == "item_not_audio"
    )


async def test_a_deleted_turn_is_hidden_from_an_agent_too(start_app):
    async def parrot(turn):
        yield turn.text

    async with on_socket((await start_app(Agent(respond=parrot, locked=False))).url) as client:
        await client.update(audio={"input": {"turn_detection": {"create_response": False}}})
        await client.append(tone(0.4, pitch=200))
        heard = await event(client, "conversation.item.input_audio_transcription.completed")
        ids = {"item_id": heard["item_id"]}
        got = await client.ask("conversation.item.retrieve", "conversation.item.retrieved", **ids)
        assert got["item"]["content"][0]["transcript"] == "Why?"
        await client.ask("conversation.item.delete", "conversation.item.deleted", **ids)
        await client.add("user", "Hello.")
        assert not client.events_of("response.created")
        assert (await client.respond())["output"][0]["content"][0]["transcript"] == "Hello."


@pytest.mark.parametrize("preamble", [[], ["One moment."]])
async def test_the_client_runs_its_functions(client, models, preamble):
    await client.update(tools=[WEATHER], tool_choice={"type": "function", "name": "weather"})
    await client.add("user", "Weather?")
    models.llm.script = [
        *preamble,
        ToolCall("a", "weather", '{"x": 1}'),
        ToolCall("b", "weather", "{}"),
    ]
    output = (await client.respond())["output"]
    assert [item["type"] for item in output] == ["message"] * len(preamble) + ["function_call"] * 2
    assert models.llm.tools[0]["function"] == {"name": "weather", "parameters": {"type": "object"}}
    assert models.llm.tool_choice == {"type": "function", "function": {"name": "weather"}}
    assert (await event(client, "response.function_call_arguments.done"))["arguments"] == '{"x": 1}'
    await give_output(client, 0, "sunny")
    await give_output(client, 1, "rainy")
    models.llm.script = ["Mixed."]
    await client.respond()
    assert prompt(models)[1:] == [
        ("assistant", "".join(preamble)),
        ("tool", "sunny"),
        ("assistant", ""),
        ("tool", "rainy"),
    ]


async def test_long_results_with_one_id_leave_the_question_and_each_other(client, models):
    await client.update(tools=[WEATHER])
    await client.add("user", "Weather?")
    models.llm.script = [ToolCall("same", "weather", "{}")] * 3
    assert len({item["call_id"] for item in (await client.respond())["output"]}) == 3
    for number, letter in enumerate("abc"):
        await give_output(client, number, letter * 4000)
    models.llm.script = ["Fine."]
    for _ in range(2):
        await client.respond()
    assert [text[0] for _, text in prompt(models)[:-1] if text] == ["W", "a", "b", "c", "F"]


async def test_a_turn_keeps_its_place_while_it_is_transcribed(client, models):
    await client.update(audio={"input": {"turn_detection": None}})
    models.stt.may_answer.clear()
    await client.append(tone(0.4, pitch=200))
    await client.send("input_audio_buffer.commit")
    await client.add("assistant", "After.")
    await client.add("system", "Note.")
    await client.send("response.create")
    await client.ask("ping", "pong")
    models.stt.may_answer.set()
    await event(client, "response.done")
    assert prompt(models) == [
        ("user", "Why?"),
        ("assistant", "After."),
        ("user", "(System: Note.)"),
    ]
    assert not [one for one in client.events if "speech_st" in one["type"]]


async def test_a_waiting_response_takes_later_settings(client, models):
    await client.send("speech.say", text="low " * 100)
    item_id = (await event(client, "response.output_audio.delta"))["item_id"]
    await client.send("response.create")
    await client.update(instructions="New.")
    await client.send("conversation.item.truncate", item_id=item_id, audio_end_ms=0)
    assert (await event(client, "response.done", 2))["response"]["status"] == "completed"
    assert models.llm.prompts[-1][0]["content"] == "New."


async def test_a_late_result_is_the_latest_news(client, models):
    await client.update(tools=[WEATHER])
    models.llm.script = [ToolCall("a", "weather", "{}")]
    await client.respond()
    models.llm.script = ["Soon."]
    await client.add("user", "Well?")
    await client.respond()
    assert ("tool", "Still running.") in prompt(models)
    await give_output(client, 0, "x" * 70_000)
    assert "after its first 10000" in (await event(client, "error"))["error"]["message"]
    await client.respond()
    assert prompt(models) == [("user", "Well?"), ("assistant", "Soon."), ("tool", "x" * 10_000)]


async def test_an_agents_tools_run_on_the_server_beside_the_clients(start_app, models):
    def clock() -> str:
        return "noon"

    async with on_socket((await start_app(Agent(tools=[clock], locked=False))).url) as client:
        taken = {"tools": [{**WEATHER, "name": "clock"}]}
        assert await client.refused("session.update", session=taken) == "duplicate_tool"
        await client.update(tools=[WEATHER])
        models.llm.script = [ToolCall("a", "clock"), ToolCall("b", "weather")]
        assert [item["name"] for item in (await client.respond())["output"]] == ["weather"]
        await give_output(client, 0, "sunny")
        models.llm.script = ["Fine."]
        await client.respond()
        assert [text for role, text in prompt(models) if role == "tool"] == ["noon", "sunny"]


async def test_tools_that_the_model_cannot_call_are_said_to_have_no_effect(client, models):
    models.llm.calls_tools = False
    assert (await client.update(tools=[WEATHER]))["tools"] == []
    assert "--llm-url" in (await event(client, "error"))["error"]["message"]


async def test_a_response_that_is_cancelled_before_it_starts_is_still_told_of(client):
    await client.ask("speech.say", "output_audio_buffer.started", text="low " * 50)
    await client.send("response.create", response={"metadata": {"which": "mine"}})
    await client.send("response.cancel")
    done = (await event(client, "response.done", 2))["response"]
    assert (done["status"], done["metadata"]) == ("cancelled", {"which": "mine"})


async def test_without_an_agent_there_is_no_response(start_app, models):
    models.stt = models.llm = None
    async with on_socket((await start_app()).url) as client:
        assert await client.refused("response.create") == "no_agent"
        # The refused request is not pending, so a late cancel drops no speech that is waiting.
        await client.append(tone(0.4, 24_000, 200))
        await client.send("speech.say", text="Hello.")
        assert await client.refused("response.cancel") == "response_cancel_not_active"


IMAGE = {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": "x"}]}
AUDIO = {"type": "message", "role": "user", "content": [{"type": "input_audio", "audio": "AAAA"}]}
ORPHAN = {"type": "function_call_output", "call_id": "none", "output": ""}
FAST_G711 = {"audio": {"input": {"format": {"type": "audio/pcmu", "rate": 24_000}}}}


@pytest.mark.parametrize(
    ("kind", "fields", "code"),
    [
        ("conversation.item.create", {"item": IMAGE}, "invalid_event"),
        ("conversation.item.create", {"item": AUDIO}, "unsupported_parameter"),
        ("conversation.item.create", {"item": ORPHAN}, "unknown_call_id"),
        ("conversation.item.create", {"item": ORPHAN, "previous_item_id": "x"}, "item_not_found"),
        ("response.create", {"response": {"conversation": "none"}}, "unsupported_parameter"),
        ("response.create", {"response": {"input": []}}, "unsupported_parameter"),
        ("session.update", {"session": {"type": "transcription"}}, "invalid_event"),
        ("session.update", {"session": {"tools": [{"type": "mcp"}]}}, "invalid_event"),
        ("session.update", {"session": FAST_G711}, "invalid_event"),
        ("input_audio_buffer.append", {"audio": "not base64 你"}, "invalid_event"),
        ("input_audio_buffer.append", {"audio": "A" * 9_000_000}, "event_too_large"),
        ("input_audio_buffer.commit", {}, "input_audio_buffer_commit_empty"),
    ],
    ids=range(12),
)
async def test_what_cannot_be_done_is_an_error_and_the_call_goes_on(client, kind, fields, code):
    assert await client.refused(kind, **fields) == code
    assert (await client.respond(output_modalities=["text"]))["status"] == "completed"
    assert len(client.events_of("response.created")) == 1
