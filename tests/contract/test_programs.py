"""The programs in examples/ and in the docs run as they stand there."""

import json

import pytest

from . import pages, sound
from .clients import client_of
from .endpoint import ANSWER, QUESTION
from .pages import EXAMPLES
from .process import KEY, PYTHON, STAND_INS, TONE, free_port, run, running, serving, until

# The docs leave the model of their own voice to the reader.
MY_MODEL = """
import numpy as np

class my_model:
    def speak(text):
        return 0.3 * np.sin(2 * np.pi * 600 * np.arange(1000 * len(text)) / 24_000)
"""


@pytest.mark.parametrize("source", ["README", "example"])
async def test_parrot_repeats_what_it_hears(source, endpoint, tmp_path):
    (bot := tmp_path / "bot.py").write_text(
        pages.block(pages.ROOT / "README.md", "python", "parrot")
    )
    path = bot if source == "README" else EXAMPLES / "parrot.py"
    stt = "--stt-url", f"{endpoint.url}/v1", "--stt-model", "scripted", "--turn-model", "none"
    agent = "--agent", f"{path}:parrot", "--llm-model", "none"
    with serving(*agent, *stt, "--voice", TONE) as server:
        async with client_of(server) as client:
            await (call := await client.call()).speak()
            assert await call.reply() == f"You said: {QUESTION}"


async def test_concierge_greets_books_and_hangs_up(endpoint):
    agent = f"--agent={EXAMPLES / 'concierge.py'}:concierge"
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
        # The call's end cancels `on_call`.
        until(lambda: json.loads(server.fetch("/doorbell", "POST")[1]) == {"told": 0})


async def test_the_references_agent_greets_answers_and_hangs_up(endpoint, tmp_path):
    (bot := tmp_path / "bot.py").write_text(pages.block("reference/python.md", "python", "respond"))
    with serving(f"--agent={bot}:agent", *endpoint.flags(), "--voice", TONE) as server:
        async with client_of(server) as client:
            call = await client.call()
            assert await call.reply() == "Hello!"
            await call.ask("Goodbye.")
            assert await call.reply() == ANSWER
            await call.expect("call.ended")


async def test_the_own_models_hear_and_answer(endpoint, tmp_path):
    (bot := tmp_path / "bot.py").write_text(pages.block("guides/own-models.md", "python", "Llm"))
    with serving(f"--agent={bot}:agent", *endpoint.flags(), "--voice", TONE) as server:
        async with client_of(server) as client:
            await (call := await client.call()).speak()
            assert await call.reply() == "I heard 1 seconds."


async def test_the_speech_apis_client_saves_a_file(chat_server, tmp_path):
    code = pages.block("reference/speech-api.md", "python", "OpenAI")
    code = code.replace("http://127.0.0.1:8080", chat_server.url).replace('"none"', repr(KEY))
    run("-c", code, command=PYTHON, cwd=tmp_path)
    assert sound.pitch_hz((tmp_path / "morning.mp3").read_bytes(), "mp3") == 400


async def test_the_own_voice_speaks(tmp_path):
    code = pages.block("guides/own-models.md", "python", "Voice")
    (mine := tmp_path / "mine.py").write_text(code + MY_MODEL)
    with serving("--agent", "none", "--voice", f"{mine}:Mine") as server:
        async with client_of(server) as client:
            call = await client.call()
            await call.send("speech.say", text="Good morning.")
            assert await call.reply() == "Good morning."
    assert call.session["audio"]["output"]["voice"] == "mine"
    assert sound.pitch_hz(call.audio()) == 600
