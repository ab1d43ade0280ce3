"""Recordings of calls."""

import asyncio
import json
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest

from support import fakes
from support.calls import WAIT_S, ask, event, say
from support.fakes import pitch_of, sound, tone
from support.process import missing, serving
from support.socket_caller import on_socket
from voxline.agent import Agent
from voxline.agent.call.handle import CallHandle
from voxline.media.audio import HEAR_RATE
from voxline.probe.caller import Caller
from voxline.server.records import recording
from voxline.server.records.recorder import Recorder
from voxline.testing import ScriptedLlm

SAMPLE = json.loads(Path(__file__).with_name("sample-v1.json").read_text())


def read(folder):
    [path] = folder.glob("*.wav")
    with wave.open(str(path)) as wav:
        assert wav.getparams()[:3] == (2, 2, HEAR_RATE)
        pcm = np.frombuffer(wav.readframes(wav.getnframes()), "<i2").reshape(-1, 2) / 32768
    return pcm[:, 0], pcm[:, 1], json.loads(path.with_suffix(".json").read_text())


def sounding_ms(pcm):
    """When the first sound starts and the last one ends."""
    loud = np.flatnonzero(abs(pcm) > 0.05)
    return loud[0] * 1000 / HEAR_RATE, loud[-1] * 1000 / HEAR_RATE


async def test_a_call_is_kept_in_the_released_format(start_app, tmp_path):
    async def look():
        return "Found."

    agent = Agent(tools=[look], llm=ScriptedLlm({"look": {}}, "An answer."))
    app = await start_app(agent, record=tmp_path)
    async with Caller(app.url) as caller:
        await ask(caller, sound(0.4))

    await app.registry.close()
    left, right, document = read(tmp_path)
    assert [round(pitch_of(side, HEAR_RATE), -2) for side in (left, right)] == [200, 600]
    assert sounding_ms(left)[1] < sounding_ms(right)[0]
    assert document.keys() >= SAMPLE.keys() and document["duration_ms"] == len(left) // 16
    for entry, released in zip(document["transcript"], SAMPLE["transcript"], strict=True):
        times = {name: entry[name] for name in ("start_ms", "end_ms")}
        assert entry.items() >= (released | times).items()
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


async def test_both_sides_stay_on_the_clock_through_bursts_and_gaps(tmp_path, monkeypatch):
    now = 100.0
    monkeypatch.setattr(recording, "time", type("Clock", (), {"monotonic": lambda: now}))
    kept = recording.Recording(CallHandle("rtc_1", clock=lambda: now), tmp_path)
    voice, quiet, spoken = tone(0.02, HEAR_RATE), np.zeros(320, "f"), tone(0.02)
    for tick in range(3000):
        now = 100 + 0.02 * tick + 0.001
        if 1000 <= tick < 1500:  # The call is parked.
            continue
        # A stalled network delivers late what has been filled in, and a WebSocket runs ahead.
        for _ in range(40 if tick % 300 == 0 else 1):
            kept.heard(voice if 2800 <= tick < 2850 else quiet)
            kept.said(spoken if 2860 <= tick < 2900 else None)
        if tick % 50 == 0:
            assert kept.write()
    kept.end()
    assert not kept.write()
    left, right, _ = read(tmp_path)
    assert sounding_ms(left) == pytest.approx((56_000, 57_000), abs=80)
    assert sounding_ms(right) == pytest.approx((57_200, 58_000), abs=80)


async def test_a_kill_leaves_all_but_the_last_seconds(tmp_path):
    flags = "--agent=none", f"--voice={fakes.__file__}:ToneVoice", f"--record={tmp_path}"
    with serving(*flags) as server:
        async with Caller(server.url) as caller:
            await say(caller, "word " * 100)
            await event(caller, "speech.word", 25)
            server.process.kill()
    _, right, document = read(tmp_path)
    assert np.ptp(sounding_ms(right)) > 1000 and document["end_reason"] is None
    assert document["transcript"][0]["text"].startswith("word word word")


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        missing("the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.logs_error("No space left")
async def test_a_full_disk_costs_only_the_recording(small_disk, start_app, caplog):
    app = await start_app(record=small_disk)
    async with on_socket(app.url) as client, asyncio.timeout(WAIT_S):
        while "No space left" not in caplog.text:
            assert (await client.respond())["status"] == "completed"
        assert (await client.respond())["status"] == "completed"
    await app.registry.close()
    assert caplog.text.count("No space left") == 1 and len(read(small_disk)[0]) > 0
    Recorder(small_disk)  # A server still starts.


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(ValueError, match="--record"):
        Recorder(file)
