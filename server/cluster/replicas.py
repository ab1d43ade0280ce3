"""Forwards a request that only another replica can answer to that replica."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ..auth.access import ACCESS, token_of
from ..calls.ending import unknown_call
from ..http.errors import HttpError
from .relay import RELAYED, SILENCE_S, ProcessGoneError, Relay
from .router import CallRouter

CALL_REQUEST_TIMEOUT_S = 15.0  # Such a request waits at most for an SDP answer or a hang-up.


def to_other_replicas(router: CallRouter, relay: Relay) -> Middleware:
    """Return the middleware. It contacts only addresses that were sealed with the server's key."""

    @web.middleware
    async def forward(request: web.Request, handler: Handler) -> web.StreamResponse:
        if RELAYED in request.headers or request.match_info.http_exception:
            return await handler(request)
        call, secrets = await router.locate(request), request.app[ACCESS].secrets
        there = call.replica if call else secrets.replica_of(token_of(request))
        if there in ("", router.here.replica):
            return await handler(request)
        try:
            timeout_s = CALL_REQUEST_TIMEOUT_S if call else SILENCE_S
            return await relay.forward(request, there, timeout_s)
        except ProcessGoneError:
            lost = "The replica that stored this client secret is gone. Mint another."
            error = unknown_call() if call else HttpError(401, "invalid_client_secret", lost)
            raise error from None

    return forward
