"""The recipes, and the examples of the guide to tools, run as they stand in the docs."""

import json
import sqlite3
from contextlib import closing

import pytest
from contract import pages
from contract.clients import client_of
from contract.endpoint import scripted_endpoint
from contract.process import KEY, TONE, run, serving

from voxline.agent import CallRefusedError
from voxline.testing import ScriptedLlm, TextCall

RECIPES, TOOLS = "guides/recipes.md", "guides/tools.md"


def agent_of(containing, page=RECIPES):
    exec(pages.block(page, "python", containing), names := {"__name__": "bot"})
    return names["agent"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def test_who_is_calling(tmp_path):
    (bot := tmp_path / "bot.py").write_text(pages.block(RECIPES, "python", "NAMES"))
    flags, env = (f"--agent={bot}:agent", "--voice", TONE), {"VOXLINE_API_KEY": KEY}
    with scripted_endpoint() as endpoint, serving(*flags, *endpoint.flags(), env=env) as server:
        curl = pages.block(RECIPES, "sh", "curl")
        minted = run(curl, command=["sh", "-c"], env=env | {"SERVER": server.url})
        server.key = json.loads(minted.stdout)["value"]
        async with client_of(server) as client:
            call = await client.call("?topic=billing")
            assert await call.reply() == "Hello, Ada Lovelace."
            await call.ask("Hello.")
            await call.reply()
    assert "billing" in json.loads(endpoint.last("/completions").body)["messages"][0]["content"]


async def test_who_is_calling_does_not_trust_the_client():
    with pytest.raises(CallRefusedError, match="sign in"):
        await TextCall(
            agent_of("NAMES"), llm=ScriptedLlm(), client_data={"user": "ada"}
        ).__aenter__()


async def test_memory():
    agent, llm = agent_of("memory.db"), ScriptedLlm("A fine name.", "Rex.", "I don't know.")
    for user, text in [("ada", "My dog is Rex."), ("ada", "My dog?"), ("bob", "My dog?")]:
        async with TextCall(agent, llm=llm, metadata={"user": user}) as caller:
            await caller.say(text)
    asked = [[one["content"] for one in request[1:]] for request in llm.requests]
    assert (asked[1][:2], asked[2]) == (["My dog is Rex.", "A fine name."], ["My dog?"])
    assert {key for message in llm.requests[1] for key in message} == {"role", "content"}


async def remembered(agent):
    """What a new call of Ada's is given."""
    async with TextCall(agent, llm=ScriptedLlm(), metadata={"user": "ada"}) as caller:
        return [message["content"] for message in caller.call.history]


async def test_memory_tells_a_new_call_of_one_that_has_not_ended():
    agent = agent_of("memory.db")
    async with TextCall(agent, llm=ScriptedLlm("Hi, Rex."), metadata={"user": "ada"}) as dropped:
        await dropped.say("My dog is Rex.")
        assert await remembered(agent) == ["My dog is Rex.", "Hi, Rex."]


async def test_memory_keeps_two_calls_at_once_in_the_order_in_which_they_began():
    llm, ada = ScriptedLlm("1.", "2.", "3."), {"user": "ada"}
    # Each has the recipe run anew, as each worker does.
    async with TextCall(agent_of("memory.db"), llm=llm, metadata=ada) as first:
        await first.say("Bees.")
        async with TextCall(agent_of("memory.db"), llm=llm, metadata=ada) as second:
            await second.say("Goats.")
        await first.say("Hens.")
    assert await remembered(agent_of("memory.db")) == ["Bees.", "1.", "Hens.", "3.", "Goats.", "2."]


async def test_memory_reads_a_database_of_the_first_release_and_stays_bounded():
    old = [{"role": ("user", "assistant")[n % 2], "content": str(n)} for n in range(200)]
    with closing(sqlite3.connect("memory.db")) as database, database:
        database.execute("CREATE TABLE memory (user PRIMARY KEY, history)")
        database.execute("REPLACE INTO memory VALUES (?, ?)", ["ada", json.dumps(old)])
    agent, llm = agent_of("memory.db"), ScriptedLlm("Hi.")
    assert await remembered(agent) == [*map(str, range(200))]
    async with TextCall(agent, llm=llm, metadata={"user": "ada"}) as caller:
        await caller.say("Hello.")
    assert await remembered(agent) == [*map(str, range(2, 200)), "Hello.", "Hi."]


async def test_memory_refuses_a_caller_who_has_not_signed_in():
    with pytest.raises(CallRefusedError, match="sign in"):
        await TextCall(agent_of("memory.db"), llm=ScriptedLlm()).__aenter__()


async def test_slow_tools():
    llm = ScriptedLlm({"find_flight": {"city": "Oslo"}}, "At noon.")
    async with TextCall(agent_of("find_flight", TOOLS), llm=llm) as caller:
        assert await caller.say("To Oslo.") == "Let me check the flights. Now the prices. At noon."


async def test_hand_off():
    llm = ScriptedLlm({"transfer_to_billing": {}}, "It is paid.")
    async with TextCall(agent_of("transfer_to_billing", TOOLS), llm=llm) as caller:
        assert await caller.say("About my invoice.") == "Billing, how can I help?"
        assert await caller.say("Is it paid?") == "It is paid."
    assert "invoices" in llm.requests[-1][0]["content"] and caller.voice == "en_US-john-medium"


async def test_speaking_up_after_a_silence():
    llm = ScriptedLlm("Hi.", "Are you there?", "Hello?")
    async with TextCall(agent_of("on_idle"), llm=llm) as caller:
        await caller.say("Hello.")
        assert await caller.wait(7) == ""
        assert await caller.wait(60) == "Are you there? Hello? Goodbye for now."
        assert caller.call.end_reason == "agent_hung_up"


async def test_saving_calls(tmp_path):
    async with TextCall(agent_of("end_reason"), llm=ScriptedLlm("Hi.")) as caller:
        await caller.say("Hello.")
    [saved] = (json.loads(path.read_text()) for path in tmp_path.iterdir())
    assert saved["reason"] == "caller_hung_up"
    assert [entry["text"] for entry in saved["transcript"]] == ["Hello.", "Hi."]
