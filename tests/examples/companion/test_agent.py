"""The companion's agent, in calls by text."""

import pytest
from backend import memory as limits
from backend.agent import Companion
from backend.database import Database
from backend.memory import Memory

from support.waiting import until
from voxline.agent import CallRefusedError
from voxline.testing import ScriptedLlm, TextCall


@pytest.fixture
def memory(tmp_path):
    return Memory(Database(tmp_path / "companion.db"))


def call(memory, llm, character="otto", user_id=1, mandarin_voices=(), **client_data):
    metadata = {"user_id": user_id, "user_name": "Ada", "character": character}
    agent_for = Companion(memory, mandarin_voices, idle_seconds=10).agent_for
    return TextCall(agent_for, llm=llm, metadata=metadata, client_data=client_data)


async def prompt_after(text, memory, **options):
    async with call(memory, llm := ScriptedLlm("I see."), **options) as caller:
        await caller.say(text)
    return str(llm.requests[0])


async def test_a_call_without_a_user_is_refused(memory):
    with pytest.raises(CallRefusedError):
        async with TextCall(Companion(memory, [], 10).agent_for, client_data={"user_id": "1"}):
            pass


async def test_memory_belongs_to_one_user_and_one_character(memory):
    await prompt_after("I keep bees.", memory)
    assert "bees" not in await prompt_after("Hello.", memory, character="juniper")
    assert "bees" not in await prompt_after("Hello.", memory, user_id=2)
    for _ in range(2):
        assert (await prompt_after("Hello.", memory)).count("bees") == 1


async def test_two_calls_at_once_are_both_kept(memory):
    async with call(memory, ScriptedLlm("Good.")) as caller:
        await prompt_after("I keep bees.", memory)
        await caller.say("I keep goats.")
    prompt = await prompt_after("Hello.", memory)
    assert "bees" in prompt and "goats" in prompt


async def test_a_call_under_way_does_not_bring_back_what_was_forgotten(memory):
    async with call(memory, ScriptedLlm("Good.", "Yes.")) as caller:
        await caller.say("I keep bees.")
        await memory.forget(1, "otto")
        await caller.say("They make honey.")
    assert await memory.recall(1, "otto") == []


async def test_words_are_saved_before_they_are_answered(memory):
    async with call(memory, ScriptedLlm("Tell me all about them.")) as caller:
        await caller.say("I keep bees.", words=1)
        past = await until(lambda: memory.recall(1, "otto"))
    assert past[0]["messages"][-1] == {"role": "user", "content": "I keep bees."}


async def test_the_last_calls_are_kept_whole_and_a_silent_one_is_not(memory, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CALLS", 2)
    for number in "123":
        messages = [{"role": "user", "content": number * 2000}] * 101
        await memory.end_call(await memory.begin_call(1, "otto"), messages)
    async with call(memory, ScriptedLlm()) as caller:
        assert "Welcome back, Ada" in caller.greeting
        assert [one["content"] for one in caller.agent.history] == ["3" * 2000] * 100
    kept = [[one["content"] for one in past["messages"]] for past in await memory.recall(1, "otto")]
    assert kept == [["2" * 2000] * 101, ["3" * 2000] * 101]


async def test_a_character_speaks_up_twice_in_a_silence_and_then_says_goodbye(memory):
    llm = ScriptedLlm("Tea?", "Good.", "Honey?", "Milk?")
    async with call(memory, llm) as caller:
        assert await caller.wait(12) == "Tea?"
        assert await caller.say("Yes, please.") == "Good."
        said = await caller.wait(60)
        assert said.startswith("Honey? Milk?") and said.endswith("Come by any time.")
    assert caller.call.end_reason == "agent_hung_up" and len(llm.requests) == 4


@pytest.mark.parametrize(
    ("character", "voices", "language", "voice", "greeting"),
    [
        ("juniper", [], "zh-CN", "en_US-ljspeech-medium", "Juniper"),
        ("otto", ["hers"], "en-GB", "en_US-john-medium", "Otto"),
        ("otto", ["hers"], "zh-CN", "hers", "奥托"),
        ("otto", ["hers", "his"], "zh-CN", "his", "奥托"),
    ],
)
async def test_each_has_a_voice_and_a_script(memory, character, voices, language, voice, greeting):
    options = {"mandarin_voices": voices, "language": language}
    async with call(memory, ScriptedLlm(), character, **options) as caller:
        assert caller.agent.voice == voice and greeting in caller.agent.greeting
