"""The WHIP and WHEP routes."""

from aiohttp import web

from ...media.audio import HEAR_RATE, SEND_FRAME, SEND_RATE, Samples
from ...media.mixer import Mixer
from ...media.pcm import Reframer
from ...media.webrtc.network import Network
from ...media.webrtc.peer import Peer
from ...media.webrtc.sdp import audio_direction
from ..auth.access import ACCESS
from ..calls.call import ServerCall
from ..calls.ending import BY_CALLER
from ..calls.lookup import call_id_from, find_call, id_in_query
from ..calls.registry import REGISTRY
from ..http.body import typed_text_of
from ..http.call_data import query_of
from ..http.errors import HttpError
from ..http.messages import new_id
from ..transports.ice import ICE_SERVERS
from ..transports.signaling import ETAG, FRAGMENT, take_candidates
from ..transports.webrtc import WebRtcTransport

MAX_LISTENERS = 8

routes = web.RouteTableDef()


class _WhepClient:
    """A WHEP client, which gets a mix of the agent and, if it asks, the caller."""

    def __init__(self, network: Network, hears_caller: bool) -> None:
        self._mixer = Mixer()
        self._caller = Reframer(HEAR_RATE, SEND_RATE, SEND_FRAME) if hears_caller else None
        self._is_on = False
        self.peer = network.peer(self._next_frame, None)

    def heard(self, frame: Samples) -> None:
        for resampled in self._caller.write(frame) if self._caller and self._is_on else ():
            self._mixer.write("caller", resampled)

    def said(self, frame: Samples | None) -> None:
        if self._is_on:
            self._mixer.write("agent", frame)

    def _next_frame(self) -> Samples | None:
        self._is_on = True  # Audio queued before it connected would be a lasting delay.
        return self._mixer.read()


@routes.post("/whip", name="whip")
async def publish(request: web.Request) -> web.Response:
    principal, registry = request.app[ACCESS].require_caller(request), request.app[REGISTRY]
    offer = await typed_text_of(request, "application/sdp")
    async with registry.placing(principal, client_data=query_of(request)) as call:
        both = audio_direction(offer) == "sendrecv"
        transport = WebRtcTransport(call.line, registry.network, sends_audio=both, resumable=False)
        call.connect(transport)
        answer = await transport.answer(offer)
    response = _created(request, answer, f"{request.app.router['whip'].url_for()}/{call.id}")
    whep = request.app.router["whep"].url_for().with_query(call_id=call.id)
    response.headers.add("Link", f'<{whep}>; rel="related"; title="WHEP"')
    return response


@routes.post("/whep", name="whep")
@call_id_from(id_in_query)
async def listen(request: web.Request) -> web.Response:
    registry = request.app[REGISTRY]
    if "call_id" not in request.query:
        request.app[ACCESS].require_caller(request)
        raise HttpError(400, "invalid_request", "Say which call, as in /whep?call_id=rtc_1f2e.")
    call = find_call(request, request.query["call_id"])
    # A caller who only sends listens here, and should not hear themself.
    is_return_path = isinstance(call.transport, WebRtcTransport) and not call.transport.sends_audio
    hear = request.query.get("hear", "agent" if is_return_path else "both")
    if hear not in ("agent", "both"):
        raise HttpError(400, "invalid_request", "hear is agent or both.")
    offer = await typed_text_of(request, "application/sdp")
    if len(call.line.taps) >= MAX_LISTENERS:
        raise HttpError(503, "too_many_listeners", f"A call takes {MAX_LISTENERS} at most.")
    name, listener = new_id("lis"), _WhepClient(registry.network, hear == "both")
    call.line.taps[name] = listener
    try:
        answer = await listener.peer.answer(offer)
        call.line.check_open()
    except BaseException:
        del call.line.taps[name]
        await listener.peer.close()
        raise
    call.tasks.spawn(_hold(call, name, listener.peer))
    return _created(request, answer, f"{request.app.router['whep'].url_for()}/{call.id}/{name}")


@routes.get("/whip")
@routes.get("/whep")
async def endpoint(request: web.Request) -> web.Response:
    return web.Response(status=204)


@routes.get("/whip/{id}")
@routes.get("/whep/{id}/{listener}")
async def resource(request: web.Request) -> web.Response:
    _find(request)
    return web.Response(status=204)


@routes.delete("/whip/{id}")
@routes.delete("/whep/{id}/{listener}")
async def delete(request: web.Request) -> web.Response:
    call, peer = _find(request)
    if name := request.match_info.get("listener"):
        del call.line.taps[name]
        await peer.close()
    else:
        await call.hang_up_and_wait(BY_CALLER)
    return web.Response()


@routes.patch("/whip/{id}")
@routes.patch("/whep/{id}/{listener}")
async def trickle(request: web.Request) -> web.Response:
    return await take_candidates(request, _find(request)[1])


async def _hold(call: ServerCall, name: str, peer: Peer) -> None:
    async with peer:
        await peer.wait_ended()
        call.line.taps.pop(name, None)


def _find(request: web.Request) -> tuple[ServerCall, Peer]:
    call = find_call(request, request.match_info["id"])
    name = request.match_info.get("listener")
    found = call.line.taps.get(name) if name else call.transport
    if not isinstance(found, _WhepClient | WebRtcTransport):
        raise HttpError(404, "not_found", "There is no such session. It may have ended.")
    return call, found.peer


def _created(request: web.Request, answer: str, location: str) -> web.Response:
    # As bytes, so that no charset is added: some clients compare the whole header.
    headers = {"Location": location, "ETag": ETAG, "Accept-Patch": FRAGMENT}
    response = web.Response(
        status=201, body=answer.encode(), content_type="application/sdp", headers=headers
    )
    response.headers.extend(("Link", link) for link in request.app[ICE_SERVERS].links())
    return response
