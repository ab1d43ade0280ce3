"""Tools that a client runs."""

import itertools

import pytest

from support.calls import event
from support.fakes import skip_time, tone
from support.socket_caller import on_socket
from support.tool_scripts import BUY, once, results
from voxline.agent.answers.client_calls import REQUEST_WAIT_S
from voxline.llm import ToolCall

RESULT_WAIT = "voxline.agent.answers.client_calls.RESULT_WAIT_S"
PAY_AND_SHIP = [{"name": "pay"}, {"name": "ship"}]


async def give(client, call):
    item = {"type": "function_call_output", "call_id": call["call_id"], "output": "Yes."}
    await client.ask("conversation.item.create", "conversation.item.done", item=item)


async def speak(client):
    await client.append(tone(0.5, 24_000, 200))
    await client.append(bytes(9600))


@pytest.mark.parametrize("then", ["asks", "asks nothing", "never answers"])
async def test_a_clients_parallel_tools_get_one_answer(start_app, models, monkeypatch, then):
    if then == "never answers":
        monkeypatch.setattr(RESULT_WAIT, 0.1)
    models.llm.script = once(*BUY)
    async with on_socket((await start_app()).url) as client:
        await client.update(tools=PAY_AND_SHIP)
        first, second = (await client.respond())["output"]
        await give(client, first)
        assert (await client.respond())["output"] == []
        if then != "never answers":
            await give(client, second)
        if then == "asks":
            await client.send("response.create")
        assert (await event(client, "response.done", 3))["response"]["output"]
    [_, prompt] = models.llm.prompts
    assert results(prompt).count("Yes.") == (1 if then == "never answers" else 2)


async def test_a_client_is_not_given_a_call_with_broken_arguments(start_app, models):
    models.llm.script = once(ToolCall("1", "pay", '{"amount": NaN}'))
    async with on_socket((await start_app()).url) as client:
        await client.update(tools=[{"name": "pay"}])
        assert [item["type"] for item in (await client.respond())["output"]] == ["message"]
    assert results(models.llm.prompts[-1])[0].startswith("Error: wrong arguments")


@pytest.mark.parametrize("is_spoken", [True, False])
async def test_a_call_that_was_never_answered_holds_no_later_answer_back(
    start_app, models, is_spoken
):
    ids = map(str, itertools.count())
    models.llm.script = lambda prompt: (
        ["Done."] if prompt[-1]["content"] == "Yes." else [ToolCall(next(ids), "pay")]
    )
    async with on_socket((await start_app()).url) as client:
        await client.update(tools=PAY_AND_SHIP)
        await client.respond()
        if is_spoken:
            await speak(client)
        else:
            await client.add("user", "Again.")
            await client.send("response.create")
        [call] = (await event(client, "response.done", 2))["response"]["output"]
        await give(client, call)
        assert (await client.respond())["output"]


async def test_a_new_turn_takes_the_place_of_an_answer_that_was_put_off(start_app, models):
    models.llm.script = once(*BUY)
    async with on_socket((await start_app()).url) as client:
        await client.update(tools=PAY_AND_SHIP)
        first, second = (await client.respond())["output"]
        await give(client, first)
        await client.respond()
        await speak(client)
        await event(client, "response.done", 3)
        await give(client, second)
        await skip_time(REQUEST_WAIT_S)
        await client.ask("ping", "pong")
    assert len(client.events_of("response.created")) == 3


async def test_an_answer_that_was_put_off_keeps_its_settings(start_app, models, monkeypatch):
    monkeypatch.setattr(RESULT_WAIT, 0.2)
    models.llm.script = once(*BUY)
    async with on_socket((await start_app()).url) as client:
        await client.update(tools=PAY_AND_SHIP)
        await give(client, (await client.respond())["output"][0])
        await client.respond(output_modalities=["text"])
        done = await event(client, "response.done", 3)
    assert done["response"]["output_modalities"] == ["text"]
