"""Why a call has ended."""

from dataclasses import dataclass

from ...agent.api import EndReason
from ..http.errors import HttpError


@dataclass(frozen=True)
class Ending:
    reason: EndReason
    detail: str
    """This is for the log."""


FAULT = Ending("failed", "a fault in the server")
BY_CALLER = Ending("caller_hung_up", "the caller hung up")
BY_REQUEST = Ending("hung_up_by_request", "it was hung up by request")
SHUTDOWN = Ending("shutdown", "the server is stopping")


def unknown_call() -> HttpError:
    return HttpError(404, "unknown_call", "There is no such call. It may have ended.")
