"""OpenAI's Python Agents SDK, as docs/guides/frameworks.md sets it up."""

import pytest

from support.fakes import tone
from support.framework_call import RATE, framework_call
from voxline.llm import ToolCall

pytestmark = pytest.mark.frameworks

CITIES = [ToolCall(city, "weather", f'{{"city": "{city}"}}') for city in ("Paris", "Oslo")]


def script(messages):
    if messages[-1]["role"] == "tool":
        return [" ".join(sorted(one["content"] for one in messages if one["role"] == "tool")) + "."]
    return CITIES if "weather" in messages[-1]["content"] else ["Once upon a time. " * 20]


async def test_it_talks_interrupts_and_runs_two_tools_with_no_error(start_app, models):
    def said():
        done = [one for one in call.received if one["type"].endswith("audio_transcript.done")]
        return [one["transcript"] for one in done]

    models.llm.script = script
    app = await start_app(keys=["sk-test"])
    async with framework_call("agents", app.url, "sk-test") as call:
        call.speak(tone(1, RATE, pitch=200))
        await call.until(lambda: len(call.played()) > RATE)
        models.stt.text = "What is the weather in Paris and Oslo?"
        call.speak(tone(1, RATE, pitch=200))
        await call.until(lambda: len(said()) == 2)
        models.stt.text = "Go on."
        call.speak(tone(1, RATE, pitch=200))
        await call.until(lambda: models.llm.prompts[-1][-1]["content"] == "Go on.")
    assert said()[0].startswith("Once upon") and said()[1] == "sunny unknown."
    assert [one["content"] for one in models.llm.prompts[-1][-3:]][1:] == [said()[1], "Go on."]
    assert sorted(call.texts("tool")) == ["sunny", "unknown"] and call.errors() == []
