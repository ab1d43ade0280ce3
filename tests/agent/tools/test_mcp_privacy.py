"""What an MCP server says may quote a caller, so it reaches the model and nothing else."""

import json
import logging
import os
import subprocess
import sys

import pytest

from support.mcp_servers import PYTHON, ToolUser
from voxline.agent import McpServer

pytestmark = pytest.mark.usefixtures("patient")

SECRET = "Rosebud"

# A process of its own, since a tracer provider and an audit hook are there to stay.
PROGRAM = """
import asyncio, json, sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from voxline.agent import McpServer

async def use(server):
    await server.connect()
    print(json.dumps(await server.tools[0].invoke({}, None)), file=sys.stderr)
    await server.close()

server, peers = McpServer(sys.argv[1]), set()
sys.addaudithook(lambda event, args: event == "socket.connect" and peers.add(args[1][:2]))
asyncio.run(use(server))
print(json.dumps(sorted(peers)), flush=True)

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
trace.set_tracer_provider(provider)
asyncio.run(use(server))
"""


@pytest.fixture
def whole_log(caplog):
    caplog.set_level(logging.DEBUG)
    return caplog


async def test_what_a_command_says_stays_out_of_the_log(shop, whole_log, capfd):
    async with ToolUser(shop) as user:
        assert await user.use("mutter", {"words": SECRET}) == "Muttered."
        assert SECRET in await user.use("fail", {"message": SECRET})
        assert SECRET in await user.use("fail", {SECRET: 1})
    assert SECRET not in whole_log.text + "".join(capfd.readouterr())


async def test_an_error_is_logged_by_its_code_and_a_url_by_its_origin(host, whole_log):
    host.list([("pay", {})])
    host.set(error={"code": -32002, "message": f"{SECRET} has no card.", "data": SECRET})
    async with ToolUser(McpServer(f"{host.url}/listed?key={SECRET}")) as user:
        assert await user.use("pay") == f"Error: {SECRET} has no card."
    assert f"The MCP server {host.url} refused its tool 'pay' (code -32002)" in whole_log.text
    assert SECRET not in whole_log.text


@pytest.mark.logs_error("gave no result")
@pytest.mark.parametrize("fault", ["json", "event"])
async def test_an_answer_that_cannot_be_read_is_logged_without_its_text(host, fault, whole_log):
    host.set(faults=[fault])
    async with ToolUser(host.with_tools({"pay": {}})) as user:
        await user.use("pay")
    assert SECRET not in whole_log.text and "caused ValidationError in the SDK's" in whole_log.text


@pytest.mark.logs_error("can't be reached")
async def test_the_log_says_why_a_command_did_not_start_but_not_what_it_was_given(
    tmp_path, caplog, capfd
):
    script = tmp_path / "start.py"
    script.write_text(
        "import os, sys; sys.exit(f'No table of_{os.getenv(\"WHO\")}, {sys.argv[1]}')"
    )
    async with ToolUser(McpServer([sys.executable, script, "42"], env={"WHO": SECRET})) as user:
        assert await user.offered() == {}
    assert caplog.messages[-1].endswith("It wrote:\nNo table ***, ***")
    assert SECRET not in capfd.readouterr().err


async def test_a_programs_own_use_of_the_sdk_is_logged_as_before(host, caplog):
    async with ToolUser(host.with_tools({"pay": {}})) as user:
        await user.use("pay")
        logging.getLogger("mcp.client.stdio").warning("The program's own.")
    assert caplog.messages == ["The program's own."]


async def test_a_server_is_sent_nothing_of_the_call_but_the_arguments(over_stdio):
    server = over_stdio(PYTHON, env={"TOKEN": "from env"})
    async with ToolUser(server) as user:
        assert await user.use("shop_token") == "from env"
        sent = json.loads(await user.use("meta"))
    names = {key.removeprefix("io.modelcontextprotocol/") for key in sent}
    assert names == {"protocolVersion", "clientInfo", "clientCapabilities"}


def test_the_sdk_reports_to_nobody_and_a_programs_own_spans_hold_no_message(host):
    host.list([("pay", {})])
    host.set(error={"code": -32002, "message": SECRET})
    env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    command = [sys.executable, "-P", "-c", PROGRAM, f"{host.url}/listed"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    peers, spans = done.stdout.split("\n", 1)
    assert [f"http://{address}:{port}" for address, port in json.loads(peers)] == [host.url]
    assert "tools/call pay" in spans and SECRET not in spans
    assert done.stderr.count(f"Error: {SECRET}") == 2
