"""Tests of support.py that need no server, audio or model. Run: pytest examples"""

import json
import runpy
from pathlib import Path

import pytest

from voxline.testing import ScriptedLlm, TextCall

support = runpy.run_path(str(Path(__file__).with_name("support.py")))["support"]
FIND = {"find_order": {"phone": "415 555 0123"}}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.asyncio
async def test_an_order_is_found_refunded_and_saved():
    llm = ScriptedLlm(
        FIND,
        "Your kettle arrives on Friday.",
        {"transfer_to_refunds": {}},
        {"refund_order": {}, "end_call": {}},
        "Done. Goodbye.",
    )
    async with TextCall(support, llm=llm) as caller:
        assert caller.greeting.endswith("phone number?")
        said = await caller.say("415 555 0123")
        assert said == "One moment, I'll look that up. Your kettle arrives on Friday."
        assert caller.messages[0]["order"]["item"] == "a blue kettle"
        assert "refunds desk" in await caller.say("I want my money back.")
        assert caller.voice == "en_US-john-medium"
        assert await caller.say("Yes, and that is all.") == "Done. Goodbye."
        assert caller.call.state["refunded"] == "$40"
    [saved] = (json.loads(path.read_text()) for path in Path("transcripts").iterdir())
    assert saved["ended"] == "agent_hung_up"
    assert saved["transcript"][-1]["text"] == "Done. Goodbye."


@pytest.mark.asyncio
async def test_there_is_no_refund_without_an_order():
    llm = ScriptedLlm({"transfer_to_refunds": {}}, lambda messages: messages[-1]["content"])
    async with TextCall(support, llm=llm) as caller:
        assert await caller.say("Give me a refund.") == "Find their order first."
        assert caller.agent.instructions == support.instructions


@pytest.mark.asyncio
async def test_a_caller_who_talks_during_the_search_still_hears_its_result():
    llm = ScriptedLlm(FIND, "I am still looking.", "It arrives on Friday.")
    async with TextCall(support, llm=llm) as caller:
        await caller.say("415 555 0123", words=6)
        assert await caller.say("Are you still there?") == "I am still looking."
        assert await caller.listen() == "It arrives on Friday."
