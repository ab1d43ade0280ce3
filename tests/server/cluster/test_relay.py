from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from voxline.server.cluster.relay import Relay, mark_answer
from voxline.server.http.errors import RateLimitError, json_errors


async def test_a_workers_refusal_keeps_its_time_to_wait():
    async def refuse(request):
        raise RateLimitError("Too much.", 100)

    async def forward(request):
        return await Relay().forward(request, str(server.make_url("")))

    worker, front = (web.Application(middlewares=[json_errors]) for _ in range(2))
    worker.on_response_prepare.append(mark_answer)
    worker.router.add_post("/", refuse)
    front.router.add_post("/", forward)
    async with TestServer(worker) as server, TestClient(TestServer(front)) as http:
        refused = await http.post("/")
    assert (refused.status, refused.headers["Retry-After"]) == (429, "100")
