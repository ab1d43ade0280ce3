"""The recipes of docs/recipes.md, run as they stand there."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support.calls import event, until
from support.socket_caller import on_socket
from voxline.agent import CallRefusedError
from voxline.probe.caller import Caller
from voxline.testing import ScriptedLlm, TextCall

PAGE = (Path(__file__).parent.parent / "docs/recipes.md").read_text()


def code_of(heading, language="python"):
    return re.search(rf"(?s)## {heading}\n.*?```{language}\n(.*?)```", PAGE)[1]


def agent_of(heading):
    exec(code_of(heading), names := {"__name__": "bot"})
    return names["agent"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def test_who_is_calling(start_app):
    app = await start_app(agent := agent_of("Who is calling"), keys=["sk"])
    body = re.search("-d '(.*)'", code_of("Who is calling", "sh"))[1]
    minted = await app.http.post(
        "/v1/realtime/client_secrets", data=body, headers={"Authorization": "Bearer sk"}
    )
    async with on_socket(app.url, "?topic=billing", (await minted.json())["value"]) as client:
        said = await event(client, "response.output_audio_transcript.done")
        [call] = app.registry.calls.values()
    assert said["transcript"] == "Hello, Ada Lovelace."
    assert "billing" in call.conversation.config.response.instructions
    with pytest.raises(CallRefusedError, match="sign in"):
        await TextCall(agent, llm=ScriptedLlm(), client_data={"user": "ada"}).__aenter__()


async def test_memory():
    agent, llm = agent_of("Memory"), ScriptedLlm("A fine name.", "Rex.", "I don't know.")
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


async def test_memory_keeps_a_dropped_call_and_tells_the_next_one(start_app, models, monkeypatch):
    async def dial():
        body, headers = {"metadata": {"user": "ada"}}, {"Authorization": "Bearer sk"}
        minted = await app.http.post("/v1/realtime/client_secrets", json=body, headers=headers)
        return Caller(app.url, key=(await minted.json())["value"])

    app = await start_app(agent := agent_of("Memory"), keys=["sk"])
    async with await dial() as first:
        first.send_text("My dog is Rex.")
        await event(first, "response.done")
        [dropped] = app.registry.calls.values()
        await until(lambda: not dropped.conversation.hooks.is_busy)
        monkeypatch.setattr("voxline.server.transports.webrtc.HUNG_UP", "never heard")
    await until(lambda: dropped.is_parked)
    async with await dial() as second:
        second.send_text("My cat is Tom.")
        await event(second, "response.done")
        await app.registry.close()
    assert models.llm.prompts[-1][1]["content"] == "My dog is Rex."
    assert await remembered(agent) == [
        "My dog is Rex.",
        "An answer.",
        "My cat is Tom.",
        "An answer.",
    ]


async def test_memory_keeps_two_calls_at_once_in_the_order_in_which_they_began():
    llm, ada = ScriptedLlm("1.", "2.", "3."), {"user": "ada"}
    # Each has the recipe run anew, as each worker does.
    async with TextCall(agent_of("Memory"), llm=llm, metadata=ada) as first:
        await first.say("Bees.")
        async with TextCall(agent_of("Memory"), llm=llm, metadata=ada) as second:
            await second.say("Goats.")
        await first.say("Hens.")
    assert await remembered(agent_of("Memory")) == ["Bees.", "1.", "Hens.", "3.", "Goats.", "2."]


async def test_memory_reads_a_database_of_the_first_release_and_stays_bounded():
    old = [{"role": ("user", "assistant")[n % 2], "content": str(n)} for n in range(200)]
    with closing(sqlite3.connect("memory.db")) as database, database:
        database.execute("CREATE TABLE memory (user PRIMARY KEY, history)")
        database.execute("REPLACE INTO memory VALUES (?, ?)", ["ada", json.dumps(old)])
    agent, llm = agent_of("Memory"), ScriptedLlm("Hi.")
    assert await remembered(agent) == [*map(str, range(200))]
    async with TextCall(agent, llm=llm, metadata={"user": "ada"}) as caller:
        await caller.say("Hello.")
    assert await remembered(agent) == [*map(str, range(2, 200)), "Hello.", "Hi."]


async def test_memory_refuses_a_caller_who_has_not_signed_in():
    with pytest.raises(CallRefusedError, match="sign in"):
        await TextCall(agent_of("Memory"), llm=ScriptedLlm()).__aenter__()


async def test_slow_tools():
    llm = ScriptedLlm({"find_flight": {"city": "Oslo"}}, "At noon.")
    async with TextCall(agent_of("Slow tools"), llm=llm) as caller:
        assert await caller.say("To Oslo.") == "Let me check the flights. Now the prices. At noon."


async def test_hand_off():
    llm = ScriptedLlm({"transfer_to_billing": {}}, "It is paid.")
    async with TextCall(agent_of("Hand-off"), llm=llm) as caller:
        assert await caller.say("About my invoice.") == "Billing, how can I help?"
        assert await caller.say("Is it paid?") == "It is paid."
    assert "invoices" in llm.requests[-1][0]["content"] and caller.voice == "en_US-john-medium"


async def test_speaking_up_after_a_silence():
    llm = ScriptedLlm("Hi.", "Are you there?", "Hello?")
    async with TextCall(agent_of("Speaking up after a silence"), llm=llm) as caller:
        await caller.say("Hello.")
        assert await caller.wait(7) == ""
        assert await caller.wait(60) == "Are you there? Hello? Goodbye for now."
        assert caller.call.end_reason == "agent_hung_up"


async def test_saving_calls(tmp_path):
    async with TextCall(agent_of("Saving calls"), llm=ScriptedLlm("Hi.")) as caller:
        await caller.say("Hello.")
    [saved] = (json.loads(path.read_text()) for path in tmp_path.iterdir())
    assert saved["reason"] == "caller_hung_up"
    assert [entry["text"] for entry in saved["transcript"]] == ["Hello.", "Hi."]


def test_testing_needs_no_model_file(tmp_path):
    (tmp_path / "test_bot.py").write_text(code_of("Testing"))
    (home := tmp_path / "home").mkdir()
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    env = {"HOME": str(home), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
    assert not list(home.iterdir())
