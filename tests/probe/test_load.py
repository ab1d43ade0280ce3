import itertools
import json
import time
from xml.etree import ElementTree

import pytest
from aiortc.rtp import RtpPacket
from contract.documented import DOCUMENTED, check_fields
from openai.types.realtime import RealtimeClientEvent
from pydantic import TypeAdapter

from support.browser import open_page
from support.fakes import sound, tone
from voxline.media.audio import SEND_FRAME
from voxline.media.files import wav_writer
from voxline.media.opus import Decoder, Encoder
from voxline.probe import load as load_module
from voxline.probe.caller import Caller, CallError
from voxline.probe.capacity import Level, capacity
from voxline.probe.light_caller import LightCaller
from voxline.probe.load import Load
from voxline.probe.reporting import plots
from voxline.probe.reporting.report import render
from voxline.probe.reporting.results import Results
from voxline.probe.rounds import Probe
from voxline.server.calls.limits import Limits


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    """Short sentences and waits, and no verdict that hangs on this machine's speed."""
    sentences = (f"Short {'x' * (1 + n % 9)}." for n in itertools.count())
    monkeypatch.setattr("voxline.probe.script.sentences_for_load", lambda _: sentences)
    monkeypatch.setattr("voxline.probe.light_caller.QUIET_S", 0.2)
    monkeypatch.setattr("voxline.probe.capacity.MAX_LATE_SHARE", 2)
    monkeypatch.setattr("voxline.probe.capacity.MAX_FIRST_AUDIO_MS", 60_000)
    monkeypatch.setattr(load_module, "SENTENCE_S", 0.2)
    monkeypatch.setattr(load_module, "REST_S", 0.3)


async def test_a_ramp_stops_where_calls_are_refused(start_app):
    app = await start_app(limits=Limits(max_calls=3))
    levels = await Load(app.url, 0.5).ramp(50)
    assert [(level.calls, level.refused) for level in levels] == [(4, 1), (2, 0), (3, 0)]
    assert capacity(levels) == (3, None)
    assert all(level.first_audio and level.audible_frames < level.frames for level in levels)


@pytest.mark.logs_error("The voice tones raised")
async def test_a_call_that_is_never_spoken_to_fails_its_level(app, monkeypatch):
    monkeypatch.setattr("voxline.probe.script.sentences_for_load", lambda _: iter(["boom"] * 2))
    monkeypatch.setattr("voxline.probe.light_caller.RESPONSE_TIMEOUT_S", 0.5)
    level = await Load(app.url, 60).hold(2)
    assert (level.failed, level.faults()) == (2, ["2 failed"])
    assert "No audio came" in level.summary()["errors"][0]


async def test_talking_callers_are_transcribed_and_answered(
    app, models, invoke, clips, monkeypatch
):
    monkeypatch.setattr("voxline.probe.capacity.MAX_VOICE_TO_VOICE_MS", 60_000)
    folder = clips({"file": "turn.wav"}, {"file": "no.wav", "interrupts": True})
    limits = [f"--limit={name}=60000" for name in DOCUMENTED["probe"]["talking_limits"]]
    done = await invoke(app.url, "--clips", folder, "--calls=2", "--seconds=1", "--json", *limits)
    check_fields(report := json.loads(done.stdout), DOCUMENTED["probe"]["talking"])
    assert done.exit_code == 0 and "clips" not in report and models.stt.seconds
    load = report["load"]
    assert load["talking"] and load["voice_to_voice_ms"]["count"] and load["spoken_percent"]
    assert not load["first_audio_ms"]["count"] and not load["faults"]


async def test_talking_callers_that_get_no_answer_fail_their_level(app, models, monkeypatch):
    monkeypatch.setattr("voxline.probe.light_caller.RESPONSE_TIMEOUT_S", 0.5)
    monkeypatch.setattr(load_module, "SECOND_ANSWER_S", 0)
    models.stt.text = ""
    level = await Load(app.url, 0.1, clips=[sound(0.3)]).hold(1)
    assert level.verdict != "passed" and "unanswered" in level.faults()[0]
    assert level.summary()["voice_to_voice_ms"]["missed"] == level.turns


async def test_a_probe_that_stalls_does_not_blame_the_server(app, monkeypatch):
    monkeypatch.setattr("voxline.probe.capacity.MAX_LATE_SHARE", 0.1)
    on_packet = LightCaller.on_packet
    packets = itertools.count(1)

    def stalling(self, packet):
        on_packet(self, packet)
        if next(packets) % 20 == 0:
            time.sleep(0.15)  # This is the fault under test: it blocks the probe's event loop.

    monkeypatch.setattr(LightCaller, "on_packet", stalling)
    level = await Load(app.url, 1.5).hold(1)
    assert level.late_frames and level.verdict == "unsure" and "the probe" in level.probe_bottleneck


async def test_a_light_caller_spares_silence_and_still_hears_each_sound(monkeypatch):
    decode, decoded = Decoder.decode, []
    monkeypatch.setattr(Decoder, "decode", lambda *args: decoded.append(1) or decode(*args))
    encoder, speech = Encoder(), list(tone(0.2).reshape(-1, SEND_FRAME))
    packets = [
        RtpPacket(111, 0, index, index * 960, payload=encoder.encode(frame))
        for index, frame in enumerate(([None] * 200 + speech) * 2)
    ]
    light, full = LightCaller("http://127.0.0.1:1"), Caller("http://127.0.0.1:1")
    for caller in (full, light):
        decoded.clear()
        for packet in packets:
            caller.on_packet(packet)
        await caller.__aexit__()
    assert len(decoded) < 30 and not light.heard and light.frames.count()[1] == len(packets)
    assert light.audible_packets == sum(packet.audible for packet in full.heard) >= 20


async def test_a_plain_realtime_server_gets_only_standard_events_and_a_report(
    start_app, models, monkeypatch, tmp_path
):
    app, sent, send = await start_app(keys=["sk-secret"]), [], Caller.send
    monkeypatch.setattr(Caller, "send", lambda self, event: sent.append(event) or send(self, event))
    models.llm.script = lambda prompt: [prompt[-1]["content"].rpartition(": ")[2]]
    url = f"{app.url}/v1/realtime/calls?token=sk-secret"
    with pytest.raises(CallError, match="refused the call"):
        await Load(url, 1).hold(50)
    probe = Probe(url, [sound(0.4)], key="sk-secret")
    results = Results(await probe.run(1), [await Load(url, 0.5, key="sk-secret").hold(2)])
    assert results.rounds["voice_to_voice_ms"]["count"] == 1 and not results.load.faults()
    assert not results.rounds["errors"] and not results.load.errors
    assert len([TypeAdapter(RealtimeClientEvent).validate_python(one) for one in sent]) >= 4

    results.rounds["errors"] = [hostile := "<script>alert(1)</script><img src=x>"]
    (path := tmp_path / "report.html").write_text(html := render(probe, results))
    assert "sk-secret" not in html
    async with open_page() as page:
        requests, grounds = [], set()
        page.on("request", requests.append)
        await page.goto(path.as_uri())
        assert hostile in await page.inner_text("ul")
        assert not await page.locator("script, img").count() and len(requests) == 1
        titles = " ".join(await page.locator("svg > title").all_text_contents())
        for plot in ("First audio in ms", "voice to voice (n=1)", "load of 2", "talking over"):
            assert plot in titles
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            grounds.add(await page.eval_on_selector("rect", "e => getComputedStyle(e).fill"))
        assert len(grounds) == 2


@pytest.mark.parametrize(("content", "cause"), [(b"words", "Could not read"), (None, "is silent")])
async def test_a_recording_that_cannot_be_used_is_named(app, invoke, tmp_path, content, cause):
    with wav_writer(path := tmp_path / "bad.wav", 16_000) as write:
        write(tone(1, level=0))
    if content:
        path.write_bytes(content)
    done = await invoke(app.url, "--wav", path)
    assert done.exit_code == 1 and cause in done.stderr and "bad.wav" in done.stderr


def test_a_plot_stands_alone_even_with_a_level_that_gave_nothing():
    svg = plots.against_load([Level(4, [0.1]), Level(8, [900.0]), Level(2)])
    texts = [text.text for text in ElementTree.fromstring(svg).findall("{*}text")]
    assert "↑900000" in texts


@pytest.mark.parametrize(("limit", "status"), [("capacity=1", 0), ("capacity=2", 3)])
async def test_limits_set_the_exit_status(start_app, invoke, tmp_path, limit, status):
    app, report = await start_app(limits=Limits(max_calls=1)), tmp_path / "report.html"
    flags = "--rounds=0", "--calls", limit[-1], "--ramp", "--seconds=1", "--json"
    done = await invoke(app.url, *flags, "--limit", limit, "--report", report)
    assert done.exit_code == status and json.loads(done.stdout)["capacity"] == 1
    assert "Capacity in calls" in report.read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--ramp", "need --calls"),
        ("--rounds 0", "need --calls"),
        ("--limit clips.went_on.percent=90", "needs --clips"),
        ("--calls 2 --limit load.voice_to_voice_ms.p50=900", "needs --clips"),
        ("--limit speed=1", "no figure"),
        ("--limit late_percent=nan", "Give a number"),
        ("--limit load.late_percent=1", "needs --calls"),
        ("--calls 5 --ramp --limit capacity=6", "at least as many"),
        ("--calls 5 --rounds 0 --limit barge_in_ms.p50=9", "one round"),
        ("--save same --report same", "overwrite"),
        ("--report no/such/folder.html", "Could not write"),
    ],
)
async def test_bad_flags_are_refused_before_any_call(app, invoke, flags, cause):
    done = await invoke(app.url, *flags.split())
    assert done.exit_code in (1, 2) and cause in done.stderr
