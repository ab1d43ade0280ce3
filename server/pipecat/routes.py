"""The routes of Pipecat's SmallWebRTC transport."""

import base64
import json
from contextlib import suppress
from typing import Annotated, Any

from aiohttp import web
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from ...media.webrtc.sdp import MAX_CANDIDATES
from ..auth.access import ACCESS
from ..calls.lookup import call_id_from
from ..calls.registry import REGISTRY
from ..http.body import Offer, bytes_of, json_of, text_of
from ..http.call_data import query_of
from ..http.errors import HttpError
from ..http.messages import Json, new_id
from ..transports.data_channel import DataChannel
from ..transports.ice import ICE_SERVERS
from ..transports.signaling import reconnect, transport_of
from ..transports.webrtc import WebRtcTransport
from .rtvi import Rtvi

MAX_START_BYTES = 4096  # It has to fit in a URL.

routes = web.RouteTableDef()


class _Offer(Offer):
    pc_id: str | None = None
    restart_pc: bool | None = None
    request_data: Any = Field(None, validation_alias=AliasChoices("requestData", "request_data"))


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


def _client_data(request: web.Request, offer: _Offer) -> Json:
    started = None
    with suppress(ValueError, RecursionError):
        packed = request.match_info.get("session", "").partition(".")[2]
        started = json.loads(base64.urlsafe_b64decode(f"{packed}=="))
    parts = query_of(request), started, offer.request_data
    return {name: value for one in parts if isinstance(one, dict) for name, value in one.items()}


@routes.post("/start")
async def start(request: web.Request) -> web.Response:
    """Tell a client's `startBot()` where to send its offer. Nothing needs starting.

    The session's id holds the request's data, so that any worker or replica can take the offer.
    """
    request.app[ACCESS].require_caller(request)
    if len(body := await bytes_of(request)) > MAX_START_BYTES:
        if request.app[REGISTRY].agents.setup:
            raise HttpError(413, "body_too_large", f"The limit is {MAX_START_BYTES} bytes here.")
        body = b""
    session = f"{new_id('sess')}.{base64.urlsafe_b64encode(body).decode()}".rstrip("=.")
    ice = {"iceServers": request.app[ICE_SERVERS].for_client()}
    return web.json_response({"sessionId": session, "iceConfig": ice})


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
        principal = request.app[ACCESS].require_caller(request)
        async with registry.placing(principal, client_data=_client_data(request, body)) as call:
            channel = DataChannel(call.log_id, call.emit)
            rtvi = Rtvi(call, channel.send)
            channel.on_message, channel.on_reopen = rtvi.receive, rtvi.catch_up
            call.connect(transport := WebRtcTransport(call.line, registry.network, channel.attach))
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
