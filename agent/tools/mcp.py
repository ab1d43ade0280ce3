"""Offers an MCP server's tools to an agent. Only the other `mcp_` modules import the SDK."""

from collections.abc import Awaitable, Collection, Mapping, Sequence

from yarl import URL

from ...runtime.endpoint import is_http_url
from .tool import TIMEOUT_S, Tool, ToolOptions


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
        try:  # Here, since a first import in a call would stop its audio for a second.
            from .mcp_connection import McpAddress
            from .mcp_link import McpLink
        except ImportError as error:
            raise ImportError("McpServer needs the extra: pip install 'voxline[mcp]'") from error
        if not server or (isinstance(server, str) and not is_http_url(server)):
            raise ValueError('An MCP server is a URL, or a command such as ["python", "tools.py"].')
        target = server if isinstance(server, str) else list(map(str, server))
        name = str(URL(target).origin()) if isinstance(target, str) else target[0]
        address = McpAddress(name, target, dict(headers or {}), dict(env or {}))
        only = {only} if isinstance(only, str) else only
        self._link = McpLink(address, only, ToolOptions(filler, timeout_seconds))

    @property
    def tools(self) -> list[Tool]:
        """Its tools as they were last listed."""
        return self._link.tools

    def connect(self) -> Awaitable[object]:
        """Begin to connect and to list the tools, if that is due. It need not be awaited."""
        return self._link.connect()

    async def wait_for_tools(self) -> None:
        await self._link.wait_for_tools()

    async def close(self) -> None:
        """End its process or session. It connects again if it is used again."""
        await self._link.close()
