"""The `voxline probe` command, which calls a server and reports what a caller would experience."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from ..media.addresses import check_addresses
from ..media.audio import HEAR_RATE
from ..probe.limits import Limit
from ..probe.script import MAX_SENTENCES
from ..runtime.keys import server_keys
from ..runtime.process import run
from .output import OUTPUT_FILE, replacing

if TYPE_CHECKING:
    from ..probe.clips import LabelledClip
    from ..probe.reporting.results import Results
    from ..probe.rounds import Probe

MAX_CALLS = 1000
EXIT_STATUS = {"passed": 0, "failed": 3, "unsure": 4}  # 1 is an error, and 2 a wrong flag.
_REPLAY_PARAMETERS = {"url", "recording", "addresses", "as_json"}


@dataclass(frozen=True)
class _Plan:
    """Says what a run measures. With `calls`, the clips are the load, and not measured singly."""

    rounds: int
    clips: "list[LabelledClip]"
    calls: int | None
    ramp: bool
    seconds: int


@click.command()
@click.argument("url")
@click.option(
    "--rounds",
    type=click.IntRange(0, MAX_SENTENCES),
    help="How many times to measure each single-call figure.  "
    "[default: 8, or 1 with --calls, or 0 with --clips]",
)
@click.option(
    "--clips",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Play each recording in this folder, as its clips.jsonl says, in a call of its own. "
    "With --calls, the callers say them instead.",
)
@click.option(
    "--replay",
    "recording",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Instead, play the caller of this recording from `serve --record` in one call, and "
    "compare each turn with what was heard and answered then.",
)
@click.option(
    "--calls",
    type=click.IntRange(1, MAX_CALLS),
    help="Then hold this many calls at once, each spoken to a third of the time, "
    "or taking turns with --clips.",
)
@click.option("--ramp", is_flag=True, help="Find the capacity, trying no more than --calls.")
@click.option(
    "--seconds",
    type=click.IntRange(1, 3600),
    help="How long to measure each number of calls.  [default: 30]",
)
@click.option(
    "--limit",
    "limit_flags",
    multiple=True,
    metavar="FIGURE=NUMBER",
    help="Exit with 3 if a figure, such as first_audio_ms.p95 or clips.word_errors.percent, is "
    "over this. Where more is better, as for capacity, this is the minimum. Repeatable.",
)
@click.option("--report", type=OUTPUT_FILE, help="Write the figures and plots to this HTML file.")
@click.option(
    "--wav",
    "wavs",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The caller's speech. Repeatable.  [default: questions in the server's own voice]",
)
@click.option("--save", type=OUTPUT_FILE, help="Write the server's audio to this WAV file.")
@click.option(
    "--media-address",
    "addresses",
    multiple=True,
    metavar="IP",
    help="Use only this local address for media.  [default: loopback for a local URL, else all]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a report.")
def probe(
    url: str,
    rounds: int | None,
    folder: Path | None,
    recording: Path | None,
    calls: int | None,
    ramp: bool,
    seconds: int | None,
    limit_flags: tuple[str, ...],
    report: Path | None,
    wavs: tuple[Path, ...],
    save: Path | None,
    addresses: tuple[str, ...],
    as_json: bool,
) -> None:
    """Call the server at URL over WebRTC and report what a caller would experience.

    A URL that ends in /realtime/calls is sent only OpenAI Realtime's standard events.
    """
    # Slow imports are kept inside functions, so that the other commands start quickly.
    from ..media.files import AudioFileError, wav_writer
    from ..probe.base_caller import CallError
    from ..probe.clips import ClipListError, read_clips
    from ..probe.reporting.report import render
    from ..probe.reporting.results import Results
    from ..probe.reporting.summary import RunSummary, printable
    from ..probe.reporting.terminal import print_summary
    from ..probe.rounds import Probe, read_clip
    from ..runtime.endpoint import is_http_url

    if not is_http_url(url):
        raise click.UsageError("Give a URL such as http://127.0.0.1:8080.")
    try:
        check_addresses(addresses)
        limits = [Limit.parse(text) for text in limit_flags]
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if recording:
        return _replay(url, recording, addresses, as_json)
    if rounds is None:
        rounds = 0 if folder else 1 if calls else 8
    if not calls and (ramp or seconds or not (rounds or folder)):
        raise click.UsageError("--ramp and --seconds need --calls, and so does --rounds 0 alone.")
    if rounds == 0 and (wavs or save):
        raise click.UsageError("--wav and --save need at least one round.")
    results = Results(is_ramp=ramp, limits=limits)
    try:
        plan = _Plan(rounds, read_clips(folder) if folder else [], calls, ramp, seconds or 30)
        _check(plan, limits, wavs, [path for path in (save, report) if path])
        job = Probe(url, list(map(read_clip, wavs)), addresses, next(iter(server_keys()), ""))
        with ExitStack() as stack:
            page = report and stack.enter_context(replacing(report))
            if save:
                path = stack.enter_context(replacing(save))
                job.on_audio = stack.enter_context(wav_writer(path, HEAR_RATE))
            run(_measure(job, plan, results))
            if page:
                page.write_text(render(job, results), encoding="utf-8", errors="replace")
    except (AudioFileError, CallError, ClipListError) as error:
        raise click.ClickException(printable(str(error))) from None
    if as_json:
        click.echo(json.dumps(results.as_json(), indent=2))
    else:
        print_summary(RunSummary(results))
    sys.exit(EXIT_STATUS[results.as_json().get("verdict", "passed")])


def _replay(url: str, path: Path, addresses: tuple[str, ...], as_json: bool) -> None:
    """Replay a recording's caller, and print the comparison."""
    from ..probe.base_caller import CallError
    from ..probe.replay import ReplayCaller, ReplayResult
    from ..probe.replay_source import ReplaySource, ReplaySourceError
    from ..probe.reporting.comparison import print_replay
    from ..probe.reporting.summary import printable

    context = click.get_current_context()
    if others := [
        one.opts[0]
        for one in context.command.params
        if one.name not in _REPLAY_PARAMETERS
        and context.get_parameter_source(one.name or "") is ParameterSource.COMMANDLINE
    ]:
        raise click.UsageError(
            f"--replay can't be used with {', '.join(others)}. "
            "It takes only --json and --media-address."
        )

    async def call(source: ReplaySource) -> ReplayResult:
        with _progress("Replaying", source.duration_ms // 1000 + 1) as advance:
            async with ReplayCaller(url, addresses, next(iter(server_keys()), "")) as caller:
                return await caller.replay(source, advance)

    try:
        result = run(call(ReplaySource.read(path)))
    except (CallError, ReplaySourceError) as error:
        raise click.ClickException(printable(str(error))) from None
    if as_json:
        click.echo(json.dumps(result.as_json(), indent=2))
    else:
        print_replay(result)


def _check(plan: _Plan, limits: list[Limit], wavs: tuple[Path, ...], outputs: list[Path]) -> None:
    """Refuse a run that would overwrite its input, or could not measure what it is asked to."""
    from ..probe.clips import LIST_NAME

    inputs = {path.resolve() for path in wavs} | {clip.path for clip in plan.clips}
    written = {path.resolve() for path in outputs if path.name != LIST_NAME}
    if len(written - inputs) < len(outputs):
        raise click.UsageError("--save or --report would overwrite the other, or an input file.")
    if plan.calls and plan.clips and not any(clip.labels.is_turn for clip in plan.clips):
        raise click.UsageError("--calls needs clips that are turns, which have no `interrupts`.")
    for limit in limits:
        if needed := _lacking(plan, limit):
            raise click.UsageError(f"--limit {limit.name} needs {needed}.")


def _lacking(plan: _Plan, limit: Limit) -> str | None:
    """Return what the run lacks to measure a limit's figure, or None if it lacks nothing."""
    from ..probe.clips import lacking_labels

    if limit.name == "capacity":
        is_enough = plan.ramp and plan.calls and plan.calls >= limit.value
        return None if is_enough else "--ramp and at least as many --calls"
    if limit.needs_clips:
        if plan.calls or not plan.clips:
            return "--clips without --calls"
        return lacking_labels(limit.name.split(".")[1], plan.clips)
    if not limit.needs_load:
        return None if plan.rounds else "at least one round"
    if not plan.calls:
        return "--calls"
    if limit.is_on("load.first_audio_ms") and plan.clips:
        return "muted callers, so no --clips"
    if limit.is_on("load.voice_to_voice_ms") or limit.is_on("load.talked_over"):
        return None if plan.clips else "--clips"
    return None


async def _measure(job: "Probe", plan: _Plan, results: "Results") -> None:
    from ..probe.load import MAX_LOAD_CLIPS, Load
    from ..probe.reporting.summary import LEVEL_WORDS
    from ..probe.trials import ClipProbe

    if plan.rounds:
        with _progress("Calling", plan.rounds) as advance:
            job.on_round = advance
            results.rounds = await job.run(plan.rounds)
            results.was_locked |= job.was_locked
    if plan.calls:
        turns = [clip for clip in plan.clips if clip.labels.is_turn]
        turns = random.sample(turns, min(len(turns), MAX_LOAD_CLIPS))
        click.echo(f"Measuring each level of calls for {plan.seconds} s", err=True)
        load = Load(
            job.url, plan.seconds, job.addresses, job.key, clips=[one.read() for one in turns]
        )
        load.on_level = lambda level: click.echo(
            f"{level.calls:5} {LEVEL_WORDS[level.verdict]}", err=True
        )
        results.levels = await load.ramp(plan.calls) if plan.ramp else [await load.hold(plan.calls)]
        results.was_locked |= load.was_locked
    elif plan.clips:
        with _progress("Playing clips", len(plan.clips)) as advance:
            player = ClipProbe(job.url, job.addresses, job.key, on_outcome=lambda _: advance())
            results.clips = await player.run(plan.clips)
            results.clip_errors = player.errors
            results.was_locked |= player.was_locked


@contextmanager
def _progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function that advances a bar. Only that redraws it, so it delays no measurement."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.update(task, advance=1, refresh=True)
