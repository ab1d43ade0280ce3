import contextlib
import time
from types import SimpleNamespace

import pytest
import sfus

from support.fakes import skip_time
from support.process import missing
from voxline.server.sfu.bridge import EMPTY_CHECK_S
from voxline.server.sfu.config import named_sfus


@pytest.fixture
def start_sfu(own_network):
    with contextlib.ExitStack() as stack:

        def start(name, **settings):
            if not sfus.find(name):
                missing(name)
            return stack.enter_context(getattr(sfus, name)(**settings))

        yield start


@pytest.fixture
async def bridging(start_sfu, own_network, start_app):
    """Starts a server that knows these SFUs as "ours". Its `send` asks for a bridge."""

    async def start(*specs, agent=None, keys=()):
        known = named_sfus([f"ours={spec}" for spec in specs])
        app = await start_app(agent, address=own_network, sfus=known, keys=keys)
        if keys:
            app.http.session.headers["Authorization"] = f"Bearer {keys[0]}"

        async def send(**wish):
            response = await app.http.post("/v1/bridges", json={"sfu": "ours", **wish})
            body = await response.json()
            return body.get("error", body)

        app.send = send
        return app

    return start


@pytest.fixture
def pass_room_time(monkeypatch):
    """Stops the bridges' clock. The function moves it, between two checks for an empty room."""

    async def pass_time(seconds):
        await skip_time(EMPTY_CHECK_S)
        clock.now += seconds
        await skip_time(EMPTY_CHECK_S)

    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr("voxline.server.sfu.bridge.time", clock)
    return pass_time
