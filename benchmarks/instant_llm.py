"""Serves a chat endpoint with no delay, so that a comparison measures servers and not a model."""

import itertools
import json
import sys

from aiohttp import web

# Every answer differs, so that cached audio can't help a server.
answers = (f"Here is answer number {n} to your question." for n in itertools.count(1))


async def complete(request: web.Request) -> web.Response:
    await request.read()
    chunk = {"id": "0", "object": "chat.completion.chunk", "created": 0, "model": "instant"}
    choices = [
        {"index": 0, "delta": {"content": next(answers)}, "finish_reason": None},
        {"index": 0, "delta": {}, "finish_reason": "stop"},
    ]
    lines = [*(json.dumps({**chunk, "choices": [choice]}) for choice in choices), "[DONE]"]
    body = "".join(f"data: {line}\n\n" for line in lines)
    return web.Response(text=body, content_type="text/event-stream")


async def ready(_: web.Request) -> web.Response:
    return web.Response()


app = web.Application()
app.add_routes([web.post("/v1/chat/completions", complete), web.get("/readyz", ready)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[-1]), print=None)
