"""Turns every failed request into an error response of one JSON shape."""

import logging
import math

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from ...agent.events import RequestError
from ...media.webrtc.sdp import SdpError

log = logging.getLogger(__name__)

RETRY_AFTER_S = 2


class HttpError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code, self.retry_after_s = status, code, RETRY_AFTER_S


class RateLimitError(HttpError):
    def __init__(self, problem: str, wait_s: float = 0) -> None:
        super().__init__(429, "rate_limit_exceeded", problem)
        self.retry_after_s = max(RETRY_AFTER_S, math.ceil(wait_s))


def explained(errors: ValidationError) -> RequestError:
    error = errors.errors()[0]
    if error["type"] == "json_invalid":
        return RequestError("invalid_json", f"This is not JSON: {error.get('ctx', {})['error']}.")
    path = ".".join(map(str, error["loc"]))
    return RequestError("invalid_request", f"{path:.80}: {error['msg']:.300}.".lstrip(": "))


@web.middleware
async def json_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except HttpError as error:
        return _response(error.status, error.code, str(error), error.retry_after_s)
    except (SdpError, RequestError) as error:
        return _response(400, error.code, str(error))
    except web.HTTPError as error:
        code = error.reason.lower().replace(" ", "_")
        response = _response(error.status, code, error.text or error.reason)
        if allowed := error.headers.get("Allow"):
            response.headers["Allow"] = allowed
        return response
    except Exception:
        route = request.match_info.route.resource  # The path itself can hold a call's id.
        log.exception("%s %s failed", request.method, route and route.canonical)
        return _response(500, "internal_error", "The request failed. The server's log says why.")


def _response(
    status: int, code: str, message: str, retry_after_s: int = RETRY_AFTER_S
) -> web.Response:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    retry = {"Retry-After": str(retry_after_s)}
    headers = {429: retry, 503: retry, 401: {"WWW-Authenticate": "Bearer"}}
    return web.json_response(
        {"error": {"message": message, "type": kind, "code": code}},
        status=status,
        headers=headers.get(status),
    )
