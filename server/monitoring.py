"""The routes for health checks and metrics."""

from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from .auth.access import ACCESS
from .http.messages import Json


class Monitored(Protocol):
    """The call registry of one process, or a supervisor's proxy, which adds up its workers."""

    def ready_calls(self) -> int:
        """Return the number of calls. Raises a 503 unless new ones are being taken."""
        ...

    async def metrics_text(self) -> bytes: ...

    async def status(self) -> Json: ...


MONITORED = web.AppKey("monitored", Monitored)

routes = web.RouteTableDef()


@routes.get("/healthz")
async def healthz(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


@routes.get("/readyz")
async def readyz(request: web.Request) -> web.Response:
    return web.json_response({"status": "ready", "calls": request.app[MONITORED].ready_calls()})


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    request.app[ACCESS].require_operator(request)
    body = await request.app[MONITORED].metrics_text()
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


@routes.get("/status")
async def status(request: web.Request) -> web.Response:
    """Serve the page's Status tab. This route is not public."""
    request.app[ACCESS].require_operator(request)
    return web.json_response(await request.app[MONITORED].status())
