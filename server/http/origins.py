"""Checks which sites' pages may use the server, and answers CORS requests."""

import re
from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler

from ...media.addresses import is_loopback
from .errors import HttpError
from .messages import LEFT_OUT_HEADER

_ORIGINS = web.AppKey("origins", frozenset[str])
_PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


def allow_origins(app: web.Application, origins: Sequence[str]) -> None:
    """Allow the pages of these sites, besides the server's own."""
    app[_ORIGINS] = frozenset(origins)
    app.middlewares.append(_check)
    app.on_response_prepare.append(_add_headers)


@web.middleware
async def only_this_machine(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Guard a server that has no key against other machines, DNS rebinding and a proxy."""
    origin, headers = request.headers.get("Origin"), request.headers
    is_foreign = origin and origin not in request.app[_ORIGINS] and not _is_local(origin)
    is_proxied = any(name in headers for name in _PROXY_HEADERS)
    # A listener on all addresses sees an IPv4 peer in IPv6's form.
    peer = (request.remote or "").removeprefix("::ffff:")
    is_local = is_loopback(peer) and _is_local(request.host)
    if is_proxied or not is_local or (is_foreign and _is_own(request)):
        problem = "With no key, the server answers only its own machine, by a local name."
        advice = "Set VOXLINE_API_KEY, or let anyone in with --no-auth (no_auth=True)."
        raise HttpError(403, "host_not_allowed", f"{problem} {advice}")
    return await handler(request)


@web.middleware
async def _check(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse other sites outright, since CORS stops neither a WebSocket nor a plain POST."""
    origin, headers = request.headers.get("Origin"), request.headers
    if origin and not _is_own(request) and origin not in request.app[_ORIGINS]:
        raise HttpError(403, "origin_not_allowed", "Name that site in --allow-origin.")
    if request.method != "OPTIONS":
        return await handler(request)
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST, PATCH, DELETE",
        # SDKs add headers of their own.
        "Access-Control-Allow-Headers": headers.get("Access-Control-Request-Headers", ""),
        "Access-Control-Max-Age": "600",
        "Accept-Post": "application/sdp",  # WHIP asks for it.
    }
    return web.Response(status=200, headers={k: v for k, v in allowed.items() if v.isascii()})


def _is_own(request: web.Request) -> bool:
    """Tell whether the page came from this server, perhaps through a proxy."""
    site = request.headers.get("Origin", "").partition("://")[2]
    return site == request.host or request.headers.get("Sec-Fetch-Site") == "same-origin"


def _is_local(site: str) -> bool:
    name = re.sub(r"^\w+://|:\d+$", "", site.lower())
    return is_loopback(name.strip("[]")) or name.endswith(".localhost")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.add("Vary", "Origin")
    if (origin := request.headers.get("Origin")) in request.app[_ORIGINS]:
        response.headers["Access-Control-Allow-Origin"] = origin
        exposed = f"Location, Retry-After, ETag, Link, {LEFT_OUT_HEADER}"
        response.headers["Access-Control-Expose-Headers"] = exposed
