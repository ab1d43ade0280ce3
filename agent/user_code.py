"""Runs an agent's own code, so that whatever it does costs no other call."""

import asyncio
import logging
import re
import traceback
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ..runtime.redaction import ValueMask
from ..runtime.tasks import is_being_cancelled

T = TypeVar("T")

log = logging.getLogger(__name__)

CLEAN_UP_S = 4.0  # For the `finally` blocks of code that is cancelled.
MAX_LINE_CHARS = 10_000
# The parts of a traceback that come from the program and not from its data.
_CODE = re.compile(r'[ |+]*(?:  File ".*|Traceback [^\n]*|[\w.]*(?:Error|Exception|Group)\b)', re.S)


class UserCodeError(Exception):
    """The agent's code failed, and that has been logged. The message is fit for a caller."""

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        """The name of the exception that it raised, or None if it took too long."""


async def run_user_code(
    what: str, job: Callable[[], Awaitable[T]], metadata: Any, timeout_s: float | None
) -> T:
    """Return the job's result. Raises UserCodeError, even if the job ignores its cancellation."""

    async def run() -> T:
        try:
            return await job()
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if is_being_cancelled():
                raise asyncio.CancelledError from None
            log_failure(what, error, metadata)
            cause = type(error).__name__
            raise UserCodeError(f"{what} failed ({cause}).", cause) from None

    task = asyncio.create_task(run())
    try:
        if not (await asyncio.wait([task], timeout=timeout_s))[0]:
            log.error("%s took longer than %g s, and was cancelled", what, timeout_s)
            raise UserCodeError(f"{what} took longer than {timeout_s:g} s.")
        return task.result()
    finally:
        if task.cancel():
            await asyncio.wait([task], timeout=CLEAN_UP_S)


def log_failure(what: str, error: BaseException, metadata: Any) -> None:
    """Log the traceback without the metadata's values, which a KeyError would quote."""
    lines, mask = [], ValueMask(metadata)
    for line in traceback.format_exception(error):
        code = _CODE.match(line)
        at = code.end() if code else 0
        lines.append(line[:at] + mask.apply(line[at:MAX_LINE_CHARS]))
    log.error("%s failed\n%s", what, "".join(lines).rstrip())
