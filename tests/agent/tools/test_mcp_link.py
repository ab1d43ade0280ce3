"""Whatever befalls a server, a tool runs at most once, and the model is told the truth."""

import asyncio
import sys

import httpx2
import psutil
import pytest

from support.fakes import settle
from support.mcp_servers import (
    PYTHON,
    TYPESCRIPT,
    ToolUser,
    python_over_http,
    typescript_over_http,
)
from support.waiting import until
from voxline.agent import McpServer
from voxline.agent.answers.tool_runner import RUNS_ON
from voxline.agent.tools.tool import GIVEN_UP

pytestmark = pytest.mark.usefixtures("patient")

A17 = {"order": "A17"}
UNREACHED = "Error: the tool was not run, because its server can't be reached."


async def process_of(user):
    return psutil.Process(int(await user.use("process")))


async def begin(user, tool, file, runs):
    """Start a tool that runs until the file exists."""
    using = asyncio.create_task(user.use(tool, {"file": str(file)}))
    await until(lambda: tool in runs.all())
    return using


@pytest.mark.parametrize("status", [404, 400])
async def test_a_session_that_expired_while_idle_is_replaced(host, status):
    async with ToolUser(McpServer(f"{host.url}/mcp")) as user:
        await user.offered()
        host.set(expire=True, statusOfExpired=status)
        assert await user.use("refund", A17) == "Refunded A17."
    assert host.runs.all() == ["A17"]
    assert host.set() == 0  # The new session was ended too.


async def test_a_call_that_an_expired_session_turns_away_is_made_again(host):
    host.set(faults=["expired"])
    async with ToolUser(McpServer(f"{host.url}/mcp")) as user:
        assert await user.use("refund", A17) == "Refunded A17."
        host.set(faults=["expired"] * 10)
        assert await user.use("refund", {"order": "B2"}) == UNREACHED
    assert host.runs.all() == ["A17"]


async def test_a_call_that_could_not_connect_is_made_again(host, monkeypatch):
    send, refusals = httpx2.AsyncHTTPTransport.handle_async_request, [httpx2.ConnectError("No.")]

    async def refuse_once(transport, request):
        if b"tools/call" in request.content and refusals:
            raise refusals.pop()
        return await send(transport, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", refuse_once)
    async with ToolUser(McpServer(f"{host.url}/mcp")) as user:
        assert await user.use("refund", A17) == "Refunded A17."
    assert host.runs.all() == ["A17"] and not refusals


async def test_a_new_session_leaves_the_old_one_its_running_tool(host, tmp_path):
    server = McpServer(f"{host.url}/mcp", timeout_seconds=30)
    async with ToolUser(server) as one, ToolUser(server) as other:
        waiting = await begin(one, "wait", tmp_path / "go", host.runs)
        host.set(expire=True)
        told = await other.use("refund", A17)
        (tmp_path / "go").touch()
        assert (told, await waiting) == ("Refunded A17.", "Waited.")


@pytest.mark.logs_error("gave no result")
@pytest.mark.parametrize(
    "fault", ["gateway", "reset", "html", "json", "event", "ended", "huge", "accepted"]
)
async def test_a_call_whose_answer_is_lost_is_not_made_again_and_costs_no_other(
    host, fault, tmp_path
):
    server = McpServer(f"{host.url}/mcp", timeout_seconds=30)
    async with ToolUser(server) as one, ToolUser(server) as other:
        waiting = await begin(one, "wait", tmp_path / "go", host.runs)
        host.set(faults=[fault])
        told = await other.use("refund", A17)
        (tmp_path / "go").touch()
        assert await waiting == "Waited." and told.startswith(GIVEN_UP)
        assert await other.use("refund", {"order": "B2"}) == "Refunded B2."
    assert host.runs.all() == ["wait", "unanswered", "B2"]


@pytest.mark.logs_error("gave no result")
async def test_a_stream_that_cannot_be_resumed_is_not_taken_for_a_call_that_never_arrived(runs):
    with typescript_over_http(runs) as host:
        host.set(faults=["gone"])
        async with ToolUser(McpServer(f"{host.url}/mcp")) as user:
            assert await user.use("refund", A17) == GIVEN_UP


async def test_a_call_that_http_refuses_is_a_plain_error(host, caplog):
    host.set(faults=["unauthorised"])
    async with ToolUser(McpServer(f"{host.url}/mcp")) as user:
        assert await user.use("refund", A17) == "Error: Server returned an error response"
    assert "HTTP 401" in caplog.text and host.runs.all() == []


@pytest.mark.parametrize("code", [-32000, -32001, -32600, -32603])
async def test_an_error_from_typescript_is_told_and_keeps_the_session(host, code):
    host.set(error={"code": code, "message": "The card was declined."})
    async with ToolUser(host.with_tools({"pay": {}})) as user:
        assert await user.use("pay") == "Error: The card was declined."
        assert host.set() == 1
    assert host.runs.all() == [["pay", {}]]


async def test_an_error_from_python_is_told_and_spares_another_calls_tool(
    over_stdio, runs, tmp_path
):
    server, codes = over_stdio(PYTHON), [-32000, -32001, -32600, -32603]
    async with ToolUser(server) as one, ToolUser(server) as other:
        waiting = await begin(one, "wait", tmp_path / "go", runs)
        told = [await other.use("refuse", {"code": code, "message": "No."}) for code in codes]
        (tmp_path / "go").touch()
        assert await waiting == "Waited." and told == ["Error: No."] * len(codes)
    assert runs.all() == ["wait", *["refuse"] * len(codes)]


async def test_a_server_that_died_while_idle_is_started_again(shop, runs):
    async with ToolUser(shop) as user:
        process = await process_of(user)
        process.kill()
        await until(lambda: not process.is_running())
        assert await user.use("refund", A17) == "Refunded A17."
    assert runs.all() == ["A17"]


@pytest.mark.logs_error("The MCP server")
async def test_a_tool_that_its_server_dies_in_is_not_run_again(over_stdio, runs):
    async with ToolUser(over_stdio(TYPESCRIPT)) as user:
        assert await user.use("die") == GIVEN_UP
        assert await user.use("refund", A17) == "Refunded A17."
    assert runs.all() == ["die", "A17"]


@pytest.fixture
def quick_to_kill(monkeypatch):
    for name in ("PROCESS_TERMINATION_TIMEOUT", "FORCE_KILL_TIMEOUT"):
        monkeypatch.setattr(f"mcp.client.stdio.{name}", 0.05)


@pytest.mark.usefixtures("quick_to_kill")
async def test_a_frozen_server_is_replaced_once_for_all_calls(shop, set_mcp_limit, caplog):
    async with ToolUser(shop) as one, ToolUser(shop) as other:
        frozen = await process_of(one)
        frozen.suspend()
        set_mcp_limit("FROZEN_AFTER_S", 0.2)
        try:
            told = await asyncio.gather(one.use("process"), other.use("process"))
            assert told[0] == told[1] and int(told[0]) != frozen.pid
            await until(lambda: not frozen.is_running())
        finally:
            if frozen.is_running():
                frozen.kill()
    assert caplog.text.count("was lost (TimeoutError)") == 1


async def test_a_server_that_a_tool_blocks_within_its_limit_is_waited_for(
    over_stdio, runs, set_mcp_limit, tmp_path
):
    server = over_stdio(TYPESCRIPT)
    async with ToolUser(server) as one, ToolUser(server) as other:
        pid = await other.use("process")
        blocking = await begin(one, "block", tmp_path / "go", runs)
        set_mcp_limit("FROZEN_AFTER_S", 0)
        asking = asyncio.create_task(other.use("process"))
        await until(lambda: sum(entry["type"] == "tool" for entry in other.call.transcript) == 2)
        await settle()
        (tmp_path / "go").touch()
        assert (await blocking, await asking) == ("Unblocked.", pid)


async def test_a_server_that_a_tool_blocks_past_its_limit_is_replaced_but_may_finish(
    over_stdio, runs, set_mcp_limit, tmp_path
):
    def results(user):
        return [entry["result"] for entry in user.call.transcript if entry["type"] == "tool"]

    server = over_stdio(TYPESCRIPT, timeout_seconds=0.1)
    async with ToolUser(server) as one, ToolUser(server) as other:
        await other.use("process")
        await until(lambda: all(results(other)))
        blocked = psutil.Process(int(results(other)[0]))
        assert await (await begin(one, "block", tmp_path / "go", runs)) == RUNS_ON
        set_mcp_limit("FROZEN_AFTER_S", 0.1)
        try:
            await other.use("refund", A17)
            await until(lambda: results(other)[1] == "Refunded A17.")
        finally:
            (tmp_path / "go").touch()
        await until(lambda: results(one) == ["Unblocked."] and not blocked.is_running())
    assert runs.all() == ["block", "A17"]


@pytest.mark.logs_error("can't be reached")
async def test_http_takes_headers_and_outlasts_a_restart(unused_tcp_port, runs):
    server = McpServer(f"http://127.0.0.1:{unused_tcp_port}/mcp", headers={"X-Token": "secret"})
    async with python_over_http(unused_tcp_port, runs):
        user = await ToolUser(server).__aenter__()
        token = await user.use("shop_token")
    try:
        assert token == "secret"
        assert await user.use("refund", A17) == UNREACHED
        async with python_over_http(unused_tcp_port, runs):
            assert await user.use("refund", {"order": "B2"}) == "Refunded B2."
    finally:
        await user.hang_up()
    assert runs.all() == ["B2"]


@pytest.mark.logs_error("can't be reached")
@pytest.mark.usefixtures("quick_to_kill")
@pytest.mark.parametrize(
    "command", [["no-such-program"], [sys.executable, "-c", "input(); input(); input()"]]
)
async def test_a_server_that_is_missing_or_mute_leaves_the_call_its_answers(
    command, set_mcp_limit, caplog
):
    set_mcp_limit("CONNECT_TIMEOUT_S", 0.3)
    async with ToolUser(McpServer(command)) as user:
        assert await user.offered() == {}
    assert "can't be reached" in caplog.text


@pytest.mark.usefixtures("quick_to_kill")
async def test_closing_starts_no_server_for_a_tool_that_still_waits(over_stdio, runs):
    server = over_stdio(TYPESCRIPT)
    async with ToolUser(server) as user:
        frozen = await process_of(user)
        frozen.suspend()
        using = asyncio.create_task(user.use("refund", A17))
        await until(lambda: sum(entry["type"] == "tool" for entry in user.call.transcript) == 2)
        await server.close()
        assert not frozen.is_running() and await using == UNREACHED
    assert runs.all() == []
