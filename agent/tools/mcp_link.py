"""Keeps a connection to an MCP server in working order, and runs each tool on it at most once.

A request that gets no answer may have run its tool, so it can't be made again. Hence the server is
asked for its list of tools before each use of one, which is safe to repeat. If no list comes, the
connection is replaced before anything is at stake. The list also gives the schema that holds now,
even on a server that changes without notice.
"""

import asyncio
import logging
import math
import time
from collections.abc import Collection
from typing import Any

from .mcp_catalogue import MAX_TOOLS, McpCatalogue
from .mcp_connection import McpAddress, McpConnection, McpRequestError
from .mcp_result import result_text
from .tool import GIVEN_UP, Tool, ToolOptions

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 30.0  # npx and uvx may have to install the server first.
FROZEN_AFTER_S = 5.0
ANSWER_WAIT_S = 3.0  # An answer waits for the tools only this long after they were asked for.
RETRY_AFTER_S = 5.0
LIST_AGAIN_S = 60.0
MAX_ATTEMPTS = 3
UNREACHED = "Error: the tool was not run, because its server can't be reached."


class McpLink:
    def __init__(
        self, address: McpAddress, only: Collection[str] | None, options: ToolOptions
    ) -> None:
        self._address, self._name, self._only, self._options = address, address.name, only, options
        self._catalogue = McpCatalogue(address.name, only, options, self._run)
        self._connection: McpConnection | None = None
        self._unclosed = set[McpConnection]()  # With the retired ones that still run a tool.
        self._listing: asyncio.Task[McpConnection | None] | None = None
        self._asked_at = self._due_at = -math.inf
        self._is_awaited = False

    @property
    def tools(self) -> list[Tool]:
        return self._catalogue.tools

    def connect(self) -> asyncio.Task[McpConnection | None]:
        """Begin to connect, or to list the tools anew, if either is due."""
        if not self._listing or self._has_news or time.monotonic() > self._due_at:
            return self._list()
        return self._listing

    async def wait_for_tools(self) -> None:
        """Wait a little for the first list, and for one that the server has announced."""
        listing = self.connect()
        wait_s = self._asked_at + ANSWER_WAIT_S - time.monotonic()
        if self._is_awaited and not listing.done() and wait_s > 0:
            await asyncio.wait([listing], timeout=wait_s)

    async def close(self) -> None:
        tasks: list[asyncio.Task[Any]] = [one.task for one in self._unclosed]
        for connection in self._unclosed:
            connection.close()
        if self._listing and self._listing.cancel():
            tasks.append(self._listing)
        self._connection = self._listing = None
        if tasks:
            await asyncio.wait(tasks)

    @property
    def _has_news(self) -> bool:
        return bool(self._connection and self._connection.has_news)

    async def _run(self, name: str, arguments: dict[str, Any]) -> str:
        """Run the tool at most once, and return what the model is to be told."""
        for _ in range(MAX_ATTEMPTS):
            await asyncio.wait([listing := self._list()])  # Other calls wait for it too.
            if listing.cancelled() or not (connection := listing.result()):
                break
            if not (schema := self._catalogue.schemas.get(name)):
                return "Error: the tool was not run, because its server no longer has it."
            if problems := await asyncio.to_thread(schema.problems_with, arguments):
                log.warning("The LLM called the tool %.80r with wrong arguments", name)
                return "\n".join(["Error: wrong arguments. The tool was not run.", *problems])
            try:
                result = await connection.call_tool(name, arguments, self._options.timeout_s)
                return result_text(result)
            except McpRequestError as error:
                if error.outcome != "undelivered":
                    return self._report(name, error)
                if not self._listing:  # It has been closed meanwhile.
                    break
                self._retire(connection, error)
        return UNREACHED

    def _report(self, tool: str, error: McpRequestError) -> str:
        """Log the kind of the failure, and return the server's own words for the model."""
        if error.outcome == "refused":
            log.warning("The MCP server %s refused its tool %.80r (%s)", self._name, tool, error)
            return f"Error: {error.said}"
        log.error("The MCP server %s gave no result for %.80r (%s)", self._name, tool, error)
        return f"{GIVEN_UP} The error was: {error.said}" if error.said else GIVEN_UP

    def _list(self) -> asyncio.Task[McpConnection | None]:
        """Ask for the tools, unless that is under way, and give the connection that answers."""
        if not self._listing or self._listing.done():
            self._is_awaited = self._has_news or self._due_at == -math.inf
            self._asked_at, self._listing = time.monotonic(), asyncio.create_task(self._reach())
        return self._listing

    async def _reach(self) -> McpConnection | None:
        if connection := self._connection:
            try:
                return await self._read_list(connection, FROZEN_AFTER_S)
            except McpRequestError as error:
                if error.spares_connection:
                    log.error("The MCP server %s won't list its tools (%s)", self._name, error)
                    return None
                self._retire(connection, error)
        connection = self._open()
        try:
            return await self._read_list(connection, CONNECT_TIMEOUT_S)
        except McpRequestError as error:
            self._connection = None
            connection.close()
            # No tool was called on this connection, so these lines hold no caller's words.
            lines = await connection.error_output.last_lines()
            lines = lines and f". It wrote:\n{lines}"
            log.error("The MCP server %s can't be reached (%s)%s", self._name, error, lines)
            return None

    async def _read_list(self, connection: McpConnection, timeout_s: float) -> McpConnection:
        try:
            listed = await connection.list_tools(self._only, MAX_TOOLS + 1, timeout_s)
        except McpRequestError:
            self._due_at = time.monotonic() + RETRY_AFTER_S
            raise
        await self._catalogue.update(listed)
        self._due_at = time.monotonic() + LIST_AGAIN_S
        return connection

    def _retire(self, connection: McpConnection, error: McpRequestError) -> None:
        if connection is self._connection:
            log.warning("The MCP server %s was lost (%s). Connecting anew", self._name, error)
            self._connection = None
        connection.retire()

    def _open(self) -> McpConnection:
        self._connection = connection = McpConnection(self._address)
        self._unclosed.add(connection)
        connection.task.add_done_callback(lambda _: self._unclosed.discard(connection))
        return connection
