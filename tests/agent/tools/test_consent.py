"""A tool runs only as it was asked to, and only while the caller still wants it."""

import asyncio
from dataclasses import dataclass, replace

import pytest
from pydantic import BaseModel, ConfigDict

from support.calls import event
from support.conversation import VOICE
from support.socket_caller import on_socket
from voxline.agent import Agent, events
from voxline.llm import ToolCall
from voxline.stt import Transcript, UtteranceStt
from voxline.testing import ScriptedLlm, TextCall

BUY = [ToolCall("1", "pay"), ToolCall("2", "ship")]


class Payee(BaseModel):
    name: str = "anyone"
    share: float = 1


@dataclass
class Note:
    text: str = ""


def once(*calls):
    """A script that makes these calls in its first request, and then says what it knows."""
    return lambda prompt: ["Done."] if any(m["role"] == "tool" for m in prompt) else list(calls)


def results(prompt):
    return [one["content"] for one in prompt if one["role"] == "tool"]


@pytest.fixture
def shop():
    async def pay():
        shop.runs.append("pay")
        await shop.paid.wait()
        return "Paid."

    async def ship():
        shop.runs.append("ship")
        return "Shipped."

    shop = type("Shop", (), {"runs": [], "paid": asyncio.Event()})
    shop.agent = Agent(tools=[pay, ship])
    return shop


@pytest.mark.parametrize(
    ("arguments", "ran_with"),
    [
        ('{"order": "A17", "amount": "12.5"}', ("A17", 12.5)),
        ('{"order_id": "A17"}', None),
        ('{"of_order": "A17"}', None),
        ('{"order": "A17", "order": "all"}', None),
        ('{"order": "A1', None),
        ("null", None),
        *((f'{{"amount": {bad}}}', None) for bad in ["NaN", '"NaN"', '"inf"', "1e999", "true"]),
        ('{"to": [{"nmae": "Ada"}]}', None),
        ('{"to": [{"share": "nan"}]}', None),
        ('{"note": {"txet": "Hi"}}', None),
        ('{"parts": {"1": "-inf"}}', None),
    ],
)
async def test_it_runs_on_the_arguments_that_were_given_or_not_at_all(
    open_conversation, models, arguments, ran_with
):
    async def refund(
        order: str = "all",
        amount: float = float("inf"),
        to: tuple[Payee, ...] = (),
        note: Note | None = None,
        parts: dict[int, float] | None = None,
    ):
        runs.append((order, amount))

    runs, models.llm.script = [], once(ToolCall("1", "refund", arguments))
    await open_conversation(Agent(tools=[refund])).ask(1500)
    assert runs == [ran_with] * bool(ran_with)
    assert results(models.llm.prompts[-1])[0].startswith("Error: wrong arguments") == (not ran_with)


async def test_a_model_of_ones_own_may_take_any_name():
    class Labels(BaseModel):
        model_config = ConfigDict(extra="allow")

    def label(labels: Labels):
        return labels.model_extra["colour"]

    steps = {"label": {"labels": {"colour": "Red."}}}, lambda messages: messages[-1]["content"]
    async with TextCall(Agent(tools=[label]), llm=ScriptedLlm(*steps)) as caller:
        assert await caller.say("Label it.") == "Red."


@pytest.mark.parametrize("is_paid_in_mid_word", [False, True])
@pytest.mark.parametrize("barge_in", ["pause", "off"])
async def test_stop_keeps_the_next_tool_from_beginning_and_the_model_is_told(
    open_conversation, models, shop, is_paid_in_mid_word, barge_in
):
    models.llm.script = once(*BUY)
    await (conversation := open_conversation(shop.agent, barge_in)).ask(1000)
    models.stt.text = "Stop."
    await conversation.run(100, VOICE)
    if is_paid_in_mid_word:
        shop.paid.set()
    await conversation.ask(1500)
    shop.paid.set()
    await conversation.run(3000)
    assert shop.runs == ["pay"]
    for prompt in models.llm.prompts[1:]:
        assert results(prompt)[1].startswith("Not run") and "Stop." in str(prompt)
    assert results(models.llm.prompts[-1])[0] == "Paid."


async def test_after_a_backchannel_the_next_tool_runs(open_conversation, models, shop):
    models.llm.script = once(*BUY)
    await (conversation := open_conversation(shop.agent)).ask(1000)
    models.stt.text = "Mm-hmm."
    await conversation.run(100, VOICE)
    shop.paid.set()
    await conversation.ask(1500)
    assert shop.runs == ["pay", "ship"] and conversation.outcomes() == [("completed", "Done.")]


@pytest.mark.parametrize("how", ["cancel", "type"])
async def test_a_client_stops_it_too(open_conversation, models, shop, how):
    models.llm.script = once(*BUY)
    await (conversation := open_conversation(shop.agent)).ask(1000)
    conversation.output.cancel() if how == "cancel" else conversation.add_typed_turn("Stop.")
    shop.paid.set()
    await conversation.run(1500)
    paid, shipped = results(models.llm.prompts[-1])
    assert (shop.runs, paid, shipped[:7]) == (["pay"], "Paid.", "Not run")


async def test_no_tool_runs_under_tool_choice_none(start_app, models, shop):
    models.llm.script = once(ToolCall("1", "ship"), ToolCall("2", "theirs"))
    async with on_socket((await start_app(replace(shop.agent, locked=False))).url) as client:
        await client.update(tools=[{"name": "theirs"}], tool_choice="none")
        assert [item["type"] for item in (await client.respond())["output"]] == ["message"]
    assert not shop.runs


async def test_at_the_limit_of_rounds_the_model_is_asked_without_tools(
    open_conversation, models, shop
):
    models.llm.script = lambda prompt: (
        [ToolCall("1", "ship")] if models.llm.tools else ["All sent."]
    )
    await (conversation := open_conversation(shop.agent)).ask(2000)
    assert shop.runs == ["ship"] * 4 and conversation.outcomes() == [("completed", "All sent.")]


async def test_a_result_that_is_too_long_says_that_it_was_cut():
    def read():
        return "x" * 5000

    llm = ScriptedLlm({"read": {}}, "Done.")
    async with TextCall(Agent(tools=[read]), llm=llm) as caller:
        await caller.say("Read.")
    assert "left out" in (told := results(llm.requests[-1])[0]) and len(told) == 4000


async def test_of_two_hand_offs_at_once_only_the_first_takes_the_call():
    async def sales():
        return Agent(greeting="Sales.")

    async def billing():
        return Agent(greeting="Billing.")

    llm = ScriptedLlm({"sales": {}, "billing": {}})
    async with TextCall(Agent(tools=[sales, billing]), llm=llm) as caller:
        assert await caller.say("Help.") == "Sales." == caller.agent.greeting
    assert results(caller.call.history)[1].startswith("Not handed over")


async def test_an_agent_that_takes_a_call_back_does_not_start_again():
    async def on_call(call):
        started.append(call)

    async def over():
        return Agent(tools=[back])

    async def back():
        return first

    started, first = [], Agent(tools=[over], on_call=on_call)
    async with TextCall(first, llm=ScriptedLlm({"over": {}}, {"back": {}}, "Back.")) as caller:
        assert await caller.say("Help.") == "Back."
    assert len(started) == 1


@pytest.mark.parametrize("then", ["asks", "asks nothing", "never answers"])
async def test_a_clients_parallel_tools_get_one_answer(start_app, models, monkeypatch, then):
    if then == "never answers":
        monkeypatch.setattr("voxline.agent.tools.client_calls.RESULT_WAIT_S", 0.1)
    models.llm.script = once(*BUY)
    async with on_socket((await start_app()).url) as client:

        async def give(call):
            item = {"type": "function_call_output", "call_id": call["call_id"], "output": "Yes."}
            await client.ask("conversation.item.create", "conversation.item.done", item=item)

        await client.update(tools=[{"name": "pay"}, {"name": "ship"}])
        first, second = (await client.respond())["output"]
        await give(first)
        assert (await client.respond())["output"] == []
        if then != "never answers":
            await give(second)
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


@pytest.mark.parametrize(("confidence", "is_consent"), [(None, False), (-0.2, True)])
async def test_a_yeah_of_unknown_confidence_is_no_consent(
    open_conversation, models, confidence, is_consent
):
    class Heard(UtteranceStt):
        async def transcribe(self, pcm, context):
            return Transcript("Yeah.", confidence) if confidence else Transcript("Yeah.")

    conversation = open_conversation(Agent(stt=Heard()))
    conversation.output.say("Shall I pay? It is forty dollars, and it can't be taken back.")
    await conversation.run(1000)
    await conversation.ask(1000)
    assert bool(conversation.of(events.Transcribed)) == is_consent
