"""Tools from a real MCP server."""

import contextlib
import subprocess
import sys

import psutil
import pytest

from support import mcp_server
from support.calls import WAIT_S, ask, event, until
from support.fakes import sound
from voxline.agent import Agent, McpServer
from voxline.agent.tools import mcp, runner
from voxline.probe.caller import Caller
from voxline.testing import ScriptedLlm, TextCall

COMMAND = [sys.executable, "-P", mcp_server.__file__]
STOCK = {"stock": {"item": "kettles"}}


def last(messages):
    return messages[-1]["content"]


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(mcp, "ANSWER_WAIT_S", WAIT_S)


@contextlib.asynccontextmanager
async def over_http(port):
    process = subprocess.Popen([*COMMAND, str(port)])
    try:
        await until(psutil.Process(process.pid).net_connections)
        yield
    finally:
        process.kill()
        process.wait()


async def test_a_tool_is_called_in_a_call_and_a_server_made_for_one_call_ends_with_it(start_app):
    async def setup(call):
        shop = McpServer(COMMAND, only=["stock", "process"], filler="Looking.")
        return Agent(tools=[shop], llm=llm)

    llm = ScriptedLlm({"process": {}, **STOCK}, last)
    app = await start_app(setup)
    async with Caller(app.url) as caller:
        await ask(caller, sound(0.4))
        said = await event(caller, "response.output_audio_transcript.done")
        process = psutil.Process(int(llm.requests[-1][-2]["content"]))
    assert said["transcript"] == "Looking.\n\nThere are seven kettles."
    await until(lambda: not process.is_running())


@pytest.mark.logs_error("The MCP server", "The tool missing failed")
async def test_a_hang_or_a_crash_costs_only_that_tool(monkeypatch):
    server = McpServer(COMMAND, env={"TOKEN": "from env"}, timeout_seconds=1)
    steps = (
        {"hang": {}},
        "Wait.",
        {"stock": {}, "missing": {}},
        "Oh.",
        {"die": {}},
        "Oh.",
        {"shop_token": {}},
    )
    llm = ScriptedLlm(*steps, *[last] * 4)
    monkeypatch.setattr("voxline.agent.conversation.AFTER_CALL_S", 0)
    monkeypatch.setattr("voxline.agent.call.controls.AgentControls.on_late_result", lambda _: None)
    async with TextCall(Agent(tools=[server]), llm=llm) as caller:
        await caller.say("Hang.")
        assert last(llm.requests[-1]) == runner.RUNS_ON
        await caller.say("How many?")
        wrong, refused = (one["content"] for one in llm.requests[-1][-2:])
        assert wrong.startswith("Error:") and "item" in wrong and refused.startswith("Error:")
        assert caller.call.transcript[1]["result"] is None  # The other tool runs on.
        await caller.say("Crash.")
        assert last(llm.requests[-1]) == runner.GIVEN_UP
        await server.connect()
        assert await caller.say("The token?") == "from env"


@pytest.mark.logs_error("The tool stock failed", "The MCP server")
async def test_http_takes_headers_and_outlasts_a_restart(unused_tcp_port):
    server = McpServer(f"http://127.0.0.1:{unused_tcp_port}/mcp", headers={"X-Token": "secret"})
    llm = ScriptedLlm({"shop_token": {}}, last, STOCK, "Down.", STOCK, last)
    async with contextlib.AsyncExitStack() as stack:
        async with over_http(unused_tcp_port):
            caller = await stack.enter_async_context(TextCall(Agent(tools=[server]), llm=llm))
            assert await caller.say("The token?") == "secret"
        assert await caller.say("How many?") == "Down."
        async with over_http(unused_tcp_port):
            assert await caller.say("And now?") == "There are seven kettles."


@pytest.mark.logs_error("The MCP server")
@pytest.mark.parametrize(
    "command", [["no-such-program"], [sys.executable, "-c", "input(); input(); input()"]]
)
async def test_a_server_that_is_missing_or_mute_leaves_the_call_its_answers(
    command, monkeypatch, caplog
):
    monkeypatch.setattr(mcp, "CONNECT_TIMEOUT_S", 0.3)
    async with TextCall(Agent(tools=[McpServer(command)]), llm=ScriptedLlm("Hi.")) as caller:
        assert await caller.say("Hello.") == "Hi."
    assert "can't be reached" in caplog.text


def test_a_command_in_one_string_is_refused():
    with pytest.raises(ValueError, match="a command such as"):
        McpServer("python tools.py")
