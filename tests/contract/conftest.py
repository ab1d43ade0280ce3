"""These servers are shared by the contract tests. None of them needs a download."""

import socket

import pytest

from .clients import client_of
from .endpoint import QUESTION, scripted_endpoint
from .process import KEY, SPARE, STAND_INS, TONE, free_port, serving


@pytest.fixture(scope="package")
def shared_endpoint():
    with scripted_endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def endpoint(shared_endpoint):
    shared_endpoint.requests.clear()
    yield shared_endpoint
    shared_endpoint.transcript = QUESTION


@pytest.fixture
def rtp_room():
    """Give a UDP socket that stands in for an SFU's plain RTP port."""
    with socket.socket(type=socket.SOCK_DGRAM) as room:
        room.bind(("127.0.0.1", 0))
        yield room


@pytest.fixture(scope="package")
def chat_server(shared_endpoint):
    """Run the built-in agent, behind a key, with two voices and an SFU of each kind."""
    url = shared_endpoint.url
    sfus = [
        "rtp=rtp:127.0.0.1:1024-65535",
        f"live=whip:{url}/{{room}}/whip",
        f"live=whep:{url}/{{room}}/whep",
        f"meet=videoroom:{url}/janus",
        f"gone=audiobridge:http://127.0.0.1:{free_port()}/janus",
    ]
    flags = ["--voice", TONE, "--voice", SPARE, *(f"--sfu={sfu}" for sfu in sfus)]
    secrets = ["LIVE_TOKEN", "LIVE_WHEP_TOKEN", "MEET_TOKEN", "MEET_SECRET"]
    env = {f"VOXLINE_SFU_{name}": name.lower() for name in secrets} | {"VOXLINE_API_KEY": KEY}
    with serving(*shared_endpoint.flags(), *flags, env=env) as server:
        yield server


@pytest.fixture(scope="package")
def agent_server(shared_endpoint):
    """Run the stand-in agent, with no key. This is the server whose parts are made to fail."""
    flags = f"--agent={STAND_INS / 'agent.py'}:agent", "--voice", TONE, "--fallback-voice", SPARE
    expected = "This fails on purpose.", shared_endpoint.url
    with serving(*shared_endpoint.flags(), *flags, expected=expected) as server:
        yield server


@pytest.fixture(scope="package")
def workers_server():
    """Run two workers that only speak, behind a key."""
    flags = "--agent", "none", "--voice", TONE, "--workers", "2"
    with serving(*flags, env={"VOXLINE_API_KEY": KEY}) as server:
        yield server


@pytest.fixture
async def chat(chat_server, endpoint):
    async with client_of(chat_server) as client:
        yield client


@pytest.fixture
async def own_agent(agent_server, endpoint):
    async with client_of(agent_server) as client:
        yield client


@pytest.fixture
async def workers(workers_server):
    async with client_of(workers_server) as client:
        yield client
