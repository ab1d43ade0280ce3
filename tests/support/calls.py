"""Steps that tests take with a caller."""

import time

from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter

from support.fakes import settle
from support.waiting import WAIT_S, until

ADDITIONS = {
    "speech.word",
    "speech.cue",
    "speech.visemes",
    "speech.paused",
    "speech.resumed",
    "turn.partial",
    "turn.joined",
    "turn.metrics",
    "call.ended",
    "app.message",
    "pong",
    "wait_notice.started",
    "wait_notice.stopped",
}
_STANDARD = TypeAdapter(RealtimeServerEvent)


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


async def receives(caller, packets):
    """Wait for this many more packets. The server sends one on each tick of the call's clock."""
    count = len(caller.heard) + packets
    await until(lambda: len(caller.heard) >= count)


async def synthesis_stops(models):
    """Wait until the voice has no work and none is on its way. Return its count of windows."""
    voice, scheduler = models.voices.default.voice, models.tts_scheduler

    async def has_stopped():
        was_idle, windows = scheduler.is_idle, voice.windows
        await settle()
        return was_idle and scheduler.is_idle and voice.windows == windows

    await until(has_stopped)
    return voice.windows


async def socket_fills(app):
    """Wait until the server can write no more to a client that does not read."""
    await until(
        lambda: any(one.writing_paused for one in app.http.server.runner.server.connections)
    )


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
