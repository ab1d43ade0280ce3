"""Users rely on what they find, so nothing is offered unless the docs describe it.

tests/contract checks the same of the flags and the probe's JSON.
"""

import importlib
import re

import pytest
from aiohttp import web
from contract.pages import COMMANDS, quoted
from contract.process import run

from voxline.server import mount


@pytest.mark.parametrize("package", ["agent", "llm", "server", "stt", "testing", "tts"])
def test_every_export_is_documented(package):
    assert not set(importlib.import_module(f"voxline.{package}").__all__) - quoted()


def test_every_command_is_documented():
    listed = run("--help").stdout.partition("Commands:")[2]
    assert set(re.findall(r"(?m)^  (\w+)", listed)) == set(COMMANDS)


def test_every_route_is_documented():
    mount(app := web.Application(), prefix="/voice")
    [voice] = filter(None, (one.get_info().get("app") for one in app.router.resources()))
    paths = {one.canonical.removeprefix("/voice") for one in voice.router.resources()}
    sessions = {"/whip/{id}", "/whep/{id}/{listener}", "/sessions/{session}/api/offer"}
    assert paths - quoted() == {"/static/{name}", *sessions}
