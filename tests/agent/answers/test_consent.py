"""A tool runs only while the caller still wants it."""

import asyncio
from dataclasses import replace

import pytest

from support.conversation import VOICE
from support.fakes import skip_time, tone
from support.socket_caller import on_socket
from support.tool_scripts import BUY, once, results
from support.waiting import until
from voxline.agent import Agent, events, tool
from voxline.llm import ToolCall
from voxline.stt import SttError, Transcript, UtteranceStt
from voxline.testing import ScriptedLlm, TextCall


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
    shop.impatient_agent = Agent(tools=[tool(timeout_seconds=0.05)(pay), ship])
    return shop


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
    conversation.controls.cancel() if how == "cancel" else conversation.controls.add_typed_turn(
        "Stop."
    )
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


@pytest.mark.parametrize(("confidence", "is_consent"), [(None, False), (-0.2, True)])
async def test_a_yeah_of_unknown_confidence_is_no_consent(
    open_conversation, models, confidence, is_consent
):
    class Heard(UtteranceStt):
        async def transcribe(self, pcm, context):
            return Transcript("Yeah.", confidence) if confidence else Transcript("Yeah.")

    conversation = open_conversation(Agent(stt=Heard()))
    conversation.controls.say("Shall I pay? It is forty dollars, and it can't be taken back.")
    await conversation.run(1000)
    await conversation.ask(1000)
    assert bool(conversation.of(events.Transcribed)) == is_consent


@pytest.mark.parametrize("barge_in", ["pause", "off"])
async def test_words_that_were_lost_may_have_been_a_stop(open_conversation, models, shop, barge_in):
    models.llm.script = once(*BUY)
    await (conversation := open_conversation(shop.agent, barge_in)).ask(1000)
    models.stt.text = SttError("The STT is down.")
    await conversation.run(400, VOICE)
    shop.paid.set()
    await conversation.run(3000)
    assert conversation.of(events.TranscriptionFailed) and shop.runs == ["pay"]


async def test_so_may_a_buffer_that_is_not_committed_yet(start_app, models, shop):
    models.llm.script, models.stt.text = once(*BUY), "Stop."
    async with on_socket((await start_app(shop.agent)).url) as client:
        await client.update(audio={"input": {"turn_detection": None}})
        await client.add("user", "Buy it.")
        await client.send("response.create")
        await until(lambda: shop.runs)
        await client.append(tone(0.5, 24_000, 200))
        await client.ask("ping", "pong")
        shop.paid.set()
        await client.ask("ping", "pong")
        await client.ask("input_audio_buffer.commit", "response.done")
    assert shop.runs == ["pay"]


@pytest.mark.parametrize("is_cleared", [False, True])
async def test_a_press_that_was_given_up_holds_no_tool_back_and_is_no_turn(
    open_conversation, models, shop, is_cleared
):
    models.llm.script = once(ToolCall("2", "ship"))
    conversation = open_conversation(shop.agent)
    conversation.configure(replace(conversation.config, push_to_talk=True))
    conversation.controls.clear_input()
    await conversation.run(400, VOICE)
    if is_cleared:
        conversation.controls.clear_input()
        await conversation.run(2000, VOICE)
    await conversation.run(3000)
    conversation.controls.add_message("user", "Ship it.")
    conversation.controls.answer()
    await conversation.run(2000)
    assert shop.runs == ["ship"]
    await conversation.run(122_000)
    assert not conversation.of(events.Transcribed)


async def test_no_tool_overtakes_one_that_has_passed_its_time_limit(
    open_conversation, models, shop
):
    models.llm.script = once(*BUY)
    await (conversation := open_conversation(shop.impatient_agent)).ask(1000)
    await skip_time(0.2)
    await conversation.run(500)
    shop.paid.set()
    assert shop.runs == ["pay"] and results(models.llm.prompts[1])[1].startswith("Not run")
