"""The docs' commands, with real SFUs and real speech."""

import shlex
import socket
import time

import aiohttp
import pytest
from aiortc.rtp import RtpPacket
from namespace import ADDRESS
from participants import agent_on_plain_rtp, in_janus, in_mediamtx
from sfus import JANUS_HTTP, MEDIAMTX

from support.calls import ask
from support.front_ends import example
from support.process import running, voxline
from support.scripted_llm import scripted_llm
from support.speech import assert_says, clip, transcribe, whisper
from support.waiting import WAIT_S

pytestmark = pytest.mark.models

OFFLINE = {"HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="module", autouse=True)
def speech(tool_server):
    """All is downloaded before the network is left."""
    whisper()
    return clip("Tell me a long story."), clip("What is the capital of France?")


@pytest.fixture
def flags(own_network):
    with scripted_llm() as llm:
        models = [f"--llm-url={llm}", "--llm-model=scripted", "--turn-model=none"]
        yield [*models, f"--media-address={own_network}"]


def bridging(kind, flags):
    lines = example("guides/sfus.md", "sh", "voxline bridge").splitlines()
    [command] = [shlex.split(line)[1:] for line in lines if f" {kind}:" in line]
    return running([*command, *flags], "The agent is (in)", env=OFFLINE)


async def asks_hears_and_interrupts(person, agent, story, question):
    _, end = await person.speak(story)
    began = await person.first_audible(end, WAIT_S)
    await person.until(lambda: time.monotonic() > began + 2, WAIT_S)
    cut_at = time.monotonic()
    answer = await ask(person, question)
    assert "outcome=turn_detected" in agent.log.read_text()
    assert "upon a time" in transcribe(person.audio(end, cut_at))
    assert_says(answer, "The capital of France is Paris.")


@pytest.mark.parametrize("kind", ["audiobridge", "videoroom", "whip"])
async def test_a_participant_asks_hears_the_answer_and_interrupts_it(
    speech, start_sfu, flags, kind
):
    start_sfu("mediamtx" if kind == "whip" else "janus")
    with bridging(kind, flags) as agent:
        async with in_mediamtx(f"{MEDIAMTX}/room") if kind == "whip" else in_janus(kind) as person:
            if kind != "audiobridge":
                assert await person.until(lambda: "is heard" in agent.log.read_text(), WAIT_S)
            await asks_hears_and_interrupts(person, agent, *speech)
    assert agent.process.returncode == 0


async def test_the_same_on_plain_rtp_by_a_request(speech, start_sfu, flags):
    start_sfu("janus")
    command = ["serve", f"--sfu=plain=rtp:{ADDRESS}:1024-65535", *flags]
    with running(command, r"Open (\S+)", env=OFFLINE) as server:
        async with agent_on_plain_rtp(5004) as port:
            wish = {"sfu": "plain", "port": port, "local_port": 5004}
            async with aiohttp.request("POST", f"{server.url}/v1/bridges", json=wish) as response:
                assert response.status == 201, await response.text()
            async with in_janus("audiobridge") as person:
                await asks_hears_and_interrupts(person, server, *speech)


def test_the_command_sends_plain_rtp(own_network):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as far_end:
        far_end.bind((own_network, 40_000))
        with bridging("rtp", ["--agent=none"]):
            datagram, (_, port) = far_end.recvfrom(2000)
    packet = RtpPacket.parse(datagram)
    assert (port, packet.payload_type, packet.ssrc) == (5004, 111, 1448040524)


def test_a_wrong_room_ends_the_command_with_its_name(start_sfu):
    start_sfu("janus")
    result = voxline("bridge", f"videoroom:{JANUS_HTTP}", "--room=99", "--agent=none", env=OFFLINE)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "videoroom room 99 at http://127.0.0.1:8088: there is no such room" in result.stderr
