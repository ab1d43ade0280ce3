"""The other tests pin only what the docs show, and leave out no event that the docs show."""

import re

import pytest

from . import pages
from .documented import DOCUMENTED

PROTOCOL, SPEECH_API = "reference/protocol.md", "reference/speech-api.md"
# The docs give the fields of these by naming OpenAI's or Pipecat's protocol.
STANDARD_SHAPES = {"content", "output", "item", "session", "turn_detection", "response"}


def words(value):
    """Return the names in a part of documented.toml, without their types."""
    if isinstance(value, dict):
        return {word for one in value.values() for word in words(one)}
    fields = (field.partition(":")[0] for field in value if not field.startswith("..."))
    return {word for field in fields for word in re.findall(r"\w+", field)}


def messages(page, heading):
    """Return the messages in a table. One that begins with a dot replaces the last one's end."""
    found = []
    for name in (span.split()[0] for span in pages.names(page, heading)):
        found.append(found[-1].rpartition(".")[0] + name if name[0] == "." else name)
    return set(found)


@pytest.mark.parametrize("part", ["say", "probe", "browser"])
def test_every_pinned_name_is_in_the_docs(part):
    assert not words(DOCUMENTED[part]) - pages.quoted()


def test_every_pinned_field_is_in_the_docs():
    own = {name: one for name, one in DOCUMENTED["shapes"].items() if name not in STANDARD_SHAPES}
    assert not words(own) - pages.quoted()


def test_every_client_event_is_tried():
    tried = DOCUMENTED["realtime"]["client_events"] | DOCUMENTED["setup"]["client_events"]
    assert messages(PROTOCOL, "event") == tried.keys()


def test_every_server_event_of_voxlines_own_is_brought_about():
    cells = " ".join(events for _, events in pages.rows(PROTOCOL, "when"))
    own = set(re.findall(r"`(\w+\.\w+)[^`]*`(?:\]\(#\w+\))? \+", cells)) - {"session.call_id"}
    brought = DOCUMENTED["realtime"]["server_events"] | DOCUMENTED["setup"]["server_events"]
    assert own and not own - brought.keys()


def test_every_speech_message_is_tried():
    speech = DOCUMENTED["speech"]
    assert messages(SPEECH_API, "to the server") == speech["client_messages"].keys()
    assert messages(SPEECH_API, "to the client") | {"pong"} == speech["server_messages"].keys()
