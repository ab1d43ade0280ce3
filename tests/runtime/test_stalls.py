import asyncio
import importlib
import threading
import time

import pytest

from support.waiting import WAIT_S
from voxline.runtime import stalls
from voxline.runtime.process import run
from voxline.runtime.stalls import StallWatch

AGENT = """
import threading
async def respond(seconds):
    threading.Event().wait(seconds)
"""


@pytest.fixture
def load_agent(tmp_path, monkeypatch):
    def load(folder):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{tmp_path.name}.py").write_text(AGENT)
        monkeypatch.syspath_prepend(tmp_path / folder)
        return importlib.import_module(tmp_path.name)

    return load


def watch(agent, *stalls_s, packages=()):
    """Let the agent block a watched loop for each of these times."""

    async def main():
        with StallWatch(packages) as watching:
            for seconds in stalls_s:
                await asyncio.create_task(agent.respond(seconds))
                watching.expect(time.monotonic())

    run(main())
    for thread in threading.enumerate():
        if thread.name == "stall-watch":
            thread.join(WAIT_S)


def test_an_agent_that_blocks_is_named_with_its_line_and_only_once(load_agent, caplog):
    watch(agent := load_agent("mine"), 0.5, 0.5, 0.5)
    [message] = [message for message in caplog.messages if "respond" in message]
    assert message.startswith(
        f"respond ({agent.__file__}, line 4) blocked the event loop for about"
    )


def test_a_stall_that_goes_on_is_logged_meanwhile_and_repeats_are_counted(
    load_agent, caplog, monkeypatch
):
    monkeypatch.setattr(stalls, "REPORT_AFTER_S", 0.4)
    monkeypatch.setattr(stalls, "QUIET_S", 0)
    watch(load_agent("mine"), 1, 1)
    first, second = (message for message in caplog.messages if "respond" in message)
    assert "for over" in first and "(2 times so far)" in second


@pytest.mark.parametrize("is_the_agent", [True, False])
def test_installed_code_is_named_only_if_it_is_the_agents(load_agent, caplog, is_the_agent):
    agent = load_agent("site-packages")
    watch(agent, 0.5, packages=[agent.__name__] * is_the_agent)
    assert ("respond" in caplog.text) == is_the_agent
    assert __file__ not in caplog.text  # It runs the loop, and so is always on the stack.
