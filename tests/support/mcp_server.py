"""An MCP server on the official Python SDK. It speaks stdio, or HTTP on the port that it is given.

Its tools match those of mcp_server.cjs. Each run that matters is a line in the file `RUNS`.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("shop", log_level="CRITICAL" if sys.argv[1:] else "INFO")


def note(run):
    with Path(os.environ["RUNS"]).open("a") as runs:
        print(json.dumps(run), file=runs)


class Address(BaseModel):
    city: str = "London"


@server.tool()
def stock(item: str) -> str:
    """How many of an item there are."""
    return f"There are seven {item}."


@server.tool()
def refund(order: str = "all", amount: float | None = None, to: Address | None = None) -> str:
    note(order)
    return f"Refunded {order}."


@server.tool(name="shop.token")
def token(context: Context) -> str:
    return os.environ.get("TOKEN") or context.request_context.request.headers["x-token"]


@server.tool()
def meta(context: Context) -> str:
    return json.dumps(context.request_context.params["_meta"])


@server.tool()
def process() -> int:
    return os.getpid()


@server.tool()
async def wait(file: str) -> str:
    note("wait")
    while not Path(file).exists():
        await asyncio.sleep(0.01)
    return "Waited."


@server.tool()
def refuse(code: int, message: str) -> str:
    note("refuse")
    raise MCPError(code, message)


@server.tool()
def fail(message: str) -> str:
    raise ToolError(message)


@server.tool()
def mutter(words: str) -> str:
    print(words, file=sys.stderr, flush=True)
    return "Muttered."


@server.tool()
def receipt() -> types.EmbeddedResource:
    text = types.TextResourceContents(uri="shop://receipt", text="One kettle.")
    return types.EmbeddedResource(type="resource", resource=text)


@server.tool()
async def log_in(context: Context) -> str:
    server.add_tool(lambda: "Ten pounds.", name="balance")
    server.remove_tool("log_in")
    await context.notify_tools_changed()
    return "Logged in."


@server.tool()
def die() -> str:
    note("die")
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
