"""An agent inside an aiohttp app, which also speaks unprompted.

Run: python examples/mounted.py. Call at http://127.0.0.1:8080/voice, then ring the doorbell:
curl -X POST http://127.0.0.1:8080/doorbell
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from voxline.agent import Agent, Call, Turn
from voxline.server import mount

calls: set[Call] = set()


async def on_call(call: Call) -> None:
    calls.add(call)
    try:
        await asyncio.Event().wait()  # Cancelled when the call ends.
    finally:
        calls.remove(call)


async def respond(turn: Turn) -> AsyncIterator[str]:
    if "goodbye" in turn.text.lower():
        turn.call.hang_up()
        yield "Goodbye, and take care."
    else:
        async for text in turn.llm():
            yield text


async def doorbell(request: web.Request) -> web.Response:
    for call in calls:
        call.say("Someone is at the door.", interruptible=False)
    return web.json_response({"told": len(calls)})


def make_app(**options: Any) -> web.Application:
    app = web.Application()
    app.router.add_post("/doorbell", doorbell)
    mount(app, Agent(respond=respond, on_call=on_call), prefix="/voice", **options)
    return app


if __name__ == "__main__":
    web.run_app(make_app(), host="127.0.0.1")
