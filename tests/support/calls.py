"""Steps that tests take with a caller."""

import asyncio
import time

from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter

WAIT_S = 30  # A bound for a slow machine, not a measure of speed.
ADDITIONS = {
    "speech.word",
    "speech.cue",
    "speech.visemes",
    "speech.paused",
    "speech.resumed",
    "turn.partial",
    "turn.metrics",
    "call.ended",
    "app.message",
    "pong",
    "wait_notice.started",
    "wait_notice.stopped",
}
_STANDARD = TypeAdapter(RealtimeServerEvent)


async def until(condition):
    async with asyncio.timeout(WAIT_S):
        while not condition():
            await asyncio.sleep(0.02)


async def event(caller, kind, count=1):
    """The `count`th event of this kind, once it has come."""
    await caller.until(lambda: len(caller.events_of(kind)) >= count, WAIT_S)
    assert len(caller.events_of(kind)) >= count, (kind, [e["type"] for e in caller.events])
    return caller.events_of(kind)[count - 1]


async def say(caller, text):
    """Returns when the first of it has arrived."""
    began = await caller.first_audible(caller.send({"type": "speech.say", "text": text}), WAIT_S)
    assert began, caller.events
    return began


async def ask(caller, clip):
    """Speak, and return the whole answer as it arrived."""
    _, end = await caller.speak(clip)
    assert await caller.first_audible(end, WAIT_S), caller.events
    assert await caller.wait_quiet(0.3, 2 * WAIT_S)
    return caller.audio(end, time.monotonic())


def typed(text):
    content = [{"type": "input_text", "text": text}]
    item = {"type": "message", "role": "user", "content": content}
    return {"type": "conversation.item.create", "item": item}


def check_standard(events):
    """Every event but our additions must fit the types of OpenAI's own SDK."""
    for one in events:
        if one["type"] not in ADDITIONS:
            _STANDARD.validate_python(one)
    assert len({one["event_id"] for one in events}) == len(events)
