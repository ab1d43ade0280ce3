"""Realtime's routes, and `/offer`, which places the same kind of call."""

import json
import logging
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from aiohttp import web
from pydantic import ConfigDict, Field

from ..auth.access import ACCESS
from ..auth.client_secrets import DEFAULT_LIFETIME_S
from ..calls.call import ServerCall
from ..calls.ending import BY_CALLER, BY_REQUEST, Ending
from ..calls.lookup import call_id_from, find_call, id_in_query
from ..calls.registry import REGISTRY
from ..http.body import Offer, form_of, json_of, parsed, text_of
from ..http.call_data import TRUSTED_CHANNEL, Metadata, asks_for_additions, query_of
from ..http.errors import HttpError
from ..http.messages import new_id
from ..transports.data_channel import DataChannel
from ..transports.ice import ICE_SERVERS
from ..transports.signaling import reconnect, take_candidates, take_over, transport_of
from ..transports.streamed import StreamedAudio
from ..transports.webrtc import WebRtcTransport
from .beta import ONLY_GA, beta_warning
from .lock import without_prompt
from .params import Params, SessionParams
from .session import RealtimeSession
from .settings import SessionSettings
from .socket import EventSocket

log = logging.getLogger(__name__)

MAX_SIDEBANDS = 4
SESSIONS = web.AppKey("realtime_sessions", dict[str, RealtimeSession])

routes = web.RouteTableDef()


class _Expiry(Params):
    model_config = ConfigDict(strict=False)

    anchor: Literal["created_at"] = "created_at"
    seconds: Annotated[int, Field(ge=10, le=7200)] = DEFAULT_LIFETIME_S


class _SecretRequest(Params):
    expires_after: _Expiry = _Expiry()
    session: SessionParams = SessionParams()
    metadata: Metadata | None = None


def give_calls_sessions(app: web.Application) -> None:
    """Give each new call a session, which applies the settings that the call was placed with."""
    registry, sessions = app[REGISTRY], app.setdefault(SESSIONS, {})

    def attach(updates: list[tuple[SessionParams, bool]], call: ServerCall) -> None:
        sessions[call.id] = RealtimeSession(call, updates)
        call.closed.add_done_callback(lambda _: sessions.pop(call.id))

    def parse(settings: list[tuple[str, bool]]) -> Callable[[ServerCall], None]:
        updates = [(parsed(text, SessionParams), is_trusted) for text, is_trusted in settings]
        return partial(attach, updates)

    registry.settings_parsers.append(parse)


@routes.post("/offer")
async def offer(request: web.Request) -> web.Response:
    request.app[ACCESS].require_caller(request)
    body = await json_of(request, Offer, "invalid_offer")
    answer, location = await _place(request, body.sdp)
    return web.json_response({"sdp": answer, "type": "answer"}, headers=location)


@routes.post("/v1/realtime/calls", name="calls")
async def place_call(request: web.Request) -> web.Response:
    request.app[ACCESS].require_caller(request)
    if request.content_type == "application/json":
        advice = "Send application/sdp, or a form with 'sdp'."
        raise HttpError(415, "unsupported_media_type", advice)
    if request.content_type == "multipart/form-data":
        form = await form_of(request)
        sdp, session_json = form.get("sdp", ""), form.get("session", "")
    else:
        sdp, session_json = await text_of(request), ""
    answer, location = await _place(request, sdp, session_json)
    return web.Response(status=201, text=answer, content_type="application/sdp", headers=location)


@routes.post("/v1/realtime/calls/{id}/hangup")
async def hang_up(request: web.Request) -> web.Response:
    call = find_call(request, request.match_info["id"])
    await call.hang_up_and_wait(BY_REQUEST if request.app[ACCESS].holds_key(request) else BY_CALLER)
    return web.Response()


@routes.patch("/v1/realtime/calls/{id}")
async def trickle(request: web.Request) -> web.Response:
    return await take_candidates(request, transport_of(request, request.match_info["id"]).peer)


@routes.post("/v1/realtime/calls/{id}/reconnect")
async def place_again(request: web.Request) -> web.Response:
    answer = await reconnect(request, request.match_info["id"], await text_of(request))
    return web.Response(text=answer, content_type="application/sdp")


@routes.get("/v1/ice_servers")
@routes.get("/v1/realtime/calls/{id}/ice_servers")
async def ice_servers(request: web.Request) -> web.Response:
    if call_id := request.match_info.get("id"):  # For a call that has outlived its secret.
        transport_of(request, call_id)
    else:
        request.app[ACCESS].require_caller(request)
    body = {"iceServers": request.app[ICE_SERVERS].for_client()}
    return web.json_response(body, headers={"Cache-Control": "no-store"})


@routes.post("/v1/realtime/client_secrets")
async def client_secret(request: web.Request) -> web.Response:
    request.app[ACCESS].require_operator(request)
    asked, registry = parsed(await text_of(request) or "{}", _SecretRequest), request.app[REGISTRY]
    request.app[ACCESS].check_metadata(request, asked.metadata)
    agent = registry.agents.default
    settings = SessionSettings(models := agent.own_models(registry.require_models()), agent)
    settings, config = settings.updated(registry.default_config(agent, models), asked.session)
    value, expires_at = request.app[ACCESS].secrets.mint(
        asked.session.model_dump_json(exclude_unset=True),
        asked.expires_after.seconds,
        json.dumps(asked.metadata, ensure_ascii=False) if asked.metadata else "",
    )
    session = settings.describe(config, new_id("sess"))
    # Many an application passes this whole answer on to the browser.
    session = without_prompt(session) if agent.is_locked else session
    body = {"value": value, "expires_at": expires_at, "session": session}
    ignored = list(asked.unsupported())
    if asked.session.tools and not (settings.calls_tools or registry.agents.setup):
        ignored.append("session.tools")
    if ignored:
        body["ignored_fields"] = ignored
        log.warning("A client secret was issued, but these fields have no effect: %.1000r", ignored)
    return web.json_response(body, headers={"Cache-Control": "no-store"})


@routes.post("/v1/realtime")
@routes.post("/v1/realtime/sessions")
async def refuse_beta(request: web.Request) -> web.Response:
    request.app[ACCESS].require_caller(request)
    advice = "Use /v1/realtime/client_secrets and /v1/realtime/calls."
    raise HttpError(404, "not_found", f"This route belongs to {ONLY_GA}. {advice}")


@routes.get("/v1/realtime")
@call_id_from(id_in_query)
async def socket(request: web.Request) -> web.StreamResponse:
    if (call_id := request.query.get("call_id")) is None:
        principal = request.app[ACCESS].require_caller(request)
        if request.query.get("intent") == "transcription":
            raise HttpError(400, "unsupported_parameter", "There are no transcription sessions.")
        call = await request.app[REGISTRY].open_call(principal, client_data=query_of(request))
        return await _carry(request, call)
    if request.query.get("audio") == "true":
        return await _carry(request, await take_over(request, call_id))
    session = request.app[SESSIONS][find_call(request, call_id).id]
    if session.sidebands >= MAX_SIDEBANDS:
        raise HttpError(409, "too_many_sidebands", f"A call takes {MAX_SIDEBANDS} at most.")
    session.sidebands += 1
    try:
        socket = EventSocket(session, is_trusted=request.app[ACCESS].holds_key(request))
        return await socket.serve(request, warning=beta_warning(request))
    finally:
        session.sidebands -= 1


async def _carry(request: web.Request, call: ServerCall) -> web.StreamResponse:
    session, is_trusted = request.app[SESSIONS][call.id], request.app[ACCESS].holds_key(request)
    socket = EventSocket(session, is_trusted, _location(request, call))
    try:
        call.connect(audio := StreamedAudio(call.line, call.allowance))
        return await socket.serve(request, audio, beta_warning(request))
    finally:
        lost = Ending("connection_lost", "its WebSocket closed")
        call.line.end(BY_CALLER if socket.was_closed_by_client else lost)


async def _place(request: web.Request, sdp: str, session: str = "") -> tuple[str, dict[str, str]]:
    """Place a WebRTC call. Return the SDP answer, and the header that says where the call is."""
    registry, principal = request.app[REGISTRY], request.app[ACCESS].require_caller(request)
    async with registry.placing(principal, session, query_of(request)) as call:
        channel, realtime = DataChannel(call.log_id, call.emit), request.app[SESSIONS][call.id]
        # A back end may send its browser's offer, so a key alone does not make the channel trusted.
        is_trusted = principal.holds_key and request.headers.get(TRUSTED_CHANNEL) == "true"
        wants_additions = request.path.endswith("/offer") or asks_for_additions(request)
        realtime.attach(channel.send, is_trusted, wants_additions)
        if warning := beta_warning(request):
            realtime.clients.refuse(warning, channel.send)
        channel.on_message = partial(realtime.receive, channel.send)
        call.connect(transport := WebRtcTransport(call.line, registry.network, channel.attach))
        answer = await transport.answer(sdp)
    return answer, _location(request, call)


def _location(request: web.Request, call: ServerCall) -> dict[str, str]:
    # From the route, which knows the prefix that the app may be mounted under.
    return {"Location": f"{request.app.router['calls'].url_for()}/{call.id}"}
