"""Writes output files so that a failed command leaves the earlier file unchanged."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `output` only if the block succeeds."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Exiting removes the partial file.
    try:
        with tempfile.TemporaryDirectory(prefix=".voxline", dir=output.parent) as folder:
            yield (partial := Path(folder, "partial"))
            partial.replace(output)
    except OSError as error:
        raise click.ClickException(f"Could not write {output}: {error.strerror}.") from None
