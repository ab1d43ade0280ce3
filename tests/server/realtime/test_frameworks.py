"""The Realtime plugins of LiveKit Agents and Pipecat, as docs/guides/frameworks.md sets them up."""

import pytest

from support.fakes import PITCHES, WORD_S, pitch_of, tone
from support.framework_call import RATE, framework_call
from voxline.llm.protocol import ToolCall

pytestmark = [pytest.mark.frameworks, pytest.mark.parametrize("framework", ["livekit", "pipecat"])]

KEY = "sk-test"
GREETING = "Hello there."
STORY = " ".join(["high"] * 80) + "."
FORECAST = "It is sunny, low low low."
ANSWERS = {
    "Tell me a story.": STORY,
    "What is the weather in Paris?": ToolCall("call1", "weather", '{"city": "Paris"}'),
    "Are you there?": "Yes, low low low.",
}


def script(messages):
    last = messages[-1]
    if last["role"] == "tool":
        return [FORECAST if "sunny" in last["content"] else "The tool failed."]
    return [next((a for q, a in ANSWERS.items() if last["content"].endswith(q)), GREETING)]


@pytest.fixture
async def call(framework, start_app, models):
    """A call whose greeting has been played."""
    models.llm.script = script
    app = await start_app(keys=[KEY])
    async with framework_call(framework, app.url, KEY) as call:
        await call.until(lambda: call.texts("assistant") == [GREETING])
        yield call


def say(call, models, text):
    models.stt.text = text
    call.speak(tone(1, RATE, pitch=200))


def words_played(call, word):
    """How many times the speaker has played "low" or "high", each of which has its own pitch."""
    pcm, size = call.played(), RATE // 50
    pitches = [pitch_of(pcm[at : at + size], RATE) for at in range(0, len(pcm) - size + 1, size)]
    return pitches.count(PITCHES[word]) * size / RATE / WORD_S


async def test_the_caller_talks_interrupts_and_has_a_tool_called(framework, call, models):
    say(call, models, "Tell me a story.")
    await call.until(lambda: words_played(call, "high") > 5)
    say(call, models, "What is the weather in Paris?")
    await call.until(lambda: FORECAST in call.texts("assistant"))

    assert call.texts("user") == ["Tell me a story.", "What is the weather in Paris?"]
    assert words_played(call, "low") == pytest.approx(3, abs=0.5)
    assert [tool["function"]["name"] for tool in models.llm.tools] == ["weather"]
    system, *_, cut, question, asked, result = models.llm.prompts[-1]
    assert system["content"] == "You are a guide."
    assert question["content"] == "What is the weather in Paris?"
    assert result["tool_call_id"] == asked["tool_calls"][0]["id"]

    kept = len(cut["content"].split())
    assert STORY.startswith(cut["content"]) and kept < 40
    assert kept == pytest.approx(words_played(call, "high"), abs=1.5)
    assert "conversation.item.truncated" in [event["type"] for event in call.received]
    _, own_story, _ = call.texts("assistant")
    assert STORY.startswith(own_story)
    if framework == "pipecat":  # LiveKit's is an estimate, or the whole, as its timing falls.
        assert own_story == STORY
    # LiveKit cancels a reply that Voxline has cut already, and ignores the refusal.
    assert [
        error for error in call.errors() if "response_cancel_not_active" not in str(error)
    ] == []


@pytest.mark.logs_error("The LLM raised", "LLM failed", "llm_failed")
async def test_the_call_goes_on_after_the_llm_fails(call, models):
    models.llm.script = [RuntimeError("The endpoint is down.")]
    say(call, models, "Tell me a story.")
    await call.until(lambda: call.texts("assistant")[-1].startswith("Sorry"))
    assert "LLM failed" in str(call.errors())

    models.llm.script = script
    say(call, models, "Are you there?")
    await call.until(lambda: ANSWERS["Are you there?"] in call.texts("assistant"))
    assert words_played(call, "low") == pytest.approx(3, abs=0.5)
    assert [event["type"] for event in call.received].count("session.created") == 1
