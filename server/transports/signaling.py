"""Signaling for a call that exists: trickled ICE candidates, and reconnecting with a new offer."""

import re

from aiohttp import web

from ...media.webrtc.peer import Peer
from ..calls.call import ServerCall
from ..calls.ending import unknown_call
from ..calls.lookup import find_call
from ..calls.registry import REGISTRY
from ..http.body import typed_text_of
from ..http.errors import HttpError
from .webrtc import WebRtcTransport

FRAGMENT = "application/trickle-ice-sdpfrag"
ETAG = '"1"'  # It names the ICE session, which is never restarted.


def transport_of(request: web.Request, call_id: str) -> WebRtcTransport:
    if not isinstance(transport := find_call(request, call_id).transport, WebRtcTransport):
        raise unknown_call()
    return transport


async def reconnect(request: web.Request, call_id: str, offer: str) -> str:
    """Return the SDP answer for a new connection to the same conversation."""
    async with (transport := transport_of(request, call_id)).negotiating:
        _readmit(request, call_id)
        return await transport.answer(offer)


async def take_over(request: web.Request, call_id: str) -> ServerCall:
    """Release a call from WebRTC, and return it. Connect another transport before any wait."""
    async with (transport := transport_of(request, call_id)).negotiating:
        call = _readmit(request, call_id)
        transport.release()
        return call


def _readmit(request: web.Request, call_id: str) -> ServerCall:
    transport_of(request, call_id)  # It may have ended, or moved, while this request waited.
    if (call := request.app[REGISTRY].calls[call_id]).line.is_parked:
        request.app[REGISTRY].check_capacity(call.allowance, is_new=False)
    return call


async def take_candidates(request: web.Request, peer: Peer) -> web.Response:
    """Add the ICE candidates of a trickle request in WHIP's form."""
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
