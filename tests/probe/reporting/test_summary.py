import pytest

from support.browser import open_page
from voxline.probe.capacity import Level
from voxline.probe.limits import Limit
from voxline.probe.outcomes import ClipOutcome
from voxline.probe.reporting.report import render
from voxline.probe.reporting.results import Results
from voxline.probe.reporting.summary import RunSummary
from voxline.probe.reporting.terminal import print_summary
from voxline.probe.rounds import Probe

HOSTILE = "<img src=x> [bold]:smile: \x1b[2J\u202e\ud800 " + "long" * 40


def turn(file="a.wav", said="my debit card", heard="My debit card.", **fields):
    return ClipOutcome(file, said, heard=heard, **{"voice_to_voice_ms": 500, **fields})


def results(*limits, **fields):
    return Results(limits=[Limit.parse(limit) for limit in limits], **fields)


def figure(summary, name):
    return next(one for some in summary.sections.values() for one in some if one.name == name)


def level(first_audio):
    return Level(8, [first_audio] * 20, frames=1000)


def test_a_level_that_breaks_the_users_limit_is_never_said_to_pass(capsys):
    run = results("load.first_audio_ms.p95=300", levels=[level(0.5)])
    print_summary(summary := RunSummary(run))
    assert summary.verdict.startswith("Failed") and summary.levels[1][1] == "over your limit"
    assert run.as_json()["load"]["verdict"] == "passed"
    for text in (capsys.readouterr().out, html := render(Probe("http://127.0.0.1"), run)):
        assert "Limit broken" in text and "passed" not in text.lower()
    assert "your P95 limit, 300" in html


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        (results(clips=[turn()]), "No fault found. No limit was set."),
        (results(clips=[turn(heard="")]), "Faults found: 1 of 1 clips had a fault."),
        (results("clips.word_errors.percent=0", clips=[turn()]), "Passed: your limit was kept."),
        (results("clips.word_errors.percent=90", clips=[turn(), turn(error="Gone.")]), "Failed"),
        (results("load.late_percent=1", levels=[level(0.9)]), "overloaded at 8 calls"),
        (results(levels=[Level(4, refused=4)], is_ramp=True), "overloaded at 4 calls"),
    ],
)
def test_the_verdict_comes_first(run, verdict, capsys):
    print_summary(RunSummary(run))
    assert verdict in capsys.readouterr().out.splitlines()[0]


@pytest.mark.parametrize(
    ("count", "limit", "warns"), [(19, "p95", True), (20, "p95", False), (99, "p99", True)]
)
def test_too_few_samples_are_warned_of(count, limit, warns):
    summary = RunSummary(results(f"clips.voice_to_voice_ms.{limit}=900", clips=[turn()] * count))
    line = figure(summary, "voice to voice")
    assert bool(line.too_few) == warns and line.tone == "good" and "900 ms, is kept" in line.judged


def test_a_server_without_transcripts_has_its_word_errors_not_reported():
    summary = RunSummary(results(clips=[turn(heard=None)]))
    assert figure(summary, "word errors").value == "not reported" and not summary.worst_clips


def test_the_worst_clips_come_first_with_where_they_were_talked_over():
    cut = turn("cut", voice_to_voice_ms=None, talked_over_at_ms=2400, heard_before="My")
    clips = [turn("fine"), turn("slip", heard="My credit card."), cut, turn("lost", heard="")]
    worst = RunSummary(results(clips=clips)).worst_clips
    assert [clip.file for clip in worst] == ["cut", "lost", "slip"]
    assert worst[0].faults == 'talked over at 2.4 s, after "My"' and worst[1].heard == "(nothing)"


def test_what_was_heard_stays_text_in_a_terminal(capsys):
    print_summary(RunSummary(results(clips=[turn(HOSTILE, heard=HOSTILE)])))
    printed = capsys.readouterr().out
    assert printed.count("[bold]:smile:") == 2 and not {"\x1b", "\u202e"} & set(printed)


async def test_the_page_keeps_text_as_text_and_fits_a_phone(tmp_path):
    run = results("clips.voice_to_voice_ms.p95=400", clips=[turn(HOSTILE, heard=HOSTILE)])
    run.levels = [level(0.5)]
    (path := tmp_path / "report.html").write_text(render(Probe("http://127.0.0.1"), run))
    async with open_page(viewport={"width": 360, "height": 740}) as page:
        await page.goto(path.as_uri())
        assert (await page.inner_text("body")).startswith("Failed: your limit is broken.")
        assert (
            "<img src=x>" in await page.inner_text("dl") and not await page.locator("img").count()
        )
        assert await page.evaluate("document.documentElement.scrollWidth") == 360
        scales = "all => all.map(svg => svg.getScreenCTM().a)"
        assert min(await page.eval_on_selector_all("svg:visible", scales)) >= 0.95
