"""What holds for a tool that takes its time, and for a hand-off."""

import asyncio
import threading

import pytest

from support.conversation import VOICE
from support.fakes import skip_time
from support.waiting import until
from voxline.agent import Agent, Call, events, tool
from voxline.agent.answers import answer
from voxline.agent.answers import tool_runner as runner
from voxline.agent.turns import thresholds
from voxline.llm import LlmError, ToolCall
from voxline.testing import ScriptedLlm, TextCall

PAY = {"pay": {}}


def last(messages):
    return messages[-1]["content"]


def paying(**options):
    """A tool that runs until its `done` is set."""

    @tool(**options)
    async def pay():
        pay.runs += 1
        await pay.done.wait()
        return "Paid."

    pay.done, pay.runs = asyncio.Event(), 0
    return pay


def tools_of(call):
    return [(one["name"], one["result"]) for one in call.transcript if one["type"] == "tool"]


async def test_a_filler_is_heard_while_the_tool_runs_and_is_kept_from_the_model():
    pay = paying(filler="One moment.")
    async with TextCall(Agent(tools=[pay]), llm=ScriptedLlm(PAY, last)) as caller:
        assert await caller.say("Pay it.", words=2) == "One moment."
        assert tools_of(caller.call) == [("pay", None)]
        pay.done.set()
        assert await caller.listen() == "Paid."
    assert last(caller.call.history) == "Paid." and "moment" not in str(caller.call.history)


async def test_a_model_that_announces_its_tool_gets_no_filler(open_conversation, models):
    models.llm.script = ["Let me see.", ToolCall("1", "pay")]
    conversation = open_conversation(Agent(tools=[paying(filler="One moment.")]))
    await conversation.ask(1500)
    assert conversation.speaker.reply.text.strip() == "Let me see."


async def test_what_a_quick_tool_says_follows_the_answer():
    async def leave(call: Call):
        call.say("Goodbye.")

    async with TextCall(Agent(tools=[leave]), llm=ScriptedLlm({"leave": {}}, "Done.")) as caller:
        assert await caller.say("Leave.") == "Done. Goodbye."


@pytest.mark.parametrize("has_respond", [False, True])
async def test_a_result_is_told_though_the_caller_talked_meanwhile(has_respond):
    async def shout(turn):
        async for text in turn.llm():
            yield text.upper()

    pay, llm = paying(filler="Wait."), ScriptedLlm(PAY, "YES.", last)
    async with TextCall(
        Agent(tools=[pay], respond=shout if has_respond else None), llm=llm
    ) as caller:
        await caller.say("Pay it.", words=1)
        assert await caller.say("Are you still there?") == "YES."
        pay.done.set()
        assert await caller.listen() == ("PAID." if has_respond else "Paid.")
        assert await caller.wait(5) == ""


async def test_a_result_that_is_cut_off_before_its_first_word_is_told_next():
    pay, hold = paying(filler="Wait."), asyncio.Event()

    class Slow(ScriptedLlm):
        async def answer(self, messages, *args):
            if messages[-1]["role"] == "tool" and not hold.is_set():
                hold.set()
                await asyncio.Event().wait()
            async for part in super().answer(messages, *args):
                yield part

    async with TextCall(Agent(tools=[pay]), llm=Slow(PAY, last)) as caller:
        await caller.say("Pay it.", words=1)
        pay.done.set()
        await hold.wait()
        assert await caller.say("Hello, are you there?") == "Paid."


async def test_a_call_that_the_model_repeats_joins_the_one_that_is_running():
    pay = paying(filler="Wait.")
    async with TextCall(Agent(tools=[pay]), llm=ScriptedLlm(PAY, PAY, last)) as caller:
        await caller.say("Pay it.", words=1)
        await caller.say("Did you get that?", words=1)
        pay.done.set()
        assert await caller.listen() == "Paid."
    assert pay.runs == 1


async def test_a_tool_past_its_limit_is_not_called_failed_and_its_result_is_told():
    @tool(timeout_seconds=0.01)
    def pay():
        done.wait(30)
        return "Paid."

    done, llm = threading.Event(), ScriptedLlm(PAY, "It takes a while.", last)
    async with TextCall(Agent(tools=[pay]), llm=llm) as caller:
        assert await caller.say("Pay it.") == "It takes a while."
        assert last(llm.requests[1]) == runner.RUNS_ON
        done.set()
        assert await caller.listen() == "Paid."


@pytest.mark.logs_error("The tool pay took longer")
async def test_a_tool_that_hangs_is_given_up_with_its_effect_unknown(monkeypatch):
    monkeypatch.setattr(runner, "MAX_OVERRUN_S", 0.3)
    llm = ScriptedLlm(PAY, "Wait.", "Sorry.")
    async with TextCall(Agent(tools=[paying(timeout_seconds=0.01)]), llm=llm) as caller:
        await caller.say("Pay it.")
        await caller.listen()
    assert tools_of(caller.call) == [("pay", runner.GIVEN_UP)]


async def test_a_long_limit_outlasts_the_replys_and_the_agents(
    open_conversation, models, monkeypatch
):
    async def relay(turn):
        async for text in turn.llm():
            yield text

    monkeypatch.setattr(answer, "AGENT_TIMEOUT_S", 0.5)
    monkeypatch.setattr(thresholds, "REPLY_TIMEOUT", 1500 * thresholds.MS)
    pay = paying(timeout_seconds=60)
    conversation = open_conversation(Agent(respond=relay, tools=[pay], llm=ScriptedLlm(PAY, last)))
    await conversation.ask(4000)
    await skip_time(answer.AGENT_TIMEOUT_S)
    pay.done.set()
    await conversation.run(1500)
    assert conversation.outcomes() == [("completed", "Paid.")]
    assert not conversation.of(events.ReplyEnded)[0].starved_ms


async def test_a_hang_up_lets_the_running_tool_finish_and_begins_no_other():
    async def ship():
        return "Shipped."

    async def on_end(call):
        ended.append(call.history)

    pay, ended = paying(filler="Wait."), []
    agent = Agent(tools=[pay, ship], on_end=on_end)
    async with TextCall(agent, llm=ScriptedLlm({"pay": {}, "ship": {}})) as caller:
        await caller.say("Buy it.", words=1)
        asyncio.get_running_loop().call_later(0.1, pay.done.set)
    results = [one["content"] for one in ended[0] if one["role"] == "tool"]
    assert results == ["Paid.", "Not run, because the call ended."]
    assert tools_of(caller.call) == [("pay", "Paid.")]


async def test_a_tool_runs_on_after_on_end_has_stopped_waiting(monkeypatch):
    monkeypatch.setattr("voxline.agent.conversation.AFTER_CALL_S", 0.01)
    pay = paying(filler="Wait.")
    async with TextCall(Agent(tools=[pay]), llm=ScriptedLlm(PAY)) as caller:
        await caller.say("Buy it.", words=1)
    assert tools_of(caller.call) == [("pay", None)]
    pay.done.set()
    await until(lambda: tools_of(caller.call) == [("pay", "Paid.")])


def handing_to(agent):
    async def transfer():
        return agent

    return transfer


async def test_the_next_agent_speaks_with_its_own_voice_and_tools_and_both_get_the_end():
    async def first_ended(call):
        ended.append("first")

    async def second_ended(call):
        ended.append("second")

    ended, pay = [], paying()
    pay.done.set()
    second = Agent(instructions="Second.", voice="other", tools=[pay], on_end=second_ended)
    llm = ScriptedLlm({"transfer": {}}, PAY, last)
    async with TextCall(Agent(tools=[handing_to(second)], on_end=first_ended), llm=llm) as caller:
        assert await caller.say("Pay it.") == "Paid."
        assert caller.voice == "other" and llm.requests[1][0]["content"] == "Second."
        assert llm.requests[1][1] == {"role": "user", "content": "Pay it."}
    assert sorted(ended) == ["first", "second"]
    kinds = [one["type"] for one in caller.call.transcript]
    assert kinds == ["turn", "tool", "hand_off", "tool", "reply"]


@pytest.mark.logs_error("Load the voice 'nobody'")
async def test_a_hand_off_to_an_agent_that_cannot_run_is_a_failed_tool(open_conversation):
    llm = ScriptedLlm({"transfer": {}}, last)
    conversation = open_conversation(Agent(tools=[handing_to(Agent(voice="nobody"))], llm=llm))
    await conversation.run(400, VOICE)
    await conversation.run(3000)
    assert "tool failed" in conversation.outcomes()[0][1] and conversation.agent.spec.tools


@pytest.mark.logs_error("handed on 4 times")
async def test_agents_cannot_hand_a_call_round_for_ever():
    async def transfer():
        return agent

    agent = Agent(tools=[transfer])
    async with TextCall(agent, llm=ScriptedLlm(*[{"transfer": {}}] * 5, "Stuck.")) as caller:
        assert await caller.say("Help.") == "Stuck."


@pytest.mark.parametrize("options", [{"timeout_seconds": 0}, {"filler": 5}, {"filler": "a" * 501}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tool(**options)


async def test_a_late_result_that_comes_during_the_next_round_is_told_once():
    pay = paying(timeout_seconds=0.01)

    async def look():
        pay.done.set()
        await until(lambda: ("pay", "Paid.") in tools_of(caller.call))

    llm = ScriptedLlm(PAY, {"look": {}}, "Both are done.")
    async with TextCall(Agent(tools=[pay, look]), llm=llm) as caller:
        assert await caller.say("Do both.") == "Both are done."
        assert await caller.listen() == "" and "Paid." in str(llm.requests[-1])


async def test_a_repeated_call_is_known_in_any_order_of_its_arguments():
    @tool(timeout_seconds=0.01)
    async def pay(a: int, b: int):
        runs.append((a, b))
        await done.wait()
        return "Paid."

    runs, done = [], asyncio.Event()
    llm = ScriptedLlm({"pay": {"a": 1, "b": 2}}, {"pay": {"b": 2, "a": 1}}, "Wait.", last)
    async with TextCall(Agent(tools=[pay]), llm=llm) as caller:
        await caller.say("Pay it.")
        done.set()
        assert (await caller.listen(), runs) == ("Paid.", [(1, 2)])


async def test_respond_gets_no_old_words_again_for_a_late_result():
    async def respond(turn):
        texts.append(turn.text)
        async for text in turn.llm():
            yield text

    texts, pay = [], paying(timeout_seconds=0.01)
    agent = Agent(respond=respond, tools=[pay])
    async with TextCall(agent, llm=ScriptedLlm(PAY, "Wait.", last)) as caller:
        await caller.say("Pay it.")
        pay.done.set()
        assert (await caller.listen(), texts) == ("Paid.", ["Pay it.", ""])


async def test_a_result_whose_reply_has_failed_is_told_with_the_next_answer():
    def fail(messages):
        raise LlmError("It is down.")

    pay = paying()
    pay.done.set()
    async with TextCall(Agent(tools=[pay]), llm=ScriptedLlm(PAY, fail, last)) as caller:
        with pytest.raises(AssertionError, match="llm_failed"):
            await caller.say("Pay it.")
        assert (await caller.say("Did it work?")).endswith("Paid.")


async def test_an_agent_that_is_handed_the_call_late_knows_that():
    @tool(timeout_seconds=0.01)
    async def transfer():
        await found.wait()
        return Agent()

    found, llm = asyncio.Event(), ScriptedLlm({"transfer": {}}, "Wait.", "Hello.")
    async with TextCall(Agent(tools=[transfer]), llm=llm) as caller:
        await caller.say("Billing, please.")
        found.set()
        assert await caller.listen() == "Hello."
    assert runner.HANDED_OFF in str(llm.requests[-1])


async def test_two_agents_can_give_one_function_different_options():
    def look(item: str):
        return item

    english, _ = (tool(filler=filler)(look) for filler in ("One moment.", "Un momento."))
    llm = ScriptedLlm({"look": {"item": "Tea."}}, last)
    async with TextCall(Agent(tools=[english]), llm=llm) as caller:
        assert await caller.say("Look.") == "One moment. Tea."


async def test_a_barge_in_as_a_tools_text_falls_due_drops_that_text(
    open_conversation, models, monkeypatch
):
    async def slow(call: Call):
        await may_speak.wait()
        call.say("Hold on.")
        await asyncio.Event().wait()

    may_speak, models.llm.script = asyncio.Event(), [ToolCall("1", "slow")]
    await (conversation := open_conversation(Agent(tools=[slow]))).ask(1500)
    await conversation.run(980, VOICE)
    monkeypatch.setattr("voxline.media.vad.Batcher.is_busy", True)
    may_speak.set()
    # The frame that cuts the reply waits for its batch, and the text's timer runs meanwhile.
    asyncio.get_running_loop().call_later(0.1, conversation.hear, VOICE)
    await skip_time(0.3)
    assert conversation.outcomes() == [("turn_detected", "")]
    assert not conversation.of(events.Faulted)
