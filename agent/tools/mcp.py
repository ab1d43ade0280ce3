"""Offers an MCP server's tools to an agent. It needs the extra `mcp`."""

import asyncio
import json
import logging
import re
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from yarl import URL

from ...runtime.endpoint import is_http_url
from ..api import Call
from .tool import GIVEN_UP, TIMEOUT_S, Tool, ToolOptions

if TYPE_CHECKING:
    from mcp import Client, types

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 30.0  # npx and uvx may have to install the server first.
ANSWER_WAIT_S = 3.0  # An answer waits for the tools only this long after connecting began.
RETRY_AFTER_S = 5.0
MAX_TOOLS = 128


class McpServer:
    """An MCP server, to be listed among an agent's `tools`. Calls share its connection."""

    def __init__(
        self,
        server: str | Sequence[str],
        *,
        only: Collection[str] | None = None,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        filler: str | None = None,
        timeout_seconds: float = TIMEOUT_S,
    ) -> None:
        """`server` is a URL, or a command as a list. `only` names the tools to offer."""
        try:
            import mcp  # noqa: F401  Here, since the import would stop a call's audio for a second.
        except ImportError:
            raise ImportError("McpServer needs the extra: pip install 'voxline[mcp]'") from None
        if not server or (isinstance(server, str) and not is_http_url(server)):
            raise ValueError('An MCP server is a URL, or a command such as ["python", "tools.py"].')
        self._server = server if isinstance(server, str) else list(map(str, server))
        self._only = {only} if isinstance(only, str) else only
        self._headers, self._env = dict(headers or {}), dict(env or {})
        self._options = ToolOptions(filler, timeout_seconds)
        # The rest of a URL or a command may hold a secret.
        self._name = str(URL(server).origin()) if isinstance(server, str) else self._server[0]
        self.tools: list[Tool] = []
        """Its tools as they were last listed."""
        self._task: asyncio.Task[None] | None = None
        self._connected: asyncio.Future[Client | None] | None = None
        self._began_at = self._failed_at = -RETRY_AFTER_S

    def connect(self) -> "asyncio.Future[Client | None]":
        """Begin to connect, unless that has been done or has just failed."""
        is_over = not self._task or self._task.done()
        if not self._connected or (is_over and time.monotonic() > self._failed_at + RETRY_AFTER_S):
            self._connected, self._began_at = asyncio.Future(), time.monotonic()
            self._task = asyncio.create_task(self._hold(self._connected))
        return self._connected

    async def wait_for_tools(self) -> None:
        connected = self.connect()
        wait_s = self._began_at + ANSWER_WAIT_S - time.monotonic()
        if not (self.tools or self._failed_at > 0 or connected.done()) and wait_s > 0:
            await asyncio.wait([connected], timeout=wait_s)

    async def call_tool(
        self, name: str, arguments: dict[str, Any]
    ) -> "types.CallToolResult | None":
        """Return None if the connection is lost meanwhile. Raises ConnectionError, or MCPError."""
        from mcp import MCPError, types

        if not (client := await asyncio.shield(connected := self.connect())):
            raise ConnectionError(f"The MCP server {self._name} can't be reached.")
        try:
            return await client.call_tool(name, arguments)
        except MCPError as error:
            # The second code is the SDK's for an HTTP session that the server no longer knows.
            if error.code not in (types.CONNECTION_CLOSED, types.INVALID_REQUEST):
                raise
        # The tool may have run, so it is not tried again. Its next use connects anew.
        log.error("The MCP server %s was lost while its tool %s ran", self._name, name)
        if connected is self._connected:
            await self.close()
        return None

    async def close(self) -> None:
        task, self._task, self._connected = self._task, None, None
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def _hold(self, connected: "asyncio.Future[Client | None]") -> None:
        """Keep the connection open. The SDK wants one task both to open it and to close it."""
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S) as timeout, self._client() as client:
                self.tools = await self._list_tools(client)
                timeout.reschedule(None)
                connected.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            problem = "has failed" if connected.done() else "can't be reached"
            log.error("The MCP server %s %s (%s)", self._name, problem, type(error).__name__)
            if not connected.done():
                self._failed_at = time.monotonic()
        finally:
            if not connected.done():
                connected.set_result(None)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator["Client"]:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        if isinstance(self._server, list):
            command, *args = self._server
            process = StdioServerParameters(command=command, args=args, env=self._env)
            async with Client(process) as client:
                yield client
            return
        # A tool has its own time limit. Loading the certificates would hold up the event loop.
        timeout = httpx2.Timeout(CONNECT_TIMEOUT_S, read=None)
        http = await asyncio.to_thread(httpx2.AsyncClient, headers=self._headers, timeout=timeout)
        async with http, Client(streamable_http_client(self._server, http_client=http)) as client:
            yield client

    async def _list_tools(self, client: "Client") -> list[Tool]:
        tools: list[Tool] = []
        cursor, missing = None, set(self._only or ())
        while len(tools) < MAX_TOOLS:
            page = await client.list_tools(cursor=cursor)
            wanted = [one for one in page.tools if self._only is None or one.name in self._only]
            tools += (_McpTool(self, one, self._options) for one in wanted)
            missing -= {one.name for one in wanted}
            if not (cursor := page.next_cursor):
                break
        if missing:
            log.warning("The MCP server %s has no tool named %s", self._name, min(missing))
        return tools[:MAX_TOOLS]


class _McpTool(Tool):
    def __init__(self, server: McpServer, listed: "types.Tool", options: ToolOptions) -> None:
        name = re.sub(r"[^\w-]", "_", listed.name, flags=re.ASCII)[:64]  # As chat APIs demand.
        super().__init__(name, listed.description or "", listed.input_schema, options)
        self._server, self._listed_name = server, listed.name

    async def invoke(self, arguments: str, call: Call) -> str:
        try:
            values = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            return "Error: wrong arguments: they are not a JSON object."
        if (result := await self._server.call_tool(self._listed_name, values)) is None:
            return GIVEN_UP
        text = "\n".join(part.text for part in result.content if part.type == "text")
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return f"Error: {text}" if result.is_error else text
