"""The `voxline doctor` command."""

import sys
from typing import Any

import click

from ..runtime.process import run
from .serve import serve, set_up

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


@click.command(params=serve.params)
def doctor(workers: int, **flags: Any) -> None:
    """Check what `voxline serve` would need with the same flags, and say what to mend."""
    from ..server.doctor import examine

    async def report() -> bool:
        has_failed = False
        async for level, part, text in examine(service, listening, workers):
            click.echo(f"{click.style(f'{level:4}', fg=_COLOURS[level])}  {part}: {text}")
            has_failed |= level == "FAIL"
        return has_failed

    service, listening = set_up(workers, flags)
    sys.exit(int(run(report())))
