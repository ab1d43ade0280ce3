"""The programs that were written against a release must run unchanged."""

import asyncio
import hashlib
import json

from . import sound
from .clients import WAIT_S, client_of
from .endpoint import ANSWER, QUESTION
from .process import PROGRAMS, PYTHON, STAND_INS, TONE, free_port, running, serving
from .released import RELEASED


def test_the_programs_are_as_they_were_released():
    digests = {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in PROGRAMS.glob("*.py")}
    assert digests == RELEASED["programs"]


async def test_parrot_repeats_what_it_hears(endpoint):
    stt = "--stt-url", f"{endpoint.url}/v1", "--stt-model", "scripted", "--turn-model", "none"
    agent = "--agent", f"{PROGRAMS / 'parrot.py'}:parrot", "--llm-model", "none"
    with serving(*agent, *stt, "--voice", TONE) as server:
        async with client_of(server) as client:
            await (call := await client.call()).speak()
            assert await call.reply() == f"You said: {QUESTION}"


async def test_concierge_greets_books_and_hangs_up(endpoint):
    agent = f"--agent={PROGRAMS / 'concierge.py'}:concierge"
    with serving(agent, *endpoint.flags(), "--voice", TONE, "--speed", 3) as server:
        async with client_of(server) as client:
            call = await client.call()
            assert await call.reply() == "Good evening. Would you like a table?"
            for reference in (1, 2):
                await call.ask("A table for two, please.")
                assert await call.reply() == f"Booked for 2 at 19:00. The reference is {reference}."
            await call.ask("Thank you, goodbye.")
            assert await call.reply() == "The call ends after your next words."
            assert (await call.expect("call.ended"))["reason"] == "hung_up"
    request = json.loads(endpoint.last("/completions").body)
    assert request["messages"][0]["content"].startswith("You take bookings for a restaurant.")
    tool = request["tools"][0]["function"]
    assert tool["description"].startswith("Book a table for tonight.")
    types = {name: one["type"] for name, one in tool["parameters"]["properties"].items()}
    assert types == {"guests": "integer", "hour": "integer"}


async def test_mounted_answers_rings_and_hangs_up(endpoint):
    """Its own last line would take port 8080 and the default models, so `make_app` is called."""
    keywords = {"port": (port := free_port()), "media_address": "127.0.0.1", "turn_model": "none"}
    for role in ("llm", "stt"):
        keywords |= {f"{role}_url": f"{endpoint.url}/v1", f"{role}_model": "scripted"}
    command = [*PYTHON, STAND_INS / "embed.py", "example", json.dumps(keywords)]
    with running(command, f"http://127.0.0.1:{port}") as server:
        server.wait_for("/voice/readyz")
        async with client_of(server) as client:
            page = await client.request("GET", "/voice")
            assert (page.url.path, page.content_type) == ("/voice/", "text/html")
            call = await client.call(prefix="/voice")
            await call.speak()
            assert await call.reply() == ANSWER
            assert await client.json("POST", "/doorbell") == {"told": 1}
            assert await call.reply() == "Someone is at the door."
            await call.ask("Thank you, goodbye.")
            assert await call.reply() == "Goodbye, and take care."
            await call.expect("call.ended")
            async with asyncio.timeout(WAIT_S):  # The call's end cancels `on_call`.
                while await client.json("POST", "/doorbell") != {"told": 0}:
                    await asyncio.sleep(0.05)


async def test_the_own_voice_speaks():
    flags = "--agent", "none", "--voice", f"{PROGRAMS / 'mine.py'}:Mine"
    with serving(*flags, command=[*PYTHON, STAND_INS / "with_my_model.py"]) as server:
        async with client_of(server) as client:
            call = await client.call()
            await call.send("speech.say", text="Good morning.")
            assert await call.reply() == "Good morning."
    assert call.session["audio"]["output"]["voice"] == "mine"
    assert sound.pitch_hz(call.audio()) == 600
