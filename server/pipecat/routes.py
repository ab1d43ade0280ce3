"""The routes of Pipecat's SmallWebRTC transport."""

from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from ...media.webrtc.sdp import MAX_CANDIDATES
from ..auth.access import ACCESS
from ..calls.lookup import call_id_from
from ..calls.registry import REGISTRY
from ..http.body import Offer, json_of, text_of
from ..http.messages import new_id
from ..transports.ice import ICE_SERVERS
from ..transports.signaling import reconnect, transport_of
from ..transports.webrtc import WebRtcTransport
from .rtvi import Rtvi

routes = web.RouteTableDef()


class _Offer(Offer):
    pc_id: str | None = None
    restart_pc: bool | None = None


class _Candidate(BaseModel):
    candidate: str


class _Candidates(BaseModel):
    pc_id: str
    candidates: Annotated[list[_Candidate], Field(max_length=4 * MAX_CANDIDATES)]


class _NamesCall(BaseModel):
    pc_id: str


async def _pc_id(request: web.Request) -> str | None:
    try:
        return _NamesCall.model_validate_json(await text_of(request)).pc_id
    except ValidationError:  # It is a new call, or the route will explain what is wrong.
        return None


@routes.post("/start")
async def start(request: web.Request) -> web.Response:
    """Tell a client's `startBot()` where to send its offer. Nothing needs starting."""
    request.app[ACCESS].require_caller(request)
    ice = {"iceServers": request.app[ICE_SERVERS].for_client()}
    return web.json_response({"sessionId": new_id("sess"), "iceConfig": ice})


@routes.post("/api/offer")
@routes.post("/sessions/{session}/api/offer")
@call_id_from(_pc_id)
async def offer(request: web.Request) -> web.Response:
    registry, body = request.app[REGISTRY], await json_of(request, _Offer, "invalid_offer")
    if call_id := body.pc_id:
        if body.restart_pc:
            answer = await reconnect(request, call_id, body.sdp)
        else:
            async with (transport := transport_of(request, call_id)).negotiating:
                answer = await transport.peer.answer(body.sdp)
    else:
        async with registry.placing(request.app[ACCESS].require_caller(request)) as call:
            transport = WebRtcTransport(call, registry.network)
            rtvi = Rtvi(call, transport.channel.send)
            transport.channel.on_message, transport.channel.on_reopen = rtvi.receive, rtvi.catch_up
            call_id, answer = call.id, await transport.answer(body.sdp)
    return web.json_response({"sdp": answer, "type": "answer", "pc_id": call_id})


@routes.patch("/api/offer")
@routes.patch("/sessions/{session}/api/offer")
@call_id_from(_pc_id)
async def trickle(request: web.Request) -> web.Response:
    body = await json_of(request, _Candidates)
    await transport_of(request, body.pc_id).peer.add_candidates(
        one.candidate for one in body.candidates
    )
    return web.json_response({"status": "success"})
