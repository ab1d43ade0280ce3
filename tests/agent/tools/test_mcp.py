"""What a model is offered and told by real MCP servers."""

import subprocess
import sys

import psutil
import pytest

from support.calls import ask, event
from support.fakes import sound
from support.mcp_servers import PYTHON, TYPESCRIPT, ToolUser, python_over_http
from support.waiting import until
from voxline.agent import Agent, McpServer
from voxline.probe.caller import Caller
from voxline.testing import ScriptedLlm

pytestmark = pytest.mark.usefixtures("patient")

IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


def text(words):
    return {"type": "text", "text": words}


async def until_offered(user, name):
    async def is_offered():
        return name in await user.offered()

    await until(is_offered)


async def test_a_tool_is_called_in_a_call_and_a_server_made_for_one_call_ends_with_it(start_app):
    async def setup(call):
        shop = McpServer(PYTHON, only=["stock", "process"], filler="Looking.")
        return Agent(tools=[shop], llm=llm)

    llm = ScriptedLlm(
        {"process": {}, "stock": {"item": "kettles"}}, lambda past: past[-1]["content"]
    )
    app = await start_app(setup)
    async with Caller(app.url) as caller:
        await ask(caller, sound(0.4))
        said = await event(caller, "response.output_audio_transcript.done")
        process = psutil.Process(int(llm.requests[-1][-2]["content"]))
    assert said["transcript"] == "Looking.\n\nThere are seven kettles."
    await until(lambda: not process.is_running())


async def test_the_model_is_told_embedded_text_and_a_failure(shop):
    async with ToolUser(shop) as user:
        assert await user.use("receipt") == "One kettle."
        told = await user.use("fail", {"message": "The card was declined."})
        assert told.startswith("Error: ") and told.endswith("The card was declined.")


@pytest.mark.parametrize(
    ("result", "told"),
    [
        ({"content": [text("One."), text("Two.")]}, "One.\nTwo."),
        ({"content": [], "structuredContent": {"left": 7}}, '{"left": 7}'),
        ({"content": [text('{"left":7}')], "structuredContent": {"left": 7}}, '{"left":7}'),
        ({"content": [text("Found.")], "structuredContent": {"left": 7}}, 'Found.\n{"left": 7}'),
        (
            {"content": [text("Order 10.")], "structuredContent": {"left": 0, "notes": []}},
            'Order 10.\n{"left": 0, "notes": []}',
        ),
        ({"content": [text("Hi.")], "structuredContent": {"result": "Hi."}}, "Hi."),
        ({"content": [text("1"), text("b")], "structuredContent": {"result": [1, "b"]}}, "1\nb"),
        ({"content": [IMAGE]}, "[Content that you can't read: image/png]"),
        (
            {"content": [text("A map."), IMAGE | {"data": "A" * 2**21}]},
            "A map.\n[Content that you can't read: image/png]",
        ),
        (
            {"content": [{"type": "resource", "resource": {"uri": "shop://a", "blob": "AAAA"}}]},
            "[A file that you can't read: shop://a]",
        ),
        ({"content": [{"type": "resource_link", "name": "A", "uri": "shop://a"}]}, "[A](shop://a)"),
    ],
    ids=[
        *("texts", "data", "data twice", "summary", "summary with its digits", "wrapped"),
        *("wrapped list", "image", "large image", "file", "link"),
    ],
)
async def test_no_part_of_a_result_vanishes(host, result, told):
    host.set(result=result)
    async with ToolUser(host.with_tools({"find": {}})) as user:
        assert await user.use("find") == told


async def test_a_tool_that_has_run_has_not_failed_for_breaking_its_output_schema(host):
    server, output = host.with_tools({}), {"type": "object", "required": ["receipt"]}
    host.set(tools=[{"name": "pay", "inputSchema": {"type": "object"}, "outputSchema": output}])
    async with ToolUser(server) as user:
        assert await user.use("pay") == "Done."


async def change_tools(server):
    async with ToolUser(server) as user:
        assert await user.use("log_in") == "Logged in."
        await until_offered(user, "balance")
        assert "log_in" not in user.llm.offered
        assert await user.use("balance") == "Ten pounds."


async def test_a_change_of_tools_is_followed_over_stdio(shop):
    await change_tools(shop)


async def test_a_change_of_tools_is_followed_in_an_http_session(host):
    await change_tools(McpServer(f"{host.url}/mcp"))


async def test_a_change_of_tools_is_followed_over_http_without_a_session(unused_tcp_port, runs):
    async with python_over_http(unused_tcp_port, runs) as url:
        await change_tools(McpServer(url))


async def test_an_answer_waits_for_a_list_that_has_been_announced(over_stdio):
    async with ToolUser(over_stdio(TYPESCRIPT)) as user:
        await user.use("log_in")
        assert "balance" in user.llm.offered  # In the request that follows the result.


async def test_a_change_that_is_not_announced_is_found(host, set_mcp_limit):
    set_mcp_limit("LIST_AGAIN_S", 0)
    async with ToolUser(host.with_tools({"old": {}})) as user:
        assert list(await user.offered()) == ["old"]
        host.list([("new", {})])
        await until_offered(user, "new")


async def test_names_that_become_the_same_each_run_their_own_tool(host):
    long = "x" * 64
    names = {
        "order.cancel": "order_cancel_4",
        "order_cancel": "order_cancel",
        "order cancel": "order_cancel_3",
        "order_cancel_2": "order_cancel_2",
        f"{long}a": long,
        f"{long}b": f"{long[:-2]}_2",
        "退款": "___2",
        "付款": "__",
    }
    async with ToolUser(host.with_tools({name: {} for name in names})) as user:
        for offered in names.values():
            await user.use(offered)
    assert host.runs.all() == [[name, {}] for name in names]


async def test_a_name_never_passes_to_another_tool(host):
    async with ToolUser(host.with_tools({"order.cancel": {}})) as user:
        await user.offered()
        host.list([("order_cancel", {})])
        told = await user.use("order_cancel")
        assert told == "Error: the tool was not run, because its server no longer has it."
        assert list(await user.offered()) == ["order_cancel_2"]
    assert host.runs.all() == []


@pytest.mark.logs_error("has over 128 tools")
async def test_only_reaches_any_page_of_a_list_that_is_otherwise_cut(host, caplog):
    many = {f"tool_{number}": {} for number in range(200)}
    async with ToolUser(host.with_tools(many, only=["tool_199"])) as user:
        assert list(await user.offered()) == ["tool_199"]
    async with ToolUser(host.with_tools(many)) as user:
        assert list(await user.offered()) == list(many)[:128]
    assert "Choose among them with `only`" in caplog.text


def test_a_command_in_one_string_is_refused():
    with pytest.raises(ValueError, match="a command such as"):
        McpServer("python tools.py")


def test_agents_need_the_extra_only_for_a_server():
    program = "import sys; sys.modules['mcp'] = None; import voxline.agent as a; a.McpServer(['a'])"
    done = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("McpServer needs the extra: pip install 'voxline[mcp]'\n")
