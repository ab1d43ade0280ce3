"""The examples, run as their docstrings say, with real speech."""

import json
import re
import runpy
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
from aiohttp.test_utils import TestClient, TestServer

from support.calls import ask, check_standard, event
from support.process import serving
from support.scripted_llm import scripted_llm
from support.speech import assert_says, clip, dictated, transcribe
from support.waiting import WAIT_S, until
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
            arguments = {"guests": 2, "hour": 19} if name == "book_table" else {}
            function = {"name": name, "arguments": json.dumps(arguments)}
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


async def test_support_as_its_recording_tells_it(tmp_path):
    def deltas(body):
        last, tools = body["messages"][-1], [t["function"]["name"] for t in body.get("tools", [])]
        if last["role"] == "tool" or not tools:
            return [
                {"content": "It is a blue kettle." if "kettle" in last["content"] else "Goodbye."}
            ]
        name = "transfer_to_refunds" if "money" in last["content"] else "find_order"
        name = name if name in tools else "end_call"
        arguments = {"phone": last["content"]} if name == "find_order" else {}
        function = {"name": name, "arguments": json.dumps(arguments)}
        return [{"tool_calls": [{"index": 0, "id": name, "function": function}]}]

    number = dictated("415 555 0123", "jackson")
    turns = [number, clip("I want my money back."), clip("No, that will be all.")]
    flags = f"--agent={EXAMPLES}/support.py:support", "--llm-model=any", f"--record={tmp_path}"
    with scripted_llm(deltas) as url, serving(*flags, f"--llm-url={url}") as server:
        async with Caller(server.url) as caller:
            for count, turn in zip([1, 2, 4], turns, strict=True):
                await event(caller, "response.done", count)
                await caller.speak(turn)
            await until_hung_up(caller)
        folder = server.log.with_name("transcripts")  # The server runs beside its log.
        await until(lambda: any(path.stat().st_size for path in folder.glob("*.json")))
        [saved] = (json.loads(path.read_text()) for path in folder.iterdir())
    [wav] = tmp_path.glob("*.wav")
    entries = json.loads(wav.with_suffix(".json").read_text())["transcript"]
    assert saved == {"ended": "agent_hung_up", "transcript": entries}
    kinds = "reply turn tool reply turn tool hand_off reply turn tool reply"
    assert [entry["type"] for entry in entries] == kinds.split()
    assert re.fullmatch(r"One moment, .* up\.\s+It is a blue kettle\.", entries[3]["text"])
    with wave.open(str(wav)) as file:
        pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, 2) / 32768
    for entry in filter(lambda entry: "text" in entry, entries[2:]):
        part = pcm[(entry["start_ms"] - 150) * 16 : (entry["end_ms"] + 150) * 16]
        own, other = part.T[:: 1 if entry["type"] == "turn" else -1]
        assert_says(own.astype(np.float32), entry["text"])
        assert abs(other[4000:-4000]).max() < 0.01
    assert len((EXAMPLES / "support.py").read_text().splitlines()) < 80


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
        await until(lambda: not example["calls"])
        assert await (await http.post("/doorbell")).json() == {"told": 0}
    assert said(caller) == [
        "The weather is lovely today.",
        "Someone is at the door.",
        "Goodbye, and take care.",
    ]
