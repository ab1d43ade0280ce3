"""Agents and tools as their authors write them."""

import asyncio
import json
from typing import Annotated, Literal

import pytest
from pydantic import Field

from support.conversation import VOICE
from support.fakes import skip_time
from support.waiting import until
from voxline.agent import Agent, Call, events
from voxline.agent.answers import answer
from voxline.agent.tools.tool import FunctionTool
from voxline.llm.protocol import ToolCall


def uses(name, arguments="{}"):
    """A model that calls one tool, and then says how many results it has seen."""

    def script(messages):
        if messages[-1]["role"] != "tool" and not any(m["role"] == "tool" for m in messages):
            return [ToolCall("id", name, arguments)]
        return ["Done."]

    return script


def results(messages):
    return [message["content"] for message in messages if message["role"] == "tool"]


async def test_an_agent_gets_the_turn_and_each_call_has_its_own_state(open_conversation):
    async def count(turn):
        turn.call.state["turns"] = turn.call.state.get("turns", 0) + 1
        yield f"{turn.text} Turn {turn.call.state['turns']} of mine."
        yield f"Seen {len(turn.history)}"

    first, second = open_conversation(count), open_conversation(count)
    for conversation in (first, first, second):
        await conversation.ask(2500)
    said = [text for conversation in (first, second) for _, text in conversation.outcomes()]
    assert said == [f"Why? Turn {n} of mine. Seen {seen}" for n, seen in [(1, 1), (2, 3), (1, 1)]]


@pytest.mark.logs_error("The agent failed")
async def test_a_turn_that_got_no_words_is_no_part_of_the_next(open_conversation, models):
    async def obey(turn):
        seen.append(turn.text)
        yield "" if len(seen) > 1 else 1 / 0

    conversation, seen = open_conversation(obey), []
    for models.stt.text in ("Crash?", "Lights off?", "Hello?"):
        await conversation.ask(600)
    assert seen == ["Crash?", "Lights off?", "Hello?"]


async def test_speech_that_resumes_before_a_word_is_heard_joins_the_turn(open_conversation, models):
    async def slow(turn):
        seen.append(turn.text)
        await asyncio.Event().wait()
        yield

    conversation, seen = open_conversation(slow), []
    for models.stt.text in ("Will it rain?", "In Oslo?"):
        await conversation.ask(800)
    assert seen == ["Will it rain?", "Will it rain? In Oslo?"]


async def test_an_agents_code_runs_only_for_a_turn_that_is_certain(open_conversation, models):
    async def note(turn):
        seen.append(turn.text)
        yield "Noted."

    conversation, seen, models.stt.text = open_conversation(note), [], "I need a table."
    await conversation.ask(600)
    models.stt.text = "I need a table for two."
    await conversation.ask(1500)
    assert seen == ["I need a table for two."]


async def test_an_agent_can_use_the_llm_and_is_closed_when_interrupted(open_conversation, models):
    async def relay(turn):
        try:
            async for text in turn.llm("Be brief."):
                yield text
        finally:
            closed.append(True)

    conversation, closed, models.llm.script = (
        open_conversation(relay),
        [],
        ["One two three. ", None],
    )
    await conversation.ask(500)
    assert models.llm.prompts[0][0]["content"] == "Be brief." and not closed
    await conversation.run(1100, VOICE)
    assert closed and models.llm.open == 0


async def raises(turn):
    raise KeyError("a secret")
    yield


async def hangs(turn):
    await asyncio.Event().wait()
    yield


async def yields_a_number(turn):
    yield 5


async def cancels_itself(turn):
    raise asyncio.CancelledError
    yield


@pytest.mark.parametrize("fault", [raises, hangs, yields_a_number, cancels_itself])
@pytest.mark.logs_error("The agent failed")
async def test_a_faulty_agent_costs_one_turn_and_is_logged(
    open_conversation, fault, caplog, monkeypatch
):
    async def respond(turn):
        if turn.call.state.setdefault("first", turn) is turn:
            async for text in fault(turn):
                yield text
        yield "Fine."

    monkeypatch.setattr(answer, "AGENT_TIMEOUT_S", 0.05)
    conversation = open_conversation(Agent(respond=respond, apology="Oops."))
    for _ in range(2):
        await conversation.ask(400)
        await skip_time(answer.AGENT_TIMEOUT_S)
        await conversation.run(500)
    assert conversation.outcomes() == [
        ("failed", ""),
        ("completed", "Oops."),
        ("completed", "Fine."),
    ]
    [failure] = conversation.of(events.ReplyFailed)
    assert failure.code == "agent_failed" and "secret" not in failure.message
    assert "The agent failed" in caplog.text


async def test_greeting_speaking_unprompted_and_hanging_up(open_conversation):
    async def on_call(call):
        await asyncio.to_thread(call.say, "From a thread.")
        call.say("Last words.")
        call.hang_up()
        kept.append(call)

    kept = []
    conversation = open_conversation(Agent(greeting="Hello.", on_call=on_call))
    await until(lambda: kept)
    await conversation.run(2500, VOICE)  # Once the agent is hanging up, the caller can't stop it.
    assert [text for _, text in conversation.outcomes()] == [
        "Hello.",
        "From a thread.",
        "Last words.",
    ]
    assert conversation.events[-1] == events.HungUp()
    await conversation.close()
    kept[0].say("Too late.")
    assert conversation.events[-1] == events.HungUp()


@pytest.mark.logs_error("on_call failed")
async def test_an_on_call_that_raises_is_logged_and_the_call_goes_on(open_conversation, caplog):
    async def on_call(call):
        raise KeyError("oops")

    conversation = open_conversation(Agent(on_call=on_call))
    await conversation.ask(1500)
    assert "oops" in caplog.text and conversation.outcomes() == [("completed", "An answer.")]


def test_a_tools_schema_comes_from_its_signature():
    def book(
        guests: Annotated[int, Field(description="How many", gt=0)],
        call: Call,
        room: Literal["bar", "garden"] = "bar",
    ):
        """Book a table."""

    declared = FunctionTool(book).schema["function"]
    assert (declared["name"], declared["description"]) == ("book", "Book a table.")
    fields = declared["parameters"]["properties"]
    assert list(fields) == ["guests", "room"] and declared["parameters"]["required"] == ["guests"]
    assert fields["guests"]["description"] == "How many" and fields["room"]["enum"] == [
        "bar",
        "garden",
    ]


async def test_arguments_may_have_any_name():
    def save(json: str, schema: int, _hidden: int, model_config: int):
        return [json, schema, _hidden, model_config]

    arguments = {"json": "a", "schema": 1, "_hidden": 2, "model_config": 3}
    assert await FunctionTool(save).invoke(arguments, None) == '["a",1,2,3]'


def test_an_untyped_tool_is_refused():
    def book(guests): ...

    with pytest.raises(TypeError, match="give 'guests' a type"):
        FunctionTool(book)


async def test_what_a_speculative_agent_asks_of_the_call_waits_for_the_turns_end(
    open_conversation, models
):
    async def order(turn):
        turn.call.say(f"After {turn.text}")
        if "two" not in turn.text:
            turn.call.hang_up()
        yield "Noted."

    conversation = open_conversation(Agent(respond=order, speculate=True))
    models.stt.text = "A table."
    await conversation.ask(600)
    models.stt.text = "A table for two."
    await conversation.ask(4000)
    assert [text for _, text in conversation.outcomes()] == ["Noted.", "After A table for two."]
    assert not conversation.of(events.HungUp)


async def test_a_tool_runs_once_and_not_for_work_that_is_thrown_away(open_conversation, models):
    async def book(guests: int, call: Call):
        call.state.setdefault("booked", booked).append(guests)
        return {"table": 7}

    booked, conversation = [], open_conversation(Agent(tools=[book]))
    models.stt.text, models.llm.script = "Book for two.", uses("book", '{"guests": 2}')
    await conversation.ask(600)
    assert len(models.llm.prompts) == 1 and not booked
    models.stt.text, models.llm.script = "Book for two, no, six.", uses("book", '{"guests": "6"}')
    await conversation.ask(1500)
    assert booked == [6] and conversation.outcomes() == [("completed", "Done.")]
    history = conversation.history.messages()
    assert [message["role"] for message in history] == ["user", "assistant", "tool", "assistant"]
    assert results(history) == ['{"table":7}']


async def test_an_interrupted_tool_finishes_and_is_remembered(open_conversation, models):
    async def pay():
        await paid.wait()
        return "Paid."

    paid, conversation, models.llm.script = (
        asyncio.Event(),
        open_conversation(Agent(tools=[pay])),
        uses("pay"),
    )
    await conversation.ask(400)
    await conversation.run(1100, VOICE)
    paid.set()
    await conversation.run(1000)
    assert results(models.llm.prompts[-1]) == ["Paid."]
    assert conversation.outcomes() == [("turn_detected", ""), ("completed", "Done.")]


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("divide", '{"by": 0}', "Error: the tool failed (ZeroDivisionError)."),
        ("divide", '{"by": "x"}', "Error: wrong arguments"),
        ("divide", "{", "Error: wrong arguments"),
        ("leave", "", "Error: the tool failed (SystemExit)."),
        ("other", "{}", "Error: there is no such tool."),
    ],
)
@pytest.mark.logs_error("The tool ")
async def test_a_failed_tool_is_logged_and_told_to_the_model(
    open_conversation, models, caplog, name, arguments, result
):
    def divide(by: int):
        return 1 / by

    async def leave():
        raise SystemExit

    conversation = open_conversation(Agent(tools=[divide, leave]))
    models.llm.script = uses(name, arguments)
    await conversation.ask(400)
    await until(lambda: len(models.llm.prompts) == 2)
    await conversation.run(500)
    json.loads(models.llm.prompts[-1][-2]["tool_calls"][0]["function"]["arguments"])
    assert results(models.llm.prompts[-1])[0].startswith(result)
    assert ("not been offered" if name == "other" else name) in caplog.text
    assert conversation.outcomes() == [("completed", "Done.")]


async def test_a_model_that_only_ever_calls_tools_is_stopped(open_conversation, models):
    async def again():
        return "Again."

    conversation, models.llm.script = (
        open_conversation(Agent(tools=[again])),
        [ToolCall("id", "again")],
    )
    await conversation.ask(1500)
    assert "still calling tools" in conversation.of(events.ReplyFailed)[0].message


async def test_the_greeting_goes_before_an_answer_that_was_asked_for_as_the_call_connected(
    open_conversation, monkeypatch
):
    with monkeypatch.context() as unconnected:
        unconnected.setattr("voxline.agent.conversation.Conversation.start", lambda _: None)
        conversation = open_conversation(Agent(greeting="Hello."))
    conversation.controls.add_message("user", "Why?")
    conversation.controls.answer()
    conversation.start()
    await conversation.run(3000)
    assert [text for _, text in conversation.outcomes()] == ["Hello.", "An answer."]
