"""The routes by which an application sends the agent to a room, and calls it back."""

from collections.abc import Callable

from aiohttp import web

from ..auth.access import ACCESS
from ..calls.call import Call, unknown_call
from ..calls.registry import REGISTRY
from ..http.body import json_of
from ..http.errors import HttpError
from ..http.messages import Json
from ..realtime.params import Id, SessionParams
from .bridge import Bridge
from .config import RoomRequest, Sfu

SFUS = web.AppKey("sfus", dict[str, Sfu])
TAKE_ROOM: web.AppKey[Callable[[object], Callable[[], None] | None]] = web.AppKey("take_room")
"""In a worker: keeps its siblings out of a room."""

routes = web.RouteTableDef()


class _Request(RoomRequest):
    sfu: Id
    session: SessionParams | None = None


@routes.post("/v1/bridges", name="bridges")
async def create(request: web.Request) -> web.Response:
    request.app[ACCESS].operator(request)
    registry, wish = request.app[REGISTRY], await json_of(request, _Request)
    if not (sfu := request.app[SFUS].get(wish.sfu)):
        known = ", ".join(request.app[SFUS]) or "none; start it with --sfu"
        raise HttpError(400, "unknown_sfu", f"Unknown SFU {wish.sfu!r}. The server has {known}.")
    room = sfu.room(wish, registry.network.addresses)
    for call in registry.calls.values():
        # Two agents in one room would answer each other for ever.
        if isinstance(call.line, Bridge) and call.line.is_in(room) and not call.ending.done():
            raise HttpError(409, "already_bridged", f"Call {call.id} is in {room.name} already.")
    async with registry.placing(None, wish.session) as call:
        if take := request.app.get(TAKE_ROOM):
            if not (free := take(room.place)):
                raise HttpError(409, "already_bridged", f"A call is in {room.name} already.")
            call.ending.add_done_callback(lambda _: free())
        await (bridge := Bridge(call, room)).wait_joined()
    location = {"Location": f"{request.app.router['bridges'].url_for()}/{call.id}"}
    return web.json_response(_describe(call, bridge), status=201, headers=location)


@routes.get("/v1/bridges/{id}")
async def state(request: web.Request) -> web.Response:
    return web.json_response(_describe(*_find(request)))


@routes.delete("/v1/bridges/{id}")
async def delete(request: web.Request) -> web.Response:
    call, _ = _find(request)
    call.hang_up("it was hung up by request")
    await call.wait_closed()
    return web.Response()


def _find(request: web.Request) -> tuple[Call, Bridge]:
    call = request.app[REGISTRY].call_for(request, request.match_info["id"])
    if not isinstance(call.line, Bridge):
        raise unknown_call()
    return call, call.line


def _describe(call: Call, bridge: Bridge) -> Json:
    return {"id": call.id, "state": "joined" if bridge.is_joined else "rejoining"}
