"""Each documented code of a call's `error` event is provoked, or looked for in the source."""

import pytest

from . import pages
from .clients import LONG_TEXT, typed
from .documented import check_fields, source_literals

TYPES = {
    code: kind.strip("`")
    for kind, codes in pages.rows("reference/protocol.md", "`error.type`")
    for code in pages.spans(codes)
}
# These take a fast machine, a long wait or a fault in the server.
ONLY_IN_SOURCE = ["rate_limit_exceeded", "reply_timeout", "internal_error"]
# These need a real voice, in test_defaults.py, and a locked agent, in test_setup.py.
PROVOKED_ELSEWHERE = ["unsupported_script", "locked"]


def say(text):
    return "speech.say", {"text": text}


def create(item):
    return "conversation.item.create", {"item": item}


def update(**session):
    return "session.update", {"session": session}


RESPOND = "response.create", {}
WRONG_EVENTS = {
    "invalid_event": [say(7)],
    "unknown_event": [("no.such.event", {})],
    "event_too_large": [say("a" * 70_000)],
    "empty_text": [say(" ")],
    "text_too_long": [say("a" * 10_001)],
    "queue_full": [say(LONG_TEXT)] * 70,
    "unknown_voice": [update(audio={"output": {"voice": "nobody"}})],
    "unsupported_parameter": [update(no_such_setting=1)],
    "duplicate_tool": [update(tools=[{"type": "function", "name": "book"}] * 2)],
    "response_cancel_not_active": [("response.cancel", {})],
    "no_agent": [RESPOND],
    "unsupported_event": [("input_audio_buffer.append", {"audio": "AAAA"})],
    "input_audio_buffer_commit_empty": [("input_audio_buffer.commit", {})],
    "item_not_found": [("conversation.item.retrieve", {"item_id": "none"})],
    "item_not_audio": [
        create(typed("Hello.", id="one")),
        ("conversation.item.truncate", {"item_id": "one", "content_index": 0, "audio_end_ms": 0}),
    ],
    "duplicate_item": [create(typed("Hello.", id="one"))] * 2,
    "unknown_call_id": [create({"type": "function_call_output", "call_id": "x", "output": ""})],
    "llm_failed": [create(typed("fail")), RESPOND],
    "agent_failed": [create(typed("crash")), RESPOND],
    "tts_failed": [say("explode")],
    "tts_fallback": [say("stumble")],
    "text_left_out": [say("Hello. <!-- A note. -->")],
    "nothing_to_say": [say("***")],
}


@pytest.mark.parametrize("code", [c for c in TYPES if c not in ONLY_IN_SOURCE + PROVOKED_ELSEWHERE])
async def test_error(code, own_agent, workers):
    client = workers if code == "no_agent" else own_agent
    call = await (client.rtc_call() if code == "unsupported_event" else client.call())
    if code == "invalid_json":
        await call.transmit("{")
    elif code == "item_in_progress":
        await call.send("speech.say", text=LONG_TEXT)
        item = (await call.expect("response.output_item.added"))["item"]
        await call.send("conversation.item.delete", item_id=item["id"])
    else:
        for kind, fields in WRONG_EVENTS[code]:
            await call.send(kind, **fields)
    fields = ["error: error", f"error.code: {code!r}", f"error.type: {TYPES[code]!r}"]
    while (event := await call.expect("error"))["error"]["code"] == "tts_fallback" != code:
        pass  # The fallback voice is tried before a text is given up.
    check_fields(event, fields)


@pytest.mark.parametrize("code", ONLY_IN_SOURCE)
def test_a_costly_error_is_still_in_the_source(code):
    """Only the code's literal is checked here, and not its type."""
    assert code in source_literals()


async def test_an_error_names_its_event_and_the_call_goes_on(chat):
    call = await chat.call()
    await call.send("speech.say", text="", event_id="mine")
    assert (await call.expect("error"))["error"]["event_id"] == "mine"
    await call.send("speech.say", text="Hello.")
    assert await call.reply() == "Hello."


async def test_a_reply_that_fails_has_the_status_failed(own_agent):
    await (call := await own_agent.call()).ask("crash")
    await call.expect("error")
    assert (await call.expect("response.done"))["response"]["status"] == "failed"


async def test_an_apology_names_the_failure_in_its_metadata(own_agent):
    await (call := await own_agent.call()).ask("crash")
    await call.expect("error")
    apology = (await call.expect("response.created"))["response"]
    assert apology["metadata"] == {"apology": "agent_failed"}
