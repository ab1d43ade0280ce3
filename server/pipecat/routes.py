"""The routes by which Pipecat's clients connect: its SmallWebRTC transport."""

from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field

from ...media.webrtc.sdp import MAX_CANDIDATES
from ..auth.access import ACCESS
from ..calls.registry import REGISTRY
from ..http.body import Offer, json_of
from ..http.messages import new_id
from ..transports.ice import ICE_SERVERS
from ..transports.signaling import line_of, reconnect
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


@routes.post("/start")
async def start(request: web.Request) -> web.Response:
    """A client's `startBot()` learns here where to send its offer. Nothing needs starting."""
    request.app[ACCESS].caller(request)
    ice = {"iceServers": request.app[ICE_SERVERS].for_client()}
    return web.json_response({"sessionId": new_id("sess"), "iceConfig": ice})


@routes.post("/api/offer")
@routes.post("/sessions/{session}/api/offer")
async def offer(request: web.Request) -> web.Response:
    registry, body = request.app[REGISTRY], await json_of(request, _Offer, "invalid_offer")
    if call_id := body.pc_id:
        if body.restart_pc:
            answer = await reconnect(request, call_id, body.sdp)
        else:
            async with (line := line_of(request, call_id)).negotiating:
                answer = await line.peer.answer(body.sdp)
    else:
        async with registry.placing(request.app[ACCESS].caller(request)) as call:
            line = WebRtcTransport(call, registry.network)
            rtvi = Rtvi(call, line.channel.send)
            line.channel.on_message, line.channel.on_reopen = rtvi.receive, rtvi.catch_up
            call_id, answer = call.id, await line.answer(body.sdp)
    return web.json_response({"sdp": answer, "type": "answer", "pc_id": call_id})


@routes.patch("/api/offer")
@routes.patch("/sessions/{session}/api/offer")
async def trickle(request: web.Request) -> web.Response:
    body = await json_of(request, _Candidates)
    await line_of(request, body.pc_id).peer.add_candidates(one.candidate for one in body.candidates)
    return web.json_response({"status": "success"})
