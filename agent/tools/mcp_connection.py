"""Holds one connection to an MCP server, and tells what a failed request may have done."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import SessionNotFoundError

from .mcp_privacy import ErrorOutput, errors_sealed, message_of, sdk_muted

HTTP_TIMEOUT_S = 30.0  # To connect and to send. A tool has its own limit for the answer.
LISTEN_AGAIN_S = 5.0
MAX_EVENT_BYTES = 8 * 2**20  # A result's text may come with a screenshot.

# Where an answer is missing or unreadable, the SDK makes up an error that has the type and the
# code of a server's own. Only its first words tell it apart.
_NO_ANSWER = (
    "Connection closed",
    "Failed to parse JSON response",
    "Failed to parse SSE message",
    "SSE stream failed",
    "Server response contains undecodable text",
    "Unexpected content type",
    "server answered a request with 202",
)
_NOT_SENT = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout


@dataclass(frozen=True)
class McpAddress:
    name: str
    """What the log calls the server. The rest of a URL or a command may hold a secret."""
    url_or_command: str | list[str]
    headers: dict[str, str]
    env: dict[str, str]


class McpRequestError(Exception):
    """A request brought no result. The exception's own message is fit for the log."""

    def __init__(
        self,
        summary: str,
        outcome: Literal["undelivered", "refused", "unknown"],
        said: str = "",
        status: int | None = None,
    ) -> None:
        super().__init__(summary)
        self.outcome = outcome
        """Whether the request never reached the server's code, or was answered with an error."""
        self.said = said
        """The server's message, which is only for the model."""
        self._status = status

    @property
    def spares_connection(self) -> bool:
        """Whether the server showed that it still knows this connection.

        Servers turn a forgotten session away with all sorts of HTTP errors, not only with 404.
        """
        is_known = self._status in (None, HTTPStatus.OK, HTTPStatus.TOO_MANY_REQUESTS)
        return self.outcome == "refused" and is_known


@dataclass
class _Http:
    """What HTTP showed of one request. The SDK passes none of it on."""

    status: int | None = None
    was_accepted: bool = False


_http = ContextVar[_Http]("mcp_http")


class McpConnection:
    """One process, or one HTTP session. It begins to open at once, and never opens again."""

    def __init__(self, address: McpAddress) -> None:
        self._address, self._client = address, None
        self._failure = McpRequestError("closed", "undelivered")
        self._is_settled, self._scope = asyncio.Event(), anyio.CancelScope()
        self._is_retired = False
        self._limits: list[float] = []  # When each running tool reaches its time limit.
        self.error_output = ErrorOutput()
        self.has_news = False
        """Whether the server has announced a change of its tools since they were last listed."""
        # Calls share it, so it keeps nothing of the context of the call that began it.
        self.task = asyncio.create_task(self._hold(), context=Context())
        """Ends once the connection is closed, and its process is gone."""

    async def list_tools(
        self, only: Collection[str] | None, limit: int, timeout_s: float
    ) -> list[types.Tool]:
        """Raises McpRequestError.

        A tool may block its whole server, so `timeout_s` counts from the running tools' limits.
        """
        busy_s = max([0, *(limit_at - time.monotonic() for limit_at in self._limits)])
        tools, cursor = list[types.Tool](), None
        with self._request():
            async with asyncio.timeout(busy_s + timeout_s):
                await self._is_settled.wait()
                self.has_news = False
                while len(tools) < limit:
                    page = await self._open_client().list_tools(cursor=cursor)
                    tools += (one for one in page.tools if only is None or one.name in only)
                    if not (cursor := page.next_cursor):
                        break
        return tools[:limit]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], limit_s: float
    ) -> types.CallToolResult:
        """Wait for the result, even past the tool's `limit_s`. Raises McpRequestError."""
        self._limits.append(limit_at := time.monotonic() + limit_s)
        try:
            with self._request():
                return await self._open_client().call_tool(name, arguments)
        finally:
            self._limits.remove(limit_at)
            if self._is_retired:
                self.retire()

    def retire(self) -> None:
        """Take no more requests, and close once the running tools have ended."""
        self._is_retired = True
        if not self._limits:
            self.close()

    def close(self) -> None:
        # Not `task.cancel()`, which could interrupt the SDK while it ends the process.
        self._is_retired = True
        self._scope.cancel()

    def _open_client(self) -> Client:
        if self._is_retired or not self._client:
            raise self._failure
        return self._client

    @contextmanager
    def _request(self) -> Iterator[None]:
        token = _http.set(http := _Http())
        try:
            with sdk_muted(self._address.name):
                yield
        except Exception as error:
            raise _explained(error, http) from None
        finally:
            _http.reset(token)

    async def _hold(self) -> None:
        """Keep the connection open. The SDK wants one task both to open it and to close it."""
        try:
            with self._scope, self._request():
                async with self._connected() as self._client:
                    self._is_settled.set()
                    await self._listen_for_news(self._client)
        except McpRequestError as failure:
            self._failure = McpRequestError(str(failure), "undelivered")
        finally:
            self._client = None
            self._is_settled.set()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        address = self._address
        async with AsyncExitStack() as stack:
            if isinstance(address.url_or_command, list):
                command, *args = address.url_or_command
                process = StdioServerParameters(command=command, args=args, env=address.env)
                sink = self.error_output.open(given=[*args, *address.env.values()])
                transport = stdio_client(process, stack.enter_context(sink))
            else:
                http = await asyncio.to_thread(  # Loading the certificates takes a while.
                    httpx2.AsyncClient,
                    headers=address.headers,
                    timeout=httpx2.Timeout(HTTP_TIMEOUT_S, read=None),
                    event_hooks={"response": [_note_status]},
                )
                transport = streamable_http_client(
                    address.url_or_command,
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,  # Other calls' tools may still be running.
                )
            client = Client(
                errors_sealed(transport),
                message_handler=self._on_message,
                cache=None,  # A list of tools must prove that the server is there.
                validate_tool_results=False,  # The tool has run, and the model must learn of it.
            )
            yield await stack.enter_async_context(client)

    async def _listen_for_news(self, client: Client) -> None:
        """Never return. From the protocol of 2026 on, a server announces changes only if asked."""
        tools = client.server_capabilities.tools
        while client.session.discover_result and tools and tools.list_changed:
            with suppress(MCPError, SubscriptionLost):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.has_news = True
            await asyncio.sleep(LISTEN_AGAIN_S)
        await asyncio.Event().wait()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.has_news = True


async def _note_status(response: httpx2.Response) -> None:
    """The SDK sends each request in the context of the task that made it."""
    if response.request.method == "POST" and (http := _http.get(None)):
        http.status = response.status_code
        http.was_accepted |= response.is_success


def _explained(error: BaseException, http: _Http) -> McpRequestError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, McpRequestError):
        return error
    status = http.status or HTTPStatus.OK
    cause = error.__cause__ if isinstance(error, MCPError) else None  # A network error, if any.
    # A subclass of MCPError is always the SDK's own finding.
    answer = error if type(error) is MCPError else None
    if answer and message_of(answer).startswith(_NO_ANSWER):
        answer = None
    if status >= HTTPStatus.MULTIPLE_CHOICES and not cause:
        summary = f"HTTP {status}"
    else:
        summary = f"code {answer.code}" if answer else type(cause or error).__name__
    # An attempt to resume a broken stream can fail in the same ways, after the tool has begun.
    is_unsent = isinstance(error, SessionNotFoundError) or isinstance(cause, _NOT_SENT)
    if is_unsent and not http.was_accepted:
        return McpRequestError(summary, "undelivered")
    # A proxy answers 502 or 504 whether or not the server has run the tool.
    is_refused = answer and status < HTTPStatus.INTERNAL_SERVER_ERROR
    said = message_of(answer) if answer else ""
    return McpRequestError(summary, "refused" if is_refused else "unknown", said, http.status)
