import contextlib
import gc
import logging
import os
import random
import socket
from types import SimpleNamespace

import namespace
import pytest
from aiohttp.test_utils import TestClient, TestServer
from hypothesis import settings

from support.browser import PAGE_ORIGIN
from support.conversation import SteppedConversation
from support.fakes import OpenGate, fake_models
from support.logs import LOGGED_ERRORS
from support.process import missing, serving
from support.scripted_llm import scripted_llm
from support.speech import steady_voice_folder
from voxline.agent.listener.echo.canceller import EchoCanceller
from voxline.agent.setup import AgentSource
from voxline.llm.engines import remote as remote_llm
from voxline.media.webrtc.network import Network
from voxline.probe.caller import Caller
from voxline.server.app import create_app
from voxline.server.calls.limits import Limits
from voxline.server.calls.registry import CallRegistry
from voxline.server.records.recorder import Recorder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
logging.getLogger().addHandler(LOGGED_ERRORS)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Before any fixture starts a server. Whisper mishears some of a voice's random readings."""
    if item.get_closest_marker("models"):
        os.environ["VOXLINE_VOICE_DIR"] = str(steady_voice_folder())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """Fail a test that logged an error it did not expect, its fixtures' teardown included."""
    try:
        return (yield)
    finally:
        expected = [text for mark in item.iter_markers("logs_error") for text in mark.args]
        if errors := LOGGED_ERRORS.take_unexpected(expected):
            pytest.fail("Unexpected errors were logged:\n" + "\n".join(errors), pytrace=False)


@pytest.fixture(autouse=True)
def unknown_endpoints():
    """An earlier test's endpoint may have had the same port, and other habits."""
    remote_llm._habits_of.cache_clear()


@pytest.fixture(autouse=True)
def lifted_voice_timeouts(request, monkeypatch):
    """A real voice that waits for a core, behind other tests, has not hung."""
    if request.node.get_closest_marker("models") or request.node.get_closest_marker("torch"):
        for name in ("TIMEOUT_S", "SHARED_STEP_S"):
            monkeypatch.setattr(f"voxline.tts.running.runner.{name}", 300)


@pytest.fixture
async def models(request, monkeypatch):
    if not request.node.get_closest_marker("models"):
        # Any two tones are alike, so the caller's would be taken for the echo of the agent's.
        monkeypatch.setattr(EchoCanceller, "is_in_reach", False)
    monkeypatch.setattr("voxline.media.vad.webrtcvad.Vad", OpenGate)
    models = fake_models()
    yield models
    await models.close()


@pytest.fixture
async def open_conversation(models):
    conversations = []
    yield (
        lambda *args, **options: (
            conversations.append(SteppedConversation(models, *args, **options)) or conversations[-1]
        )
    )
    for conversation in conversations:
        await conversation.close()


@pytest.fixture
async def start_app(models):
    """Starts the real app in this process, on fake models."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(
            agent=None,
            address="127.0.0.1",
            network=None,
            limits=None,
            host="127.0.0.1",
            port=0,
            record=None,
            barge_in="pause",
            **options,
        ):
            network = network or Network([address])
            await stack.enter_async_context(network.opened())
            agents, recorder = AgentSource(agent), record and Recorder(record)
            registry = CallRegistry(network, agents, barge_in, limits or Limits(), recorder)
            registry.set_ready(models)
            http = TestClient(TestServer(create_app(registry, **options), host=host, port=port))
            await stack.enter_async_context(http)
            stack.push_async_callback(registry.close)
            return SimpleNamespace(url=str(http.make_url("")), http=http, registry=registry)

        yield start


@pytest.fixture
async def app(start_app):
    return await start_app()


@pytest.fixture
async def caller(app):
    async with Caller(app.url) as caller:
        yield caller


@pytest.fixture(scope="session")
def server():
    """`voxline serve` with all its defaults, and so real models."""
    with serving() as server:
        yield server


@pytest.fixture(scope="session")
def tool_server():
    """Whisper and a real voice, with an LLM that calls tools. Pages on PAGE_ORIGIN may use it."""
    with (
        scripted_llm() as url,
        serving(
            f"--llm-url={url}",
            "--llm-model=scripted",
            f"--allow-origin={PAGE_ORIGIN}",
            env={"VOXLINE_API_KEY": "sk-test"},
        ) as server,
    ):
        yield server


def unused_port(kind):
    """Below the ports that the system hands out, so that no other socket gets it meanwhile."""
    for port in random.SystemRandom().sample(range(20_000, 30_000), 100):
        with contextlib.suppress(OSError), socket.socket(type=kind) as trial:
            trial.bind(("127.0.0.1", port))
            return port
    pytest.fail("No port is free.")


@pytest.fixture
def unused_tcp_port():
    return unused_port(socket.SOCK_STREAM)


@pytest.fixture
def unused_udp_port():
    return unused_port(socket.SOCK_DGRAM)


@pytest.fixture
def own_network():
    """Ask for it before any fixture that opens a socket. Gives an address other than loopback."""
    with contextlib.ExitStack() as stack:
        try:
            address = stack.enter_context(namespace.entered())
        except OSError:
            missing("ip, and the right to make a network namespace")
        yield address


@pytest.fixture
def no_collector():
    """Only reference counts free objects, so that a reference cycle shows."""
    gc.disable()
    yield
    gc.enable()
