"""Requests that come back to a peer connection: with more candidates, or with a new offer."""

import re

from aiohttp import web

from ...media.webrtc.peer import Peer
from ..calls.call import Call, unknown_call
from ..calls.registry import REGISTRY
from ..http.body import typed_text_of
from ..http.errors import HttpError
from .webrtc import WebRtcTransport

FRAGMENT = "application/trickle-ice-sdpfrag"
ETAG = '"1"'  # It names the ICE session, which is never restarted.


def line_of(request: web.Request, call_id: str) -> WebRtcTransport:
    if not isinstance(
        line := request.app[REGISTRY].call_for(request, call_id).line, WebRtcTransport
    ):
        raise unknown_call()
    return line


async def reconnect(request: web.Request, call_id: str, offer: str) -> str:
    """The answer, on a new connection to the same conversation."""
    async with (line := line_of(request, call_id)).negotiating:
        _welcome_back(request, call_id)
        return await line.answer(offer)


async def take_over(request: web.Request, call_id: str) -> Call:
    """The call, for a transport other than WebRTC to carry."""
    async with (line := line_of(request, call_id)).negotiating:
        call = _welcome_back(request, call_id)
        line.release()
        call.line = None
        return call


def _welcome_back(request: web.Request, call_id: str) -> Call:
    line_of(request, call_id)  # It may have ended, or moved, while this request waited.
    if (call := request.app[REGISTRY].calls[call_id]).is_parked:
        request.app[REGISTRY].check_room(is_new=False)
    return call


async def take_candidates(request: web.Request, peer: Peer) -> web.Response:
    """As WHIP trickles them."""
    fragment = await typed_text_of(request, FRAGMENT)
    if "If-Match" not in request.headers:
        raise HttpError(428, "precondition_required", "Send the answer's ETag in If-Match.")
    if request.headers["If-Match"] not in (ETAG, "*", '"*"'):
        raise HttpError(412, "precondition_failed", "If-Match is not the answer's ETag.")
    if not _ufrags(fragment) <= _ufrags(peer.connection.remoteDescription.sdp):
        raise HttpError(422, "no_ice_restart", "ICE can't be restarted: send a new offer.")
    await peer.add_candidates(re.findall(r"(?m)^a=(candidate:[^\r\n]*)", fragment))
    return web.Response(status=204)


def _ufrags(sdp: str) -> set[str]:
    return set(re.findall(r"(?m)^a=ice-ufrag:(\S+)", sdp))
