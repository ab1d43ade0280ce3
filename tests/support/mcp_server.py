"""An MCP server on the official SDK. It speaks stdio, or HTTP on the port that it is given."""

import asyncio
import os
import sys

from mcp import MCPError
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("shop", log_level="CRITICAL")


@server.tool()
def stock(item: str) -> str:
    """How many of an item there are."""
    return f"There are seven {item}."


@server.tool(name="shop.token")
def token(context: Context) -> str:
    return os.environ.get("TOKEN") or context.request_context.request.headers["x-token"]


@server.tool()
def process() -> int:
    return os.getpid()


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


@server.tool()
def missing() -> str:
    raise MCPError(-32002, "It was not found.")


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
