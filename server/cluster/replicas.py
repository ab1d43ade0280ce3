"""Sends a request that only another replica can answer to that replica."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import BaseModel

from ..auth.access import ACCESS, token_of
from ..calls.call import unknown_call
from ..http.body import json_of
from ..http.errors import HttpError
from .relay import RELAYED, Gone, Relay
from .router import CallLocation, CallRouter

ABOUT_A_CALL_S = 15.0  # No request about a call waits for more than an SDP answer or a hang-up.


class _Pipecat(BaseModel):
    pc_id: object = None


async def home_of(request: web.Request, homes: CallRouter) -> CallLocation | None:
    """Of the call that the request names: in its path, its query or its body."""
    if request.match_info.http_exception:
        return None
    call_id = request.match_info.get("id")
    if request.path.endswith(("/v1/realtime", "/whep")):
        call_id = request.query.get("call_id")
    elif request.path.endswith("/api/offer"):
        try:
            call_id = (await json_of(request, _Pipecat)).pc_id
        except HttpError as error:
            if error.code not in ("invalid_json", "invalid_request"):  # The route explains these.
                raise
    return homes.of_call(call_id) if isinstance(call_id, str) else None


def to_other_replicas(homes: CallRouter, relay: Relay) -> Middleware:
    """Every address that it contacts was sealed with the server's key, which callers don't have."""

    @web.middleware
    async def forward(request: web.Request, handler: Handler) -> web.StreamResponse:
        if RELAYED in request.headers or request.match_info.http_exception:
            return await handler(request)
        home = await home_of(request, homes)
        there = home.replica if home else request.app[ACCESS].secrets.keeper_of(token_of(request))
        if there in ("", homes.here.replica):
            return await handler(request)
        try:
            if home:
                return await relay.pass_on(request, there, ABOUT_A_CALL_S)
            return await relay.pass_on(request, there)
        except Gone:
            lost = "The replica that kept this client secret is gone. Mint another."
            raise (
                unknown_call() if home else HttpError(401, "invalid_client_secret", lost)
            ) from None

    return forward
