"""Finds the call that a request is about.

A route has the call's id in its path as `{id}`, or declares with `call_id_from` where else it is.
So workers and replicas can route a request without knowing its protocol.
"""

from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from ..auth.access import ACCESS
from .call import ServerCall
from .ending import unknown_call
from .registry import REGISTRY

_FindId = Callable[[web.Request], Awaitable[str | None]]
_finders: dict[Handler, _FindId] = {}


def call_id_from(find_id: _FindId) -> Callable[[Handler], Handler]:
    """Declare that `find_id` reads the call's id from a request for the decorated route."""

    def declare(handler: Handler) -> Handler:
        _finders[handler] = find_id
        return handler

    return declare


async def id_in_query(request: web.Request) -> str | None:
    return request.query.get("call_id")


async def call_id_of(request: web.Request) -> str | None:
    find_id = _finders.get(request.match_info.handler)
    return await find_id(request) if find_id else request.match_info.get("id")


def find_call(request: web.Request, call_id: str) -> ServerCall:
    """Return a running call to whoever placed it, or to the operator. Raises HttpError."""
    call = request.app[REGISTRY].calls.get(call_id)
    request.app[ACCESS].require_owner(request, call.principal if call else None)
    if not call:
        raise unknown_call()
    call.line.check_open()
    return call
