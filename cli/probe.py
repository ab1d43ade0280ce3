"""The `voxline probe` command, which calls a server and reports its latency and capacity."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..media.addresses import check_addresses
from ..media.audio import HEAR_RATE
from ..probe.limits import Limit
from ..probe.results import Results
from ..probe.script import MAX_SENTENCES
from ..runtime.keys import server_keys
from ..runtime.process import run
from .output import OUTPUT_FILE, replacing

if TYPE_CHECKING:
    from ..probe.rounds import Probe

MAX_CALLS = 1000
EXIT_STATUS = {"passed": 0, "failed": 3, "unsure": 4}  # 1 is an error, and 2 a wrong flag.


@click.command()
@click.argument("url")
@click.option(
    "--rounds",
    type=click.IntRange(0, MAX_SENTENCES),
    help="How many times to measure each single-call figure.  [default: 8, or 1 with --calls]",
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
    "limit_flags",
    multiple=True,
    metavar="FIGURE=NUMBER",
    help="Exit with 3 if a figure, such as first_audio_ms.p95 or load.late_percent, is over this, "
    "or if capacity is under it. Repeatable.",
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
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def probe(
    url: str,
    rounds: int | None,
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
    from ..probe.report import render
    from ..probe.rounds import Probe, read_clip
    from ..runtime.endpoint import is_http_url

    if not is_http_url(url):
        raise click.UsageError("Give a URL such as http://127.0.0.1:8080.")
    try:
        check_addresses(addresses)
        limits = [Limit.parse(text) for text in limit_flags]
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
    for limit in limits:
        if limit.name == "capacity" and not (ramp and calls and calls >= limit.value):
            raise click.UsageError("--limit capacity needs --ramp and at least as many --calls.")
        if not (calls if limit.needs_load else rounds):
            needed = "--calls" if limit.needs_load else "at least one round"
            raise click.UsageError(f"--limit {limit.name} needs {needed}.")
    results = Results(is_ramp=ramp, limits=limits)
    try:
        job = Probe(url, list(map(read_clip, wavs)), addresses, next(iter(server_keys()), ""))
        with ExitStack() as stack:
            page = report and stack.enter_context(replacing(report))
            if save:
                path = stack.enter_context(replacing(save))
                job.on_audio = stack.enter_context(wav_writer(path, HEAR_RATE))
            run(_measure(job, results, rounds, calls, seconds or 30))
            if page:
                page.write_text(render(job, results), encoding="utf-8", errors="replace")
    except (AudioFileError, CallError) as error:
        raise click.ClickException(str(error)) from None
    if as_json:
        click.echo(json.dumps(results.as_json(), indent=2))
    else:
        _print(results)
    sys.exit(EXIT_STATUS[results.as_json().get("verdict", "passed")])


async def _measure(
    job: "Probe", results: Results, rounds: int, calls: int | None, seconds: int
) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from ..probe.load import Load

    if rounds:
        console = Console(stderr=True)
        # The bar is redrawn only between rounds, so that it can't delay a measurement.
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


def _print(results: Results) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table

    for title, ([first, *others], *rows) in results.tables().items():
        columns = (Column(header, justify="right") for header in others)
        table = Table(first, *columns, box=SIMPLE_HEAD, title=f"  {title}", title_justify="left")
        for row in rows:
            table.add_row(*row)
        Console().print(table)
    for line in results.findings():
        click.echo(f"  {line}")
