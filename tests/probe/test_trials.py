import json

import pytest
from contract.documented import DOCUMENTED, check_fields

from voxline.agent import Agent
from voxline.probe import trials
from voxline.probe.base_caller import CallError
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.clips import read_clips
from voxline.probe.outcomes import clip_figures
from voxline.probe.trials import ClipProbe


class CallerWithoutEvents(ClipCaller):
    """Makes any server look like one that sends only audio."""

    def on_event(self, event):
        pass


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(trials, "QUIET_S", 0.5)
    monkeypatch.setattr(trials, "DECISION_S", 1)
    monkeypatch.setattr("voxline.probe.script.statement", lambda _: "and so on " * 10 + "it goes.")


async def test_every_released_figure_and_limit_works(app, models, invoke, clips):
    models.stt.text = "Yeah."
    folder = clips(
        {"file": "turn.wav", "text": "yeah right", "phrases": ["yeah", "right"]},
        {"file": "yeah.wav", "text": "yeah", "interrupts": False},
        {"file": "cough.wav", "spoken": False, "interrupts": False},
        {"file": "long.wav", "interrupts": True, "sound": [0, 1.5]},
    )
    documented = DOCUMENTED["probe"]
    times = [
        f"{time}.{p}" for time in documented["clip_limit_times"] for p in ("p50", "p95", "p99")
    ]
    limits = [f"--limit={name}=60000" for name in times]
    limits += [f"--limit={name}=60" for name in documented["clip_limit_numbers"]]
    done = await invoke(app.url, "--clips", folder, "--json", *limits)
    check_fields(report := json.loads(done.stdout), documented["clips"])
    figures = report["clips"]
    assert (
        figures["word_errors"] == figures["phrases_heard"] == {"percent": 50, "count": 1, "of": 2}
    )
    assert (figures["cancelled"]["count"], figures["went_on"]["count"]) == (1, 2)
    assert figures["spoken_hole_ms"]["count"] == figures["noise_hole_ms"]["count"] == 1
    assert figures["hole_ms"]["p50"] > 300  # The reply is paused for the whole sound.
    broken = [message.split()[0] for message in report["broken_limits"]]
    assert broken == ["clips.voice_to_voice_ms.mean", "clips.phrases_heard.percent"]
    assert done.exit_code == 3 and "first_audio_ms" not in report


async def test_a_turn_follows_the_greeting_and_its_cue_in_a_fresh_call(start_app, models, clips):
    app = await start_app(Agent(greeting="Hello there."))
    folder = clips({"file": "a.wav", "after": "Which card?"}, {"file": "b.wav"})
    outcomes = await ClipProbe(app.url).run(read_clips(folder))
    assert all(one.voice_to_voice_ms and one.heard == "Why?" for one in outcomes)
    first, last = (" ".join(m["content"] for m in models.llm.prompts[i]) for i in (0, -1))
    assert "Hello there." in first and "Which card?" in first
    assert "Hello there." in last and "Which card?" not in last


async def test_a_turn_that_is_talked_over_has_its_parts_joined(app, clips):
    folder = clips({"file": "a.wav", "text": "why why", "sound": [0.2, 0.4, 3, 0.4]})
    [outcome] = outcomes = await ClipProbe(app.url).run(read_clips(folder))
    assert 600 < outcome.talked_over_at_ms < 4000
    assert (outcome.heard_before, outcome.heard) == ("Why?", "Why? Why?")
    figures = clip_figures(outcomes)
    assert figures["talked_over"]["count"] == 1 and not figures["word_errors"]["count"]
    assert not figures["voice_to_voice_ms"]["count"] and not figures["unanswered"]["count"]


async def test_a_turn_with_no_answer_is_a_miss(app, models, clips, monkeypatch):
    monkeypatch.setattr(trials, "RESPONSE_TIMEOUT_S", 1)
    models.stt.text = ""
    folder = clips({"file": "a.wav", "text": "two words"})
    figures = clip_figures(await ClipProbe(app.url).run(read_clips(folder)))
    assert figures["unanswered"]["count"] == figures["voice_to_voice_ms"]["missed"] == 1
    assert figures["word_errors"]["percent"] == 100


@pytest.mark.parametrize(("heard", "cancelled"), [("Yeah.", False), ("Stop.", True)])
async def test_audio_alone_tells_a_reply_that_resumes_from_a_new_answer(
    app, models, clips, heard, cancelled
):
    models.stt.text, models.llm.script = heard, ["A new answer that goes on for a while."]
    folder = clips({"file": "a.wav", "interrupts": cancelled})
    [outcome] = await ClipProbe(app.url, new_caller=CallerWithoutEvents).run(read_clips(folder))
    assert (outcome.cancelled, outcome.heard) == (cancelled, None)


async def test_a_reply_that_ended_by_itself_is_not_counted_as_cancelled(app, clips, monkeypatch):
    monkeypatch.setattr("voxline.probe.script.statement", lambda _: "Short.")
    folder = clips({"file": "a.wav", "interrupts": True})
    [outcome] = await ClipProbe(app.url).run(read_clips(folder))
    assert outcome.cancelled is None and "fallen silent" in outcome.error


async def test_a_realtime_route_is_measured(app, models, clips):
    models.llm.script = lambda prompt: [prompt[-1]["content"].rpartition(": ")[2]]
    folder = clips({"file": "a.wav", "after": "Which card?"}, {"file": "b.wav", "interrupts": True})
    probe = ClipProbe(f"{app.url}/v1/realtime/calls", parallel=2)
    turn, interruption = await probe.run(read_clips(folder))
    assert turn.voice_to_voice_ms and interruption.cancelled and not probe.errors


async def test_one_failed_call_is_recorded_and_three_in_a_row_end_the_run(app, clips):
    async def hang_up(caller, clip, outcome):
        raise CallError("The server ended the call.")

    found = read_clips(clips({"file": "a.wav"}))
    figures = clip_figures(await ClipProbe(app.url).run(found, hang_up))
    assert figures["failed"] == 1 and not figures["unanswered"]["of"]
    with pytest.raises(CallError, match="3 calls in a row"):
        await ClipProbe(app.url).run(found * 5, hang_up)
