"""The recipes of docs/recipes.md, run as they stand there."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.calls import event
from support.socket_caller import on_socket
from voxline.agent import CallRefusedError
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
