"""The routes by which an application sends the agent to a room, and takes it out again."""

import json
from collections.abc import Callable

from aiohttp import web
from pydantic import Field

from ..auth.access import ACCESS, Principal
from ..calls.call import ServerCall
from ..calls.ending import BY_REQUEST, unknown_call
from ..calls.lookup import find_call
from ..calls.registry import REGISTRY, CallRegistry
from ..http.body import json_of
from ..http.errors import HttpError
from ..http.messages import Json
from .bridge import Bridge, Room
from .config import BridgeRequest, Sfu

SFUS = web.AppKey("sfus", dict[str, Sfu])
LOCK_ROOM: web.AppKey[Callable[[object], Callable[[], None] | None]] = web.AppKey("lock_room")
"""Locks a room against other workers. Returns the unlock function, or None if it is locked."""

routes = web.RouteTableDef()


class _Request(BridgeRequest):
    sfu: str = Field(max_length=512)
    session: Json | None = None


@routes.post("/v1/bridges", name="bridges")
async def create(request: web.Request) -> web.Response:
    request.app[ACCESS].require_operator(request)
    registry, asked = request.app[REGISTRY], await json_of(request, _Request)
    request.app[ACCESS].check_metadata(request, asked.metadata)
    if not (sfu := request.app[SFUS].get(asked.sfu)):
        known = ", ".join(request.app[SFUS]) or "none; start it with --sfu"
        raise HttpError(400, "unknown_sfu", f"Unknown SFU {asked.sfu!r}. The server has {known}.")
    room = sfu.room(asked, registry.network.addresses)
    _check_vacant(registry, room)
    session = json.dumps(asked.session or {})
    placer = Principal(holds_key=request.app[ACCESS].holds_key(request))
    async with registry.placing(placer, session, metadata=asked.metadata, is_bridge=True) as call:
        _check_vacant(registry, room)  # Another request may have come during the agent's setup.
        if lock := request.app.get(LOCK_ROOM):
            if not (unlock := lock(room.identity)):
                raise HttpError(409, "already_bridged", f"A call is in {room.name} already.")
            call.ending.add_done_callback(lambda _: unlock())
        call.connect(bridge := Bridge(call.line, room, call.activity, asked.leave_empty_seconds))
        await bridge.wait_joined()
    location = {"Location": f"{request.app.router['bridges'].url_for()}/{call.id}"}
    return web.json_response(_describe(call, bridge), status=201, headers=location)


@routes.get("/v1/bridges/{id}")
async def state(request: web.Request) -> web.Response:
    return web.json_response(_describe(*_find(request)))


@routes.delete("/v1/bridges/{id}")
async def delete(request: web.Request) -> web.Response:
    call, _ = _find(request)
    await call.hang_up_and_wait(BY_REQUEST)
    return web.Response()


def _check_vacant(registry: CallRegistry, room: Room) -> None:
    """Raise a 409 if an agent is there, since two would answer each other for ever."""
    for call in registry.calls.values():
        its_room = call.transport.room if isinstance(call.transport, Bridge) else None
        if its_room and its_room.identity == room.identity and not call.ending.done():
            raise HttpError(409, "already_bridged", f"Call {call.id} is in {room.name} already.")


def _find(request: web.Request) -> tuple[ServerCall, Bridge]:
    call = find_call(request, request.match_info["id"])
    if not isinstance(call.transport, Bridge):
        raise unknown_call()
    return call, call.transport


def _describe(call: ServerCall, bridge: Bridge) -> Json:
    return {"id": call.id, "state": "joined" if bridge.is_joined else "rejoining"}
