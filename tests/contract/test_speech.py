"""Speech without a call has the formats, options, messages and errors that the docs show."""

import asyncio
import base64
import json

import aiohttp
import pytest

from . import sound
from .clients import WAIT_S
from .documented import DOCUMENTED, check_fields, check_received, check_sent, source_literals

SPEECH = DOCUMENTED["speech"]
STREAM = "/v1/audio/speech/stream"
# This takes two minutes.
ONLY_IN_SOURCE = ["idle_timeout"]
# This needs a real voice, in test_defaults.py.
PROVOKED_ELSEWHERE = ["unsupported_script"]


async def speak(client, text="Good morning to you all.", **fields):
    response = await client.request("POST", "/v1/audio/speech", json={"input": text, **fields})
    assert response.status == 200, response.body
    return response.body


@pytest.mark.parametrize("form", SPEECH["formats"])
async def test_format(form, chat):
    audio = await speak(chat, model="tts-1", voice="alloy", response_format=form)
    assert sound.pitch_hz(audio, form) == 400


async def test_a_request_chooses_its_voice_style_and_speed(chat):
    plain = await speak(chat, voice="spare", response_format="pcm", stream_format="audio")
    options = {"instructions": "calm", "speed": 2, "profile": "quality", "sample_rate": 24_000}
    styled = await speak(chat, voice="spare", response_format="pcm", **options)
    assert (sound.pitch_hz(plain), sound.pitch_hz(styled)) == (800, 1000)
    assert len(styled) < 0.75 * len(plain)


async def test_the_voices_are_listed_with_the_default_first(chat):
    voices = (await chat.json("GET", "/v1/audio/voices"))["data"]
    listed = [(voice["id"], voice["language"], voice["takes_style"]) for voice in voices]
    assert listed == [("tone", "en", False), ("spare", "en_GB", True)]


async def test_server_sent_events(own_agent):
    text = "Good morning to you all.\n\nNow explode.\n\nGood night to you all."
    body = await speak(own_agent, text, response_format="pcm", stream_format="sse")
    lines = [line for line in body.decode().splitlines() if line.startswith("data:")]
    events = [json.loads(line.removeprefix("data:")) for line in lines]
    check_received(events, SPEECH["sse_events"])
    audio = b"".join(base64.b64decode(event.get("audio", "")) for event in events)
    assert sound.pitch_hz(audio) == 400


async def test_a_header_names_what_is_left_out(chat):
    asked = {"input": "Hello. <!-- A note. -->"}
    response = await chat.request("POST", "/v1/audio/speech", json=asked)
    assert response.headers["Voxline-Left-Out"] == "comment"


async def test_plain_audio_that_has_lost_a_chunk_is_aborted(own_agent):
    with pytest.raises(aiohttp.ClientPayloadError):
        await speak(own_agent, "Good morning to you all.\n\nNow explode.\n\nGood night to you all.")


async def test_every_socket_message_is_taken_or_sent(chat):
    socket = await chat.socket(STREAM)

    async def utter(text, end):
        await socket.send("input.text", text=text)
        await socket.send(end)
        return await socket.expect("session.done")

    assert not (await utter("Hello.", "input.done"))["cancelled"]
    assert sound.pitch_hz(socket.binary, "wav") == 400
    assert socket.of_type("audio.done")[0]["total_bytes"] == len(socket.binary)

    manner = {"voice": "spare", "speed": 1.5, "profile": "quality", "instructions": "calm"}
    timing = {"word_timestamps": True, "visemes": True}
    await socket.send("session.config", **manner, **timing, response_format="pcm")
    assert (await utter("Good [wink] night.", "input.done"))["utterance_index"] == 1
    chunks = socket.of_type("audio.chunk")
    assert sound.pitch_hz(b"".join(base64.b64decode(one["audio_b64"]) for one in chunks)) == 1000
    assert [stamp["word"] for stamp in chunks[-1]["timestamps"]] == ["Good", "night."]

    assert (await utter("Never", "input.cancel"))["cancelled"]
    await socket.send("ping")
    await socket.transmit("{")
    await socket.expect("error")
    await socket.send("session.close")
    await asyncio.wait_for(socket.closed.wait(), WAIT_S)
    check_received(socket.received, SPEECH["server_messages"])
    check_sent(socket.sent, SPEECH["client_messages"])


def utterance(text):
    return [json.dumps({"type": "input.text", "text": text}), '{"type": "input.done"}']


WRONG_MESSAGES = {
    "invalid_json": ["{"],
    "invalid_request": ['{"type": "no.such.message"}'],
    "unknown_voice": ['{"type": "session.config", "voice": "nobody"}'],
    "unsupported_parameter": ['{"type": "session.config", "speaker": "me"}'],
    "text_too_long": utterance("a" * 20_001),
    "nothing_to_say": utterance("***"),
    "tts_failed": ['{"type": "session.config", "voice": "spare"}', *utterance("explode")],
    "text_left_out": utterance("Hello. <!-- A note. -->"),
    "tts_fallback": utterance("stumble"),
    "queue_full": utterance("It takes a while to say this. " * 600) + utterance("Hello.") * 20,
}


@pytest.mark.parametrize(
    "code", [c for c in SPEECH["socket_errors"] if c not in ONLY_IN_SOURCE + PROVOKED_ELSEWHERE]
)
async def test_socket_error(code, own_agent):
    socket = await own_agent.socket(STREAM)
    for message in WRONG_MESSAGES[code]:
        await socket.transmit(message)
    check_fields(await socket.expect("error"), ["message", f"code: {code!r}"])


@pytest.mark.parametrize("code", ONLY_IN_SOURCE)
def test_a_costly_socket_error_is_still_in_the_source(code):
    """Only the code's literal is checked here."""
    assert code in source_literals()
