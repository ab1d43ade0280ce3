"""Calls whose speech and transcription run on a real Ray cluster, with the shipped Serve config."""

import contextlib
import importlib.util
import re
import time
from functools import partial
from pathlib import Path

import aiohttp
import namespace
import pytest

from support.calls import ask, event
from support.process import missing, serving
from support.ray_cluster import IMAGE_ENV, ray_cluster, replicas, serve_config
from support.speech import assert_says, clip, load_voice, parakeet, whisper
from support.waiting import WAIT_S, until
from voxline.probe.caller import Caller

pytestmark = pytest.mark.models
SERVE = "http://127.0.0.1:8000"
PARROT = Path(__file__).parents[2] / "examples" / "parrot.py"
UNLOCKED = "from voxline.agent import Agent\nagent = Agent(respond=parrot, locked=False)"
# Each is one phrase, and long enough to be sent in many frames.
REPLIES = [
    "The children are walking to school in the rain while their parents wait for the morning bus.",
    "My brother keeps a small garden behind the house where he grows apples and green beans.",
    "We will meet at the station after lunch and take the first train to the city together.",
]
# Speaks slowly when told to hold, and leaves a file for as long as it does.
SLOW = """
import asyncio, pathlib, uuid
import numpy as np
from voxline.tts import Audio, Voice

class Slow(Voice):
    name, rate, streams = "slow", 16000, True

    async def synthesize(self, phrase):
        (mark := pathlib.Path(__file__).with_name(f"{uuid.uuid4()}.speaking")).touch()
        try:
            for _ in range(600 if phrase.text == "hold" else 1):
                yield Audio(np.full(160, 0.1))
                await asyncio.sleep(0.5)
        finally:
            mark.unlink()
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    if not importlib.util.find_spec("ray"):
        missing("the extra ray")
    config = serve_config() | {"proxy_location": "HeadOnly"}  # Both nodes have the one address.
    for application in config["applications"]:
        [deployment] = application["deployments"]
        deployment["ray_actor_options"]["num_cpus"] = 0.1
    (tmp_path / "slow.py").write_text(SLOW)
    eager = {"upscale_delay_s": 0, "look_back_period_s": 11, "max_replicas": 2}
    slow = {"name": "Speech", "ray_actor_options": {"num_cpus": 0.1}, "autoscaling_config": eager}
    config["applications"].append(
        config["applications"][0]
        | {"name": "slow", "route_prefix": "/slow", "deployments": [slow]}
        | {"args": {"voice": f"{tmp_path}/slow.py:Slow"}}
    )
    for application in config["applications"][:-1]:
        application["import_path"] = "support.ray_faults:build"
    monkeypatch.setenv("KILL_FOLDER", str(tmp_path))
    # The models are fetched while the hub is in reach.
    load_voice("en_US-ljspeech-medium"), whisper(), parakeet(), clip("Hello.")
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(stack.enter_context(namespace.new_host()).entered())
        except OSError:
            missing("ip, and the right to make a network namespace")
        yield stack.enter_context(ray_cluster(config, tmp_path / "ray.log"))


def attempts_to_leave():
    """On a host with only loopback, each of them finds no route."""
    names, values = re.findall(r"^Ip: (.*)", Path("/proc/thread-self/net/snmp").read_text(), re.M)
    return int(dict(zip(names.split(), values.split(), strict=True))["OutNoRoutes"])


async def test_calls_go_on_when_replicas_are_killed(cluster, tmp_path):
    # Making a clip blocks the loop. On a busy machine, calls under way would time out meanwhile.
    asked = clip(question := "What is the capital of France?")
    async with contextlib.AsyncExitStack() as stack:
        http = await stack.enter_async_context(aiohttp.ClientSession())
        held = [await http.post(f"{SERVE}/slow/speak", json={"words": ["hold"]}) for _ in range(4)]
        flags = [f"--voice=ray:{SERVE}/voice", f"--stt-url=ray:{SERVE}/stt", "--turn-model=none"]
        (tmp_path / "open_parrot.py").write_text(PARROT.read_text() + UNLOCKED)
        flags += [f"--agent={tmp_path}/open_parrot.py:agent", "--llm-model=none"]
        server = stack.enter_context(serving(*flags, env=IMAGE_ENV))
        stack.callback(lambda: print(server.log.read_text()))
        voices = replicas(cluster, "voice")
        assert len({voice.ppid() for voice in voices}) == 2  # One under each node's raylet.
        callers = [await stack.enter_async_context(Caller(server.url)) for _ in REPLIES]

        (tmp_path / "kill-voice").touch()
        began = time.monotonic()
        for caller, text in zip(callers, REPLIES, strict=True):
            caller.send({"type": "speech.say", "text": text})
        for caller in callers:
            assert (await event(caller, "response.done"))["response"]["status"] == "completed"
            assert await caller.wait_quiet(0.3, WAIT_S)
        assert "broke off in mid-phrase" in server.log.read_text()
        heard = [caller.audio(began) for caller in callers]
        for caller, text in zip(callers, REPLIES, strict=True):
            assert [word["text"] for word in caller.events_of("speech.word")] == text.split()

        (tmp_path / "kill-stt").touch()
        answer = await ask(callers[1], asked)
        assert re.search("The STT .* Trying again", server.log.read_text())
        assert not [error for caller in callers for error in caller.events_of("error")]

        in_time = partial(until, timeout_s=3 * WAIT_S, every_s=0.2)
        await in_time(lambda: set(replicas(cluster, "voice")) - set(voices))  # A new one has come.
        await in_time(lambda: len(replicas(cluster, "slow")) == 2)  # It began with one.
        assert len(list(tmp_path.glob("*.speaking"))) >= len(held)
        for response in held:
            response.close()
        await in_time(lambda: not list(tmp_path.glob("*.speaking")))
    for pcm, text in zip([*heard, answer], [*REPLIES, f"You said {question}"], strict=True):
        assert_says(pcm, text)
    assert not re.search("Traceback|children|France", (tmp_path / "ray.log").read_text())
    assert not attempts_to_leave()
