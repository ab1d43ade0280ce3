"""Recordings of calls."""

import asyncio
import io
import json
import re
import shutil
import subprocess
import wave
from pathlib import Path

import aiohttp
import numpy as np
import pytest

from support import fakes
from support.calls import ask, event, say
from support.fakes import pitch_of, sound, tone
from support.process import missing, serving
from support.socket_caller import on_socket
from support.waiting import WAIT_S, until
from voxline.agent import Agent, events
from voxline.agent.call.agent_call import AgentCall
from voxline.media.audio import HEAR_RATE
from voxline.probe.caller import Caller
from voxline.probe.replay_source import ReplaySource
from voxline.server.records import recording
from voxline.server.records.recorder import Recorder
from voxline.testing import ScriptedLlm

SAMPLE = json.loads(Path(__file__).with_name("sample-v1.json").read_text())
SMALL = "--agent=none", f"--voice={fakes.__file__}:ToneVoice", "--turn-model=none"
VOICE, QUIET, SPOKEN = tone(0.02, HEAR_RATE), np.zeros(320, "f"), tone(0.02)


class SteppedCall:
    """A recorded call on a clock that the test moves, with no thread."""

    now_s = 0.0

    def start(self, folder):
        self.handle = AgentCall("rtc_1", clock=self.monotonic)
        self.recording = recording.Recording(self.handle, folder)
        return self

    def monotonic(self):
        return self.now_s

    def talk(self, seconds, typed=None):
        if typed:
            self.handle.record.follow(events.TextReceived(typed))
        for _ in range(seconds):
            for _ in range(50):
                self.now_s += 0.02
                self.recording.heard(VOICE)
                self.recording.said(None)
            assert self.recording.write()

    def end(self):
        self.recording.end()
        assert not self.recording.write()


@pytest.fixture
def stepped(monkeypatch):
    monkeypatch.setattr(recording, "time", call := SteppedCall())
    return call.start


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


def spoken_ms(pcm):
    """How much of it is not silent."""
    return 10 * sum(abs(pcm[at : at + 160]).max() > 0.05 for at in range(0, len(pcm), 160))


def texts(document):
    return [entry["text"] for entry in document["transcript"]]


def failures(app):
    return app.registry.metrics.registry.get_sample_value("voxline_recordings_failed_total")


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
    # The released code wrote its audio with the `wave` module.
    [path], as_released = tmp_path.glob("*.wav"), io.BytesIO()
    with wave.open(as_released, "wb") as wav:
        wav.setparams((2, 2, HEAR_RATE, 0, "NONE", ""))
        wav.writeframes(path.read_bytes()[44:])
    assert path.read_bytes() == as_released.getvalue()


async def test_both_sides_stay_on_the_clock_through_bursts_and_gaps(stepped, tmp_path):
    call = stepped(tmp_path)
    for tick in range(3000):
        call.now_s = 0.02 * tick + 0.001
        if 1000 <= tick < 1500:  # The call is parked.
            continue
        # A stalled network delivers late what has been filled in, and a WebSocket runs ahead.
        for _ in range(40 if tick % 300 == 0 else 1):
            call.recording.heard(VOICE if 2800 <= tick < 2850 else QUIET)
            call.recording.said(SPOKEN if 2860 <= tick < 2900 else None)
        if tick % 50 == 0:
            assert call.recording.write()
    call.end()
    left, right, _ = read(tmp_path)
    assert sounding_ms(left) == pytest.approx((56_000, 57_000), abs=80)
    assert sounding_ms(right) == pytest.approx((57_200, 58_000), abs=80)


async def test_a_kill_leaves_all_but_the_last_seconds_and_their_true_length(tmp_path):
    def size():
        return sum(path.stat().st_size for path in tmp_path.glob("*.wav"))

    def has_finished_writing():
        [path] = tmp_path.glob("*.json")
        return json.loads(path.read_text())["duration_ms"] == size() // 64

    with serving(*SMALL, f"--record={tmp_path}") as server:
        async with Caller(server.url) as caller:
            await say(caller, "word " * 8)
            await event(caller, "response.done")
            # In the silence that follows, the audio grows and the transcript does not.
            before = size()
            await until(lambda: size() > before + 100_000)
            await until(has_finished_writing)  # The kill must not land inside that write.
            server.process.kill()
    left, right, document = read(tmp_path)
    assert np.ptp(sounding_ms(right)) > 1000 and document["end_reason"] is None
    assert document["transcript"][0]["text"] == " ".join(["word"] * 8)
    assert document["duration_ms"] == len(left) // 16


def move(folder):
    folder.rename(folder.with_name("moved"))


def swap_for_a_copy(folder):
    move(folder)
    shutil.copytree(folder.with_name("moved"), folder)


def remove(pattern):
    return lambda folder: [path.unlink() for path in folder.glob(pattern)]


@pytest.mark.parametrize(
    "change", [shutil.rmtree, move, swap_for_a_copy, remove("*.wav"), remove("*.json")]
)
async def test_a_call_is_kept_whole_whatever_happens_to_its_folder(stepped, tmp_path, change):
    (folder := tmp_path / "calls").mkdir(0o700)
    call = stepped(folder)
    call.talk(3, "Before.")
    change(folder)
    call.talk(3)
    left, _, document = read(folder)
    assert document["duration_ms"] == len(left) // 16 > 5000 and texts(document) == ["Before."]
    call.end()
    left, _, document = read(folder)
    assert spoken_ms(left) == pytest.approx(6000, abs=40) and not call.recording.has_failed
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}


@pytest.mark.parametrize("change", [shutil.rmtree, move])
async def test_a_folder_that_went_between_calls_is_made_again(start_app, tmp_path, change):
    app = await start_app(record=(folder := tmp_path / "calls"))
    change(folder)
    async with on_socket(app.url) as client:
        await client.respond()
    await app.registry.close()
    assert texts(read(folder)[2]) == ["An answer."] and failures(app) == 0


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        missing("the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    """Returns what makes room again."""
    (ballast := disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free))
    return ballast.unlink


@pytest.mark.logs_error("No space left")
async def test_a_full_disk_is_counted_and_costs_no_call(small_disk, start_app, caplog):
    make_room = fill(small_disk)
    app = await start_app(record=small_disk)
    async with on_socket(app.url) as client:
        await client.respond()
        await until(lambda: "No space left" in caplog.text)
        assert (await client.respond())["status"] == "completed" and failures(app) == 1
    make_room()
    await app.registry.close()
    assert texts(read(small_disk)[2]) == ["An answer."] * 2
    assert caplog.text.count("No space left") == failures(app) == 1


@pytest.mark.logs_error("No space left")
@pytest.mark.parametrize("has_ended", [False, True])
async def test_nothing_is_lost_if_room_is_made_in_time(stepped, small_disk, has_ended):
    call = stepped(small_disk)
    call.talk(2, "Before.")
    make_room = fill(small_disk)
    call.talk(3, "Meanwhile.")
    left, _, document = read(small_disk)
    assert document["duration_ms"] == len(left) // 16 > 1000
    if has_ended:
        call.recording.end()
        call.recording.write()
    make_room()
    call.end()
    left, _, document = read(small_disk)
    assert spoken_ms(left) == pytest.approx(5000, abs=40)
    assert texts(document) == ["Before.", "Meanwhile."]


@pytest.mark.logs_error("No space left", "has a gap", "is given up")
async def test_a_disk_that_stays_full_leaves_a_gap_and_the_times_right(
    stepped, small_disk, monkeypatch, caplog
):
    monkeypatch.setattr(recording, "HOLD_MS", 2000)
    call = stepped(small_disk)
    call.talk(2)
    make_room = fill(small_disk)
    call.talk(6)
    make_room()
    call.talk(2)
    left, _, document = read(small_disk)
    assert document["duration_ms"] == len(left) // 16 == pytest.approx(9500, abs=80)
    assert spoken_ms(left) == pytest.approx(5500, abs=120) and "has a gap" in caplog.text

    fill(small_disk)
    call.recording.end()
    assert call.recording.write()
    call.now_s += 2
    assert not call.recording.write() and "is given up" in caplog.text


@pytest.mark.logs_error("has lost audio")
async def test_a_disk_that_hangs_is_counted_while_it_hangs(stepped, tmp_path):
    call = stepped(tmp_path)
    for _ in range(6001):
        assert not call.recording.has_failed
        call.now_s += 0.02
        call.recording.said(None)
    assert call.recording.has_failed
    call.end()
    assert read(tmp_path)[2]["duration_ms"] == pytest.approx(120_000, abs=40)


async def test_a_call_that_outgrows_a_wav_goes_on_in_a_new_recording(
    stepped, tmp_path, monkeypatch
):
    assert 44 + 64 * recording.PART_MS < 2**32
    monkeypatch.setattr(recording, "PART_MS", 3000)
    monkeypatch.setattr(recording, "LATE_ENTRIES_MS", 1000)
    call = stepped(tmp_path)
    for text in "One.", "Two.", "Three.", "Four.":
        call.talk(2, text)
    call.end()
    parts = [ReplaySource.read(path) for path in sorted(tmp_path.glob("*.wav"))]
    assert [part.duration_ms for part in parts] == [3000, 3000, pytest.approx(2000, abs=40)]
    turns = [[(turn.start_ms, turn.heard) for turn in part.turns] for part in parts]
    assert turns == [[(0, "One."), (2000, "Two.")], [(1000, "Three.")], [(0, "Four.")]]
    assert not call.recording.has_failed


@pytest.mark.logs_error("can't be written")
async def test_failures_add_up_over_the_workers(tmp_path):
    async def has_counted(count):
        text = await (await http.get("/metrics")).text()
        return re.findall(r"(?m)^voxline_recordings_failed_total (.*)", text) == [count]

    flags = "--workers=2", f"--record={(folder := tmp_path / 'calls')}"
    with serving(*SMALL, *flags) as server:
        async with aiohttp.ClientSession(server.url) as http, asyncio.timeout(WAIT_S):
            assert await has_counted("0.0")
            folder.rmdir()
            folder.touch()
            async with on_socket(server.url), on_socket(server.url):
                await until(lambda: has_counted("2.0"), every_s=0.1)
                folder.unlink()
    assert len(list(folder.glob("*.wav"))) == 2


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(ValueError, match="--record"):
        Recorder(file)
