"""Serves a chat endpoint with no delay, so that a comparison measures servers and not a model."""

import argparse
import asyncio
import contextlib
import itertools
import json
import random

from aiohttp import web

from voxline.probe import script

WORD_S = 0.01

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, required=True)
parser.add_argument(
    "--streamed",
    action="store_true",
    help="write 14 to 16 words, one every 10 ms, in place of 8 words at once",
)
flags = parser.parse_args()

# Every answer differs, so that cached audio can't help a server.
answers = (f"Here is answer number {n} to your question." for n in itertools.count(1))
sentences = script.sentences_for_load(random.Random(0))


def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    chunk = {"id": "0", "object": "chat.completion.chunk", "created": 0, "model": "instant"}
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({**chunk, 'choices': [choice]})}\n\n".encode()


async def complete(request: web.Request) -> web.StreamResponse:
    await request.read()
    ending = event({}, "stop") + b"data: [DONE]\n\n"
    if not flags.streamed:
        body = event({"content": next(answers)}) + ending
        return web.Response(body=body, content_type="text/event-stream")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    with contextlib.suppress(ConnectionError):  # A server drops an answer that it no longer needs.
        await response.prepare(request)
        for index, word in enumerate(next(sentences).split()):
            await asyncio.sleep(WORD_S if index else 0)
            await response.write(event({"content": f" {word}" if index else word}))
        await response.write_eof(ending)
    return response


async def ready(_: web.Request) -> web.Response:
    return web.Response()


app = web.Application()
app.add_routes([web.post("/v1/chat/completions", complete), web.get("/readyz", ready)])
web.run_app(app, host="127.0.0.1", port=flags.port, print=None)
