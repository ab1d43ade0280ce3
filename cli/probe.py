"""`voxline probe`."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..probe.script import MAX_SENTENCES
from ..runtime.process import run
from .output import replacing

if TYPE_CHECKING:
    from ..probe.limits import Limit
    from ..probe.measure import Clip
    from ..probe.results import Results
    from ..probe.rounds import Probe

MAX_CALLS = 1000
EXIT_STATUS = {"passed": 0, "failed": 3, "unsure": 4}  # 1 is an error, and 2 a wrong flag.


@click.command()
@click.argument("url")
@click.option(
    "--rounds",
    type=click.IntRange(0, MAX_SENTENCES),
    help="How often to take each figure in one call.  [default: 8, or 1 with --calls]",
)
@click.option(
    "--calls",
    type=click.IntRange(1, MAX_CALLS),
    help="Then hold this many calls at once, each spoken to a third of the time.",
)
@click.option("--ramp", is_flag=True, help="Find the capacity, trying no more than --calls.")
@click.option(
    "--seconds",
    type=click.IntRange(1, 3600),
    help="How long to measure each number of calls.  [default: 30]",
)
@click.option(
    "--limit",
    "limits",
    multiple=True,
    metavar="FIGURE=NUMBER",
    help="Exit with 3 if a figure, such as first_audio_ms.p95 or load.late_percent, is over this, "
    "or if capacity is under it. Repeatable.",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the figures and their plots to this HTML file.",
)
@click.option(
    "--wav",
    "wavs",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The caller's speech. Repeatable.  [default: questions in the server's own voice]",
)
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write what was heard to this WAV file.",
)
@click.option(
    "--media-address",
    "addresses",
    multiple=True,
    metavar="IP",
    help="Use only this local address for media.  [default: loopback for a local URL, else all]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def probe(
    url: str,
    rounds: int | None,
    calls: int | None,
    ramp: bool,
    seconds: int | None,
    limits: tuple[str, ...],
    report: Path | None,
    wavs: tuple[Path, ...],
    save: Path | None,
    addresses: tuple[str, ...],
    as_json: bool,
) -> None:
    """Call the server at URL over WebRTC and report what a caller would experience.

    A URL that ends in /realtime/calls is sent only OpenAI Realtime's standard events.
    """
    from ..media.addresses import check_addresses
    from ..media.audio import HEAR_RATE
    from ..media.files import wav_writer
    from ..probe.base_caller import CallError
    from ..probe.report import render
    from ..probe.results import Results
    from ..probe.rounds import Probe
    from ..runtime.endpoint import is_http_url
    from ..runtime.keys import server_keys

    if not is_http_url(url):
        raise click.UsageError("Give a URL such as http://127.0.0.1:8080.")
    try:
        check_addresses(addresses)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if not calls and (ramp or seconds or rounds == 0):
        raise click.UsageError("--ramp, --seconds and --rounds 0 need --calls.")
    if rounds == 0 and (wavs or save):
        raise click.UsageError("--wav and --save need at least one round.")
    outputs = [path.resolve() for path in (save, report) if path]
    if len(set(outputs) - {path.resolve() for path in wavs}) < len(outputs):
        raise click.UsageError("--save or --report would overwrite the other, or a --wav file.")
    rounds = (1 if calls else 8) if rounds is None else rounds
    results = Results(is_ramp=ramp, limits=[_limit(text, rounds, calls, ramp) for text in limits])
    job = Probe(url, [_clip(path) for path in wavs], addresses, next(iter(server_keys()), ""))
    with ExitStack() as stack:
        page = report and stack.enter_context(replacing(report))
        if save:
            path = stack.enter_context(replacing(save))
            job.on_audio = stack.enter_context(wav_writer(path, HEAR_RATE))
        try:
            run(_measure(job, results, rounds, calls, seconds or 30))
        except CallError as error:
            raise click.ClickException(str(error)) from None
        if page:
            page.write_text(render(job, results), encoding="utf-8", errors="replace")
    if as_json:
        click.echo(json.dumps(results.as_json(), indent=2))
    else:
        _print(results)
    sys.exit(EXIT_STATUS[results.as_json().get("verdict", "passed")])


def _limit(text: str, rounds: int, calls: int | None, ramp: bool) -> "Limit":
    from ..probe.limits import Limit

    try:
        limit = Limit.parse(text)
    except ValueError as error:
        raise click.UsageError(f"--limit: {error}") from None
    if limit.name == "capacity" and not (ramp and calls and calls >= limit.value):
        raise click.UsageError(f"--limit {text} needs --ramp, and --calls of at least as many.")
    if not (calls if limit.needs_load else rounds):
        needed = "--calls" if limit.needs_load else "at least one round"
        raise click.UsageError(f"--limit {text} needs {needed}.")
    return limit


def _clip(path: Path) -> "Clip":
    from ..media.audio import SEND_RATE
    from ..media.files import AudioFileError, read_audio
    from ..probe.measure import Clip
    from ..probe.rounds import MAX_CLIP_S

    try:
        return Clip.of(read_audio(path, SEND_RATE, MAX_CLIP_S))
    except AudioFileError as error:
        raise click.ClickException(str(error)) from None
    except ValueError as error:
        raise click.ClickException(f"Can't use {path}: {error}.") from None


async def _measure(
    job: "Probe", results: "Results", rounds: int, calls: int | None, seconds: int
) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from ..probe.load import Load

    if rounds:
        console = Console(stderr=True)
        # Drawn only between rounds, so that it takes no time from a measurement.
        with Progress(
            console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task("Calling", total=rounds)
            job.on_round = lambda: bar.update(task, advance=1, refresh=True)
            results.rounds = await job.run(rounds)
    if calls:
        click.echo(f"Measuring each level of calls for {seconds} s", err=True)
        load = Load(job.url, seconds, job.addresses, job.key)
        load.on_level = lambda level: click.echo(f"{level.calls:5} {level.verdict}", err=True)
        results.levels = await load.ramp(calls) if results.is_ramp else [await load.hold(calls)]


def _print(results: "Results") -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table

    for title, ([first, *others], *rows) in results.tables().items():
        columns = (Column(head, justify="right") for head in others)
        table = Table(first, *columns, box=SIMPLE_HEAD, title=f"  {title}", title_justify="left")
        for row in rows:
            table.add_row(*row)
        Console().print(table)
    for line in results.findings():
        click.echo(f"  {line}")
