"""The examples, run as their docstrings say, with real speech."""

import asyncio
import runpy
import sys
from pathlib import Path

import pytest
from aiohttp.test_utils import TestClient, TestServer

from support.calls import WAIT_S, ask, check_standard, event
from support.process import serving
from support.scripted_llm import scripted_llm
from support.speech import clip, transcribe
from voxline.probe.caller import Caller, CallError

pytestmark = pytest.mark.models
EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def llm_url():
    """A scripted endpoint, since no model that can call tools is small enough for the tests."""

    def deltas(body):
        last, offered = body["messages"][-1], [t["function"]["name"] for t in body.get("tools", [])]
        if last["role"] == "tool":
            yield {"content": last["content"]}
        elif offered:
            name = offered["bye" in last["content"].lower()]
            function = {"name": name, "arguments": '{"guests": 2, "hour": 19}'}
            yield {"tool_calls": [{"index": 0, "id": name, "function": function}]}
        else:
            yield {"content": "The weather is lovely today."}

    with scripted_llm(deltas) as url:
        yield url


def said(caller):
    return [e["transcript"] for e in caller.events_of("response.output_audio_transcript.done")]


async def until_hung_up(caller):
    with pytest.raises(CallError, match="ended the call"):
        await caller.until(bool, WAIT_S)
    assert caller.events[-1]["type"] == "call.ended"


async def test_parrot():
    question = clip("Is the garden open today?")
    with serving("--agent", f"{EXAMPLES}/parrot.py:parrot", "--llm-model", "none") as server:
        async with Caller(server.url) as caller:
            answer = await ask(caller, question)
        assert "Turns end by the transcript" in server.log.read_text()
    assert transcribe(answer).endswith("is the garden open today")
    assert len((EXAMPLES / "parrot.py").read_text().splitlines()) <= 10


async def test_parrot_from_python(tmp_path):
    (script := tmp_path / "run.py").write_text(
        "import runpy\nfrom voxline.server import serve\n"
        f"parrot = runpy.run_path({str(EXAMPLES / 'parrot.py')!r})['parrot']\n"
        "serve(parrot, port=0, media_address='127.0.0.1', llm_model='none')\n"
    )
    question = clip("Is the garden open today?")
    with serving(command=[sys.executable, script]) as server:
        async with Caller(server.url) as caller:
            await ask(caller, question)
    assert said(caller) == ["You said: Is the garden open today?"]


async def test_concierge(llm_url):
    booking, goodbye = clip("A table for two, please."), clip("Thank you, goodbye.")
    flags = "--agent", f"{EXAMPLES}/concierge.py:concierge", "--llm-url", llm_url, "--llm-model=any"
    with serving(*flags) as server:
        async with Caller(server.url) as caller:
            await event(caller, "response.done")
            await ask(caller, booking)
            await caller.speak(goodbye)
            await until_hung_up(caller)
    assert said(caller) == [
        "Good evening. Would you like a table?",
        "Booked for 2 at 19:00. The reference is 1.",
        "The call ends after your next words.",
    ]
    check_standard(caller.events)


async def test_mounted(llm_url):
    question, goodbye = clip("How is the weather?"), clip("Thank you, goodbye.")
    example = runpy.run_path(str(EXAMPLES / "mounted.py"))
    app = example["make_app"](media_address="127.0.0.1", llm_url=llm_url, llm_model="any")
    async with TestClient(TestServer(app)) as http:
        page = await http.get("/voice")
        assert page.url.path == "/voice/" and "Voxline" in await page.text()
        async with Caller(str(http.make_url("/voice/offer"))) as caller:
            await ask(caller, question)
            assert await (await http.post("/doorbell")).json() == {"told": 1}
            await event(caller, "response.done", 2)
            await caller.speak(goodbye)
            await until_hung_up(caller)
        await asyncio.sleep(0.5)
        assert await (await http.post("/doorbell")).json() == {"told": 0}
    assert said(caller) == [
        "The weather is lovely today.",
        "Someone is at the door.",
        "Goodbye, and take care.",
    ]
