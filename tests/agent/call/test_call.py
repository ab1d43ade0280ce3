"""What an agent knows of its call, and what it can do there."""

import asyncio

import pytest

from support.conversation import VOICE
from voxline.agent import Agent, events
from voxline.agent.call import hooks
from voxline.agent.events import RequestError
from voxline.agent.expectation import Expectation
from voxline.agent.turns.endpointing import MIN_WAIT, Endpointer
from voxline.agent.turns.thresholds import MS
from voxline.languages.known import language_for
from voxline.testing import ScriptedLlm, TextCall


async def parrot(turn):
    yield f"{turn.speaker or 'You'} said {turn.text}"


async def test_the_agent_keeps_the_whole_history_when_the_model_forgets():
    class Forgetful(ScriptedLlm):
        history_chars = 300

    past = [{"role": "user", "content": "Old?"}, {"role": "assistant", "content": "Old."}] * 500
    llm = Forgetful(*[f"Answer {n}." for n in range(12)])
    async with TextCall(Agent(history=past), llm=llm) as caller:
        for n in range(12):
            await caller.say(f"Question {n}?")
    texts = [one["content"] for one in caller.call.history]
    assert texts[:1000] == ["Old?", "Old."] * 500 and len(llm.requests[-1]) < 20
    assert texts[1000:] == [t for n in range(12) for t in (f"Question {n}?", f"Answer {n}.")]


@pytest.mark.parametrize(
    "history",
    ["Hello", [{"role": "robot", "content": ""}], [5], [{"role": "assistant", "tool_calls": [{}]}]],
)
async def test_a_bad_history_is_named(history):
    with pytest.raises(TypeError, match="history is a list of chat messages"):
        TextCall(Agent(history=history))


async def test_events_come_in_order_and_the_transcript_is_timed():
    async def on_event(call, event):
        seen.append(event["type"])
        if event["type"] == "message":
            call.send({"echo": event["data"]})

    def look():
        return "Found."

    seen, llm = [], ScriptedLlm({"look": {}}, "One two three four five six.", "Fine.")
    async with TextCall(Agent(tools=[look], on_event=on_event), llm=llm) as caller:
        await caller.say("Look.", words=2)
        await caller.say("Stop that now, please.")
        await caller.send([1])
    assert caller.messages == [{"echo": [1]}]
    assert " ".join(seen) == (
        "turn.started turn tool.started tool reply.started turn.started reply turn "
        "reply.started reply message"
    )
    asked, _, cut, stop, fine = caller.call.transcript
    assert (cut["text"], cut["interrupted"], fine["interrupted"]) == ("One two", True, False)
    assert asked["end_ms"] < cut["start_ms"] < stop["start_ms"] <= cut["end_ms"] < stop["end_ms"]
    assert stop["end_ms"] - stop["start_ms"] == pytest.approx(1000, abs=200)


async def test_an_unprompted_reply_gets_its_instructions_and_leaves_none_behind():
    async def on_call(call):
        call.generate_reply("Mention the rain.")

    llm = ScriptedLlm("Wet today.", "Yes.")
    async with TextCall(Agent(on_call=on_call, respond=parrot), llm=llm) as caller:
        assert caller.greeting == "Wet today."
    assert "Mention the rain." in str(llm.requests[0]) and "rain" not in str(caller.call.history)


async def test_a_say_while_the_caller_talks_follows_their_answer():
    async def on_event(call, event):
        if event["type"] == "turn.started":
            call.say("Doorbell.")

    async with TextCall(Agent(respond=parrot, on_event=on_event)) as caller:
        assert await caller.say("hello.") == "You said hello. Doorbell."


async def test_silence_counts_only_while_neither_side_speaks():
    async def on_idle(call):
        idle.append(True)

    idle, agent = [], Agent(respond=parrot, on_idle=on_idle, idle_seconds=1, greeting="word " * 20)
    async with TextCall(agent) as caller:
        await caller.wait(0.8)
        await caller.say("A long sentence, of more than a second.")
        await caller.wait(0.8)
        assert not idle
        await caller.wait(1.4)
        assert len(idle) == 2


@pytest.mark.logs_error("on_event", "on_end")
@pytest.mark.parametrize("fault", [SystemExit, KeyError("ada@example.com"), None])
async def test_a_hook_that_raises_or_hangs_is_logged_without_metadata(fault, monkeypatch, caplog):
    async def hook(call, event=None):
        if fault:
            raise fault
        await asyncio.Event().wait()

    monkeypatch.setattr(hooks, "HOOK_TIMEOUT_S", 0.01)
    monkeypatch.setattr(hooks, "ON_END_TIMEOUT_S", 0.01)
    agent = Agent(respond=parrot, on_event=hook, on_end=hook)
    with pytest.raises(AssertionError, match="on_e"):
        async with TextCall(agent, metadata={"users": [{"mail": "ada@example.com"}]}) as caller:
            with pytest.raises(AssertionError, match="on_event"):
                await caller.say("hi.")
    assert caller.call.history[-1]["content"] == "You said hi."
    assert "on_event" in caplog.text and "on_end" in caplog.text and "ada@" not in caplog.text


async def test_a_flood_of_messages_is_refused_and_bad_ones_are_not_sent(open_conversation):
    async def on_event(call, event):
        await asyncio.sleep(0)

    conversation = open_conversation(Agent(on_event=on_event))
    with pytest.raises(RequestError, match="not yet read"):
        for _ in range(hooks.MAX_WAITING_MESSAGES + 1):
            conversation.controls.receive_message(1)
    for data in (object(), float("nan"), "a" * 70_000, "\ud800"):
        with pytest.raises(ValueError, match="A message"):
            conversation.call.send(data)


async def test_words_spoken_up_to_the_hang_up_are_in_the_transcript(open_conversation, models):
    async def on_end(call): ...

    conversation, models.stt.text = open_conversation(Agent(on_end=on_end)), "Thanks, bye."
    await conversation.run(600, VOICE)
    await conversation.close("caller_hung_up")
    assert [one["text"] for one in conversation.call.transcript] == ["Thanks, bye."]
    assert not conversation.of(events.ReplyStarted)


@pytest.mark.parametrize(
    ("language", "expected", "text", "wait"),
    [
        ("en", ("digits", 10), "It's 415 555.", 2500 * MS),
        ("en", ("digits", 10), "Four one five, five five five, oh one two three.", MIN_WAIT),
        ("en", ("digits", 4), "2019.", MIN_WAIT),
        ("en", ("digits", 8), "2019.", 2500 * MS),
        ("en", ("digits", 10), "Which one do you mean?", None),
        ("en", ("spelling", 7), "S-I-O.", 2500 * MS),
        ("en", ("spelling", 7), "It is S-I-O-B-H-A-N.", MIN_WAIT),
        ("zh", ("digits", 11), "幺三八", 2500 * MS),
        ("zh", ("digits", 11), "13800138000", MIN_WAIT),
    ],
)
def test_an_expected_dictation_is_waited_for_until_it_is_whole(language, expected, text, wait):
    lists = language_for(language).turn_words
    odds = Expectation(*expected).odds_of_going_on(text, lists)
    assert (None if odds is None else Endpointer().wait(odds)) == wait


async def test_an_expectation_holds_for_one_turn(open_conversation, models):
    conversation, models.stt.text = open_conversation(Agent(vocabulary=["Acme"])), "2019."
    conversation.call.expect("digits", length=8, vocabulary=["Siobhan"])
    await conversation.ask(1500)
    assert not conversation.of(events.TurnEnded)
    await conversation.run(2000)
    await conversation.ask(1000)
    assert len(conversation.of(events.TurnEnded)) == 2
    assert [list(one.vocabulary) for one in models.stt.contexts] == [["Siobhan", "Acme"], ["Acme"]]


async def test_only_those_who_name_the_agent_or_were_asked_by_it_are_answered():
    llm = ScriptedLlm("Which city?", "Sunny.")
    async with TextCall(Agent(answers_to=["Vox Line", "小爱"]), llm=llm) as caller:
        assert await caller.say("The voxliner is late.", speaker="Bob") == ""
        assert await caller.say("Hey, voxline, the weather?", speaker="Ada") == "Which city?"
        assert await caller.say("Not Paris again.", speaker="Bob") == ""
        assert await caller.say("Oslo.", speaker="Ada") == "Sunny."
        assert await caller.say("Good to know.", speaker="Ada") == ""
    assert llm.requests[-1][-1]["content"] == "Bob: Not Paris again. Ada: Oslo."
    assert [one.get("name") for one in caller.call.history[:3]] == ["Bob", "Ada", None]


async def test_an_earlier_call_is_kept_apart_from_this_one():
    past = [{"role": "user", "content": text} for text in ("Cancel it.", "Yes, do it.")]
    async with TextCall(Agent(history=past), llm=(llm := ScriptedLlm("Hi."))) as caller:
        await caller.say("Hello.")
    assert caller.call.history[:3] == [*past, {"role": "user", "content": "Hello."}]
    assert llm.requests[0][-1]["content"].endswith("A new one begins.) Hello.")


@pytest.mark.parametrize("text", ["x" * 9999, ""], ids=["long", "empty"])
async def test_a_locked_agents_client_cannot_type_the_past_away(open_conversation, models, text):
    past = [{"role": "system", "content": "No refunds."}]
    conversation = open_conversation(Agent(locked=True, history=past))
    await conversation.ask(2000)
    with pytest.raises(RequestError, match="no more typed text"):
        for _ in range(3000):
            conversation.controls.add_message("user", text)
    await conversation.ask(2000)
    assert models.llm.prompts[-1][0]["content"].endswith("No refunds.")
    assert (
        conversation.call.history[1]["content"] == conversation.call.transcript[0]["text"] == "Why?"
    )
