"""The probe measures a locked agent with no flag of its own."""

import json

import pytest

from voxline.agent import Agent


async def parrot(turn):
    yield " ".join(turn.text.split()[-8:])


@pytest.mark.parametrize("key", ["", "sk"])
async def test_a_round_gives_every_figure(start_app, invoke, monkeypatch, key):
    monkeypatch.setenv("VOXLINE_API_KEY", key)
    app = await start_app(Agent(respond=parrot, locked=True), keys=[key] * bool(key))
    done = await invoke(app.url, "--rounds=1", "--json")
    assert done.exit_code == 0, done.output
    report = json.loads(done.stdout)
    counts = [
        report[f"{name}_ms"]["count"] for name in ("first_audio", "barge_in", "voice_to_voice")
    ]
    assert (counts, report["errors"], report["locked"]) == ([1, 1, 1], [], not key)
