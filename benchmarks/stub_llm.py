"""Serves a chat endpoint with a fixed pace, so that a benchmark measures servers, not a model."""

import argparse
import asyncio
import contextlib
import json
import random

from aiohttp import web

from voxline.probe import script

# The seconds to the first word, and between words, of an answer of 14 to 16 words.
PACES_S = {"instant": (0, 0.01), "ordinary": (0.3, 0.04)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--pace", choices=PACES_S, required=True)
flags = parser.parse_args()

# Every answer differs, so that cached audio can't help a server.
sentences = script.sentences_for_load(random.Random(0))
asked: list[str] = []


def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    chunk = {"id": "0", "object": "chat.completion.chunk", "created": 0, "model": "instant"}
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({**chunk, 'choices': [choice]})}\n\n".encode()


async def complete(request: web.Request) -> web.StreamResponse:
    await request.read()
    ending = event({}, "stop") + b"data: [DONE]\n\n"
    asked.append(request.path)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    with contextlib.suppress(ConnectionError):  # A server drops an answer that it no longer needs.
        await response.prepare(request)
        for index, word in enumerate(next(sentences).split()):
            await asyncio.sleep(PACES_S[flags.pace][index > 0])
            await response.write(event({"content": f" {word}" if index else word}))
        await response.write_eof(ending)
    return response


async def ready(_: web.Request) -> web.Response:
    return web.json_response({"requests": len(asked)})


app = web.Application()
app.add_routes([web.post("/v1/chat/completions", complete), web.get("/readyz", ready)])
web.run_app(app, host="127.0.0.1", port=flags.port, print=None)
