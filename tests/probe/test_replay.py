import json
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest

from support.fakes import pitch_of, tone
from voxline.agent import Agent
from voxline.media.audio import HEAR_RATE, SEND_RATE, to_pcm16
from voxline.probe.replay_source import ReplaySource


def turn(start_ms, end_ms, text, **fields):
    return {"type": "turn", "start_ms": start_ms, "end_ms": end_ms, "text": text, **fields}


def reply(start_ms, text, **fields):
    return {**turn(start_ms, start_ms + 200, text, **fields), "type": "reply"}


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr("voxline.probe.replay.QUIET_S", 0.3)


@pytest.fixture
def record(tmp_path):
    """Writes a recording. `sound` alternates seconds of the caller's silence and of a tone."""

    def write(sound, *transcript):
        parts = [tone(s, HEAR_RATE, 200, 0.3 * (i % 2)) for i, s in enumerate(sound)]
        left = np.concatenate(parts)
        right = tone(len(left) / HEAR_RATE, HEAR_RATE, 1500, 0.6)
        with wave.open(str(path := tmp_path / "call.1.wav"), "wb") as wav:
            wav.setparams((2, 2, HEAR_RATE, 0, "NONE", ""))
            wav.writeframes(to_pcm16(np.stack([left, right], axis=1).ravel()))
        if transcript:
            saved = {"version": 1, "end_reason": None, "new": 1, "transcript": transcript}
            path.with_suffix(".json").write_text(json.dumps(saved))
        return path

    return write


async def test_spoken_and_typed_turns_are_set_beside_the_recorded_ones(app, models, invoke, record):
    path = record(
        [1, 0.4],
        reply(0, "Hello."),
        turn(100, 100, "Typed.", typed=True),
        {"type": "tool", "start_ms": "unknown"},
        turn(600, 700, "Missed."),
        turn(1000, 1400, "Where?", speaker=None),
        reply(1900, "Here", interrupted=True),
        turn(9000, 9000, "Past the end.", typed=True),
    )
    done = await invoke(app.url, "--replay", path.with_suffix(".json"), "--json")
    report = json.loads(done.stdout)["replay"]
    assert report["played_ms"] == report["duration_ms"] == 1400 and not report["errors"]
    typed, missed, spoken = report["turns"]
    assert typed["now"]["typed"] and models.llm.prompts[0][-1]["content"] == "Typed."
    assert (missed["then"]["heard"], missed["now"]) == ("Missed.", None)
    then, now = spoken["then"], spoken["now"]
    assert (then["answered"], then["interrupted"], then["voice_to_voice_ms"]) == ("Here", True, 500)
    assert (now["heard"], now["answered"], now["interrupted"]) == ("Why?", "An answer.", False)
    assert now["end_ms"] == 1400 and now["voice_to_voice_ms"] is not None


async def test_a_hang_up_is_reported_even_without_a_transcript(start_app, invoke, record):
    async def leave(turn):
        turn.call.hang_up()
        yield "Goodbye."

    app = await start_app(Agent(respond=leave))
    done = await invoke(app.url, "--replay", record([0.1, 0.4, 59.5]))
    assert done.exit_code == 0 and "of 1:00.0" in done.stdout and "Goodbye." in done.stdout
    assert "The server ended the call" in done.stdout and "no JSON file" in done.stdout


def test_the_released_format_is_read(record):
    path = record([3])
    shutil.copy(
        Path(__file__).parents[1] / "server/records/sample-v1.json", path.with_suffix(".json")
    )
    [turn] = ReplaySource.read(path).turns
    assert (turn.start_ms, turn.heard, turn.answered) == (200, "Why?", "An answer.")


def test_only_the_left_channel_is_played_as_far_as_the_file_goes(record):
    path = record([0, 5])
    path.write_bytes(path.read_bytes()[: 44 + 4 * round(2.5 * HEAR_RATE) + 3])
    source = ReplaySource.read(path)
    pcm = np.concatenate([frame for block in source.blocks() for frame in block])
    assert source.duration_ms == 2500 and len(pcm) == 2.5 * SEND_RATE
    assert pitch_of(pcm, SEND_RATE) == 200 and np.abs(pcm).max() < 0.35


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".wav", None, "There is no file"),
        (".wav", lambda data: b"", "is empty"),
        (".wav", lambda data: data[:30], "ends in its header"),
        (".wav", lambda data: data[:44], "holds no audio"),
        (".wav", lambda data: data[:22] + b"\1" + data[23:], "is mono"),
        (".json", lambda data: data[:-9], "not valid JSON"),
        (".json", lambda data: b"[]", "lacks a recording's"),
        (".json", lambda data: b'{"version": 2}', "has version 2"),
        (".json", lambda data: data.replace(b"100", b"NaN"), "entry 1: start_ms"),
    ],
)
async def test_a_bad_recording_is_refused_in_one_line(app, invoke, record, suffix, change, message):
    path = record([0.1], turn(100, 200, "Hi."))
    spoiled = path.with_suffix(suffix)
    if change:
        spoiled.write_bytes(change(spoiled.read_bytes()))
    else:
        spoiled.unlink()
    done = await invoke(app.url, "--replay", path)
    [line] = done.output.splitlines()
    assert done.exit_code == 1 and message in line and spoiled.name in line


async def test_the_flags_of_other_measurements_are_refused(app, invoke, record):
    done = await invoke(app.url, "--replay", record([0.1]), "--rounds=0", "--ramp")
    assert done.exit_code == 2 and "can't be used with --rounds, --ramp." in done.output
