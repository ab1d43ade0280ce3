"""What is offered has to keep working, so nothing is offered unless the docs describe it."""

import importlib
import re
from pathlib import Path

import pytest

from voxline.cli.main import main
from voxline.probe.capacity import Level
from voxline.probe.limits import Limit
from voxline.probe.reporting.results import Results

DOCS = Path(__file__).parent.parent / "docs"


def quoted(*pages):
    """The names, flags and paths that these pages set as code."""
    text = "".join((DOCS / f"{page}.md").read_text() for page in pages)
    code = re.findall(r"`([^`\n]+)`", re.sub(r"(?s)```.*?```", "", text))
    return set(re.findall(r"[\w/{}-]+", " ".join(code)))


@pytest.mark.parametrize("package", ["agent", "llm", "server", "stt", "testing", "tts"])
def test_every_export_is_listed_as_public(package):
    assert set(importlib.import_module(f"voxline.{package}").__all__) <= quoted("public")


@pytest.mark.parametrize("command", main.commands)
def test_every_command_and_flag_is_documented(command):
    flags = {flag for one in main.commands[command].params for flag in one.opts if flag[0] == "-"}
    assert command in quoted("public") and flags <= quoted("usage", "sfus")


async def test_every_route_is_documented(app):
    paths = {resource.canonical for resource in app.http.app.router.resources()}
    sessions = {"/whip/{id}", "/whep/{id}/{listener}", "/sessions/{session}/api/offer"}
    assert paths - quoted("protocol", "sfus") == {"/status", "/static/{name}", *sessions}


def test_every_field_of_a_load_report_is_documented():
    report = Results({}, [Level(1)], is_ramp=True, limits=[Limit("capacity", 1)]).as_json()
    assert {*report, *report["load"]} <= quoted("usage")
