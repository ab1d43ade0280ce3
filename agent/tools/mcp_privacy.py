"""Keeps what an MCP server says out of the log and out of traces.

A server's messages may quote a tool's arguments, and so a caller's words or a call's metadata.
They have three ways out: the SDK's loggers, the SDK's spans, and a command's standard error.
"""

import asyncio
import logging
import os
import re
import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from anyio.abc import ObjectReceiveStream
from mcp import MCPError, types
from mcp.client import Transport
from mcp.shared.message import SessionMessage

from ...runtime.redaction import MASK

log = logging.getLogger(__name__)

MAX_OUTPUT_BYTES = 2000
OUTPUT_WAIT_S = 1.0  # A child of the command can keep its standard error open.
MIN_PART_CHARS = 4  # A shorter secret is found only as a whole word, or little would be left.
_SAID = "voxline/said"
_SDK_LOGGERS = "mcp", "client", "httpx2", "httpcore2"  # The SDK's session logs as "client".

_server_name = ContextVar[str | None]("mcp_server_name", default=None)


@contextmanager
def sdk_muted(server_name: str) -> Iterator[None]:
    """Log only the place and the kind of the SDK's problems, here and in tasks that begin here.

    The log of a program's own use of the SDK stays as it is.
    """
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if name.partition(".")[0] in _SDK_LOGGERS and isinstance(logger, logging.Logger):
            logger.addFilter(_mute)
    token = _server_name.set(server_name)
    try:
        yield
    finally:
        _server_name.reset(token)


def _mute(record: logging.LogRecord) -> bool:
    if not (name := _server_name.get()):
        return True
    if record.levelno >= logging.WARNING:
        kind = record.exc_info and record.exc_info[0]
        problem = kind.__name__ if kind else "a problem"
        place = f"{record.module}.{record.funcName}"
        log.warning("The MCP server %s caused %s in the SDK's %s", name, problem, place)
    return False


@asynccontextmanager
async def errors_sealed(transport: Transport) -> AsyncIterator[Any]:
    """Move each error's message into its data, where `message_of` finds it.

    If the program has set a tracer provider, the SDK copies an error's message into a span.
    """
    async with transport as (incoming, outgoing):
        yield _Sealed(incoming), outgoing


def message_of(error: MCPError) -> str:
    return error.data.get(_SAID, error.message) if isinstance(error.data, dict) else error.message


class _Sealed(ObjectReceiveStream[SessionMessage | Exception]):
    def __init__(self, incoming: Any) -> None:
        self._incoming = incoming

    async def receive(self) -> SessionMessage | Exception:
        item = await self._incoming.receive()
        if isinstance(item, SessionMessage) and isinstance(item.message, types.JSONRPCError):
            error = item.message.error
            # The SDK reads the data of some errors, such as the versions that a server speaks.
            data = error.data if isinstance(error.data, dict) else {}
            error.message, error.data = f"Error {error.code}", {**data, _SAID: error.message}
        return item

    async def aclose(self) -> None:
        await self._incoming.aclose()


class ErrorOutput:
    """Takes a command's standard error, and keeps only its end, to tell why it did not start."""

    def __init__(self) -> None:
        self._secrets = set[str]()
        self._end = b""
        self._reader: threading.Thread | None = None

    def open(self, given: Iterable[str]) -> TextIO:
        """`given` is the command's arguments and variables, which may be made from metadata."""
        self._secrets = {word for text in given for word in re.findall(r"\w+", text)}
        source, sink = os.pipe()
        self._reader = threading.Thread(target=self._drain, args=[source], daemon=True)
        self._reader.start()
        return os.fdopen(sink, "w")

    async def last_lines(self) -> str:
        """Return what the command wrote last, without any word that it was given."""
        if self._reader:
            await asyncio.to_thread(self._reader.join, OUTPUT_WAIT_S)
        text = self._end.decode(errors="replace")
        if len(self._end) == MAX_OUTPUT_BYTES:
            text = text.partition("\n")[2]  # The cut may have left half of a secret.
        parts = [secret for secret in self._secrets if len(secret) >= MIN_PART_CHARS]

        def masked(word: re.Match[str]) -> str:
            is_secret = word[0] in self._secrets or any(part in word[0] for part in parts)
            return MASK if is_secret else word[0]

        return re.sub(r"\w+", masked, text).strip()

    def _drain(self, source: int) -> None:
        with os.fdopen(source, "rb", buffering=0) as pipe:
            while chunk := pipe.read(65_536):
                self._end = (self._end + chunk)[-MAX_OUTPUT_BYTES:]
