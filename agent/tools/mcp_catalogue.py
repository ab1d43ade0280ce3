"""Makes the tools that an MCP server lists into tools that a model can call."""

import asyncio
import itertools
import logging
import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from mcp import types

from ..api import Call
from .arguments import ToolArguments
from .mcp_schema import InputSchema, input_schema
from .tool import Tool, ToolOptions

log = logging.getLogger(__name__)

MAX_TOOLS = 128
MAX_NAME_CHARS, MAX_REMEMBERED_NAMES = 64, 1024

Run = Callable[[str, dict[str, Any]], Awaitable[str]]


class McpCatalogue:
    """A server's tools as they were last listed."""

    def __init__(
        self, server_name: str, only: Collection[str] | None, options: ToolOptions, run: Run
    ) -> None:
        """`run` takes a tool's name on the server and its arguments, and returns the result."""
        self._server_name, self._only, self._options, self._run = server_name, only, options, run
        self._listed: list[types.Tool] | None = None
        self._names: dict[str, str] = {}  # The model's name for each of the server's.
        self.tools: list[Tool] = []
        self.schemas: dict[str, InputSchema] = {}
        """By the names that the tools have on the server."""

    async def update(self, listed: list[types.Tool]) -> None:
        if listed == self._listed:
            return
        if len(listed) > MAX_TOOLS:
            advice = "Choose among them with `only`"
            log.error(
                "The MCP server %s has over %d tools. %s", self._server_name, MAX_TOOLS, advice
            )
        elif missing := set(self._only or ()) - {one.name for one in listed}:
            log.warning("The MCP server %s has no tool named %s", self._server_name, min(missing))
        by_name = {one.name: one for one in listed[:MAX_TOOLS]}
        self.schemas = await asyncio.to_thread(self._read_schemas, by_name.values())
        self._give_names(self.schemas)
        self._listed, self.tools = listed, [self._tool(by_name[name]) for name in self.schemas]

    def _read_schemas(self, listed: Collection[types.Tool]) -> dict[str, InputSchema]:
        schemas = {}
        for one in listed:
            try:
                schemas[one.name] = input_schema(one.input_schema)
            except ValueError as error:
                problem = f"its tool {one.name!r:.80} has no valid input schema ({error})"
                log.error("The MCP server %s is used in part: %s", self._server_name, problem)
        return schemas

    def _give_names(self, listed: Collection[str]) -> None:
        """Give each tool a name that chat APIs take, and that no other tool has had.

        A model may call a name that it has learnt from an earlier list.
        """
        if len(self._names) > MAX_REMEMBERED_NAMES:
            self._names = {name: given for name, given in self._names.items() if name in listed}
        # A name that is fit as it stands comes first, so that it stays as it is.
        for name in sorted(
            set(listed) - self._names.keys(), key=lambda one: (_fit(one) != one, one)
        ):
            numbered = (_fit(name, f"_{number}") for number in itertools.count(2))
            choices, taken = itertools.chain([_fit(name)], numbered), set(self._names.values())
            self._names[name] = next(one for one in choices if one not in taken)

    def _tool(self, listed: types.Tool) -> Tool:
        name, parameters = self._names[listed.name], self.schemas[listed.name].parameters
        return _McpTool(name, listed, parameters, self._options, self._run)


class _McpTool(Tool):
    def __init__(
        self,
        name: str,
        listed: types.Tool,
        parameters: dict[str, Any],
        options: ToolOptions,
        run: Run,
    ) -> None:
        super().__init__(name, listed.description or "", parameters, options)
        self._listed_name, self._run = listed.name, run

    async def invoke(self, arguments: ToolArguments, call: Call) -> str:
        return await self._run(self._listed_name, arguments)


def _fit(name: str, ending: str = "") -> str:
    plain = re.sub(r"[^\w-]", "_", name, flags=re.ASCII) or "tool"
    return plain[: MAX_NAME_CHARS - len(ending)] + ending
