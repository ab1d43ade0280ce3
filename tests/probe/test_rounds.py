import asyncio

import pytest

from support.fakes import sound
from voxline.probe import rounds as probe_module
from voxline.probe.caller import Caller, CallError
from voxline.probe.reporting.report import render
from voxline.probe.reporting.results import Results
from voxline.probe.rounds import Probe


async def test_a_delay_put_into_the_server_shows_in_the_figure(app, models, monkeypatch):
    speak, spoken = Caller.speak, asyncio.Queue()

    async def speak_and_tell(caller, clip):
        start, end = await speak(caller, clip)
        spoken.put_nowait((caller, end))
        return start, end

    async def slow(*_):
        """Answers once the caller has had a packet from over a second after their speech."""
        caller, end = await spoken.get()
        spoken.put_nowait((caller, end))  # An answer that was begun ahead may be begun again.
        await caller.until(lambda: caller.heard[-1].at > end + 1, 10)
        yield "Late."

    monkeypatch.setattr(Caller, "speak", speak_and_tell)
    monkeypatch.setattr(models.llm, "answer", slow)
    report = await Probe(app.url, [sound(0.4)]).run(1)
    assert report["voice_to_voice_ms"]["p50"] > 1000
    assert report["first_audio_ms"]["count"] == report["barge_in_ms"]["count"] == 1
    assert report["frames"] > 100 and not report["errors"]


async def test_a_server_that_does_not_yield_gets_a_miss(app, models, monkeypatch):
    monkeypatch.setattr(models.vad, "score", lambda *_: None)
    monkeypatch.setattr(probe_module, "MAX_BARGE_IN_S", 0.5)
    barge_in = (await Probe(app.url, [sound(0.4)]).run(1))["barge_in_ms"]
    assert (barge_in["count"], barge_in["missed"]) == (0, 1)


@pytest.mark.parametrize(("gaps", "attempts", "measured"), [(1, 2, 1), (9, 2, 0)])
async def test_a_round_whose_barge_in_fell_between_words_is_repeated(
    app, monkeypatch, gaps, attempts, measured
):
    monkeypatch.setattr(probe_module, "MAX_ATTEMPTS", 2)
    starts = {}

    def stopped_at(audible, start, now):
        number = starts.setdefault(start, len(starts))
        return start if number < gaps else start + 0.05

    monkeypatch.setattr(probe_module.measure, "stopped_at", stopped_at)
    report = await Probe(app.url, [sound(0.4)]).run(1)
    assert len(starts) == attempts and report["barge_in_ms"]["count"] == measured
    assert report["first_audio_ms"]["count"] == 1


async def test_a_refusal_or_a_wrong_route_is_explained(app):
    with pytest.raises(CallError, match="refused the call: '405"):
        await Probe(f"{app.url}/healthz").run(1)
    await app.registry.close()
    with pytest.raises(CallError, match="loading its models"):
        await Probe(app.url).run(1)


async def test_a_key_in_the_pages_link_is_not_shown(app):
    assert "sk-secret" not in render(Probe(f"{app.url}/#key=sk-secret"), Results())
    with pytest.raises(CallError, match="refused the call") as refusal:
        await Probe(f"{app.url}/healthz#key=sk-secret").run(1)
    assert "sk-secret" not in str(refusal.value)
