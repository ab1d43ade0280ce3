"""Realtime's routes, and `/offer`, which places the same kind of call."""

from functools import partial
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field

from ..auth.access import ACCESS
from ..calls.call import Call
from ..calls.registry import REGISTRY
from ..http.body import Offer, form_of, json_of, parsed, text_of
from ..http.errors import HttpError
from ..http.messages import new_id
from ..transports.ice import ICE_SERVERS
from ..transports.signaling import line_of, reconnect, take_candidates, take_over
from ..transports.webrtc import WebRtcTransport
from .params import SessionParams
from .socket import EventSocket, SocketAudio

MAX_SIDEBANDS = 4

routes = web.RouteTableDef()


class _Expiry(BaseModel):
    anchor: Literal["created_at"] = "created_at"
    seconds: Annotated[int, Field(ge=10, le=7200)] = 600


class _SecretWish(BaseModel):
    expires_after: _Expiry = _Expiry()
    session: SessionParams = SessionParams()


@routes.post("/offer")
async def offer(request: web.Request) -> web.Response:
    request.app[ACCESS].caller(request)
    body = await json_of(request, Offer, "invalid_offer")
    answer, location = await _place(request, body.sdp)
    return web.json_response({"sdp": answer, "type": "answer"}, headers=location)


@routes.post("/v1/realtime/calls", name="calls")
async def place_call(request: web.Request) -> web.Response:
    request.app[ACCESS].caller(request)
    if request.content_type == "application/json":
        advice = "Send application/sdp, or a form with 'sdp'."
        raise HttpError(415, "unsupported_media_type", advice)
    if request.content_type == "multipart/form-data":
        form = await form_of(request)
        sdp, wish = form.get("sdp", ""), parsed(form.get("session") or "{}", SessionParams)
    else:
        sdp, wish = await text_of(request), None
    answer, location = await _place(request, sdp, wish)
    return web.Response(status=201, text=answer, content_type="application/sdp", headers=location)


@routes.post("/v1/realtime/calls/{id}/hangup")
async def hang_up(request: web.Request) -> web.Response:
    call = request.app[REGISTRY].call_for(request, request.match_info["id"])
    call.hang_up("it was hung up by request")
    await call.wait_closed()
    return web.Response()


@routes.patch("/v1/realtime/calls/{id}")
async def trickle(request: web.Request) -> web.Response:
    return await take_candidates(request, line_of(request, request.match_info["id"]).peer)


@routes.post("/v1/realtime/calls/{id}/reconnect")
async def come_back(request: web.Request) -> web.Response:
    answer = await reconnect(request, request.match_info["id"], await text_of(request))
    return web.Response(text=answer, content_type="application/sdp")


@routes.get("/v1/ice_servers")
@routes.get("/v1/realtime/calls/{id}/ice_servers")
async def ice_servers(request: web.Request) -> web.Response:
    if call_id := request.match_info.get("id"):  # For a call that has outlived its secret.
        line_of(request, call_id)
    else:
        request.app[ACCESS].caller(request)
    body = {"iceServers": request.app[ICE_SERVERS].for_client()}
    return web.json_response(body, headers={"Cache-Control": "no-store"})


@routes.post("/v1/realtime/client_secrets")
async def client_secret(request: web.Request) -> web.Response:
    request.app[ACCESS].operator(request)
    wish = parsed(await text_of(request) or "{}", _SecretWish)
    session = request.app[REGISTRY].options.updated(wish.session).describe(new_id("sess"))
    value, expires_at = request.app[ACCESS].secrets.mint(wish.session, wish.expires_after.seconds)
    body = {"value": value, "expires_at": expires_at, "session": session}
    return web.json_response(body, headers={"Cache-Control": "no-store"})


@routes.get("/v1/realtime")
async def socket(request: web.Request) -> web.StreamResponse:
    registry = request.app[REGISTRY]
    if "call_id" in request.query and request.query.get("audio") == "true":
        return await _carry(request, await take_over(request, request.query["call_id"]))
    if "call_id" in request.query:
        call = registry.call_for(request, request.query["call_id"])
        if call.sidebands >= MAX_SIDEBANDS:
            raise HttpError(409, "too_many_sidebands", f"A call takes {MAX_SIDEBANDS} at most.")
        call.sidebands += 1
        try:
            return await EventSocket(call).serve(request)
        finally:
            call.sidebands -= 1
    principal = request.app[ACCESS].caller(request)
    if request.query.get("intent") == "transcription":
        raise HttpError(400, "unsupported_parameter", "There are no transcription sessions here.")
    return await _carry(request, registry.open_call(principal))


async def _carry(request: web.Request, call: Call) -> web.StreamResponse:
    try:
        call.carry((audio := SocketAudio(call)).run())
        return await EventSocket(call).serve(request, audio.hear)
    finally:
        call.end("its WebSocket closed")


async def _place(
    request: web.Request, sdp: str, wish: SessionParams | None = None
) -> tuple[str, dict[str, str]]:
    """The answer, and the header that says where the call is."""
    registry = request.app[REGISTRY]
    async with registry.placing(request.app[ACCESS].caller(request), wish) as call:
        line = WebRtcTransport(call, registry.network)
        call.session.attach(line.channel.send)
        line.channel.on_message = partial(call.session.receive, line.channel.send)
        answer = await line.answer(sdp)
    # From the route, which knows the prefix that the app may be mounted under.
    return answer, {"Location": f"{request.app.router['calls'].url_for()}/{call.id}"}
