"""The supervisor's proxy, in front of stand-ins for two workers."""

import contextlib
import tempfile

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from voxline.server.auth.sealing import Sealer
from voxline.server.calls.limits import Limits
from voxline.server.cluster.proxy import WorkerProxy
from voxline.server.cluster.relay import Relay, mark_answer
from voxline.server.cluster.router import CallLocation, CallRouter
from voxline.server.cluster.slot import WorkerSlot
from voxline.server.cluster.supervisor import Supervisor, Worker
from voxline.server.http.errors import json_errors


async def answer(request):
    return web.json_response(True)


async def drop_connection(request):
    request.transport.abort()
    return web.Response()


@contextlib.asynccontextmanager
async def proxy_to(*handlers):
    """Yields a client of the proxy, and the supervisor. Each handler is all that a worker does."""
    supervisor = Supervisor(len(handlers), [], {})
    async with contextlib.AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for index, handler in enumerate(handlers):
            app = web.Application()
            app.router.add_route("*", "/{path:.*}", handler)
            app.on_response_prepare.append(mark_answer)
            await (runner := web.AppRunner(app)).setup()
            stack.push_async_callback(runner.cleanup)
            await (slot := WorkerSlot(index, folder, "key")).start(runner)
            worker = supervisor.workers[index] = Worker(slot, process=None)
            worker.is_ready = True
        router = CallRouter(Sealer(["key"]), CallLocation(""))
        proxy = WorkerProxy(supervisor, router, Relay(), Limits(), local_routes=())
        app = web.Application(middlewares=[json_errors, proxy.route])
        app.router.add_route("*", "/work", answer)
        yield await stack.enter_async_context(TestClient(TestServer(app))), supervisor


async def test_a_retry_avoids_a_dying_worker_whose_socket_still_accepts():
    async with proxy_to(drop_connection, answer) as (http, _):
        lost = await http.post("/work")
        assert (lost.status, (await lost.json())["error"]["code"]) == (503, "worker_lost")
        assert (await http.post("/work")).status == 200


async def test_a_worker_that_drops_one_request_and_lives_stays_in_use():
    async def drop_work(request):
        return await (drop_connection if request.path == "/work" else answer)(request)

    async with proxy_to(drop_work, answer) as (http, supervisor):
        assert (await http.post("/work")).status == 503
        assert len(supervisor.ready) == 2


async def test_a_relayed_websocket_keeps_its_location_and_what_its_client_asked_for():
    async def upgrade(request):
        (socket := web.WebSocketResponse(protocols=["realtime"])).headers["Location"] = "/calls/1"
        await socket.prepare(request)
        await socket.send_json([request.headers[name] for name in asked])
        return socket

    asked = {"OpenAI-Beta": "realtime=v1", "Sec-WebSocket-Protocol": "realtime, b"}
    async with proxy_to(upgrade) as (http, _), http.ws_connect("/work", headers=asked) as socket:
        assert await socket.receive_json() == list(asked.values())
        assert socket._response.headers["Location"] == "/calls/1"
