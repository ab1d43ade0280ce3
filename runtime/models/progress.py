"""Shows how a download is going: as the hub's own bar in a terminal, and otherwise in the log."""

import io
import logging
import sys
from typing import Any

from huggingface_hub.utils.tqdm import tqdm

log = logging.getLogger(__name__)

LOG_EVERY_S = 5.0


def progress_class() -> type[tqdm] | None:
    """Return the `tqdm_class` for a download. The hub's default is silent outside a terminal."""
    return None if sys.stderr and sys.stderr.isatty() else _LoggedProgress


class _LoggedProgress(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.update(
            disable=False,
            file=io.StringIO(),  # This takes the codes that would move a terminal's cursor.
            bar_format="{desc}: {percentage:.0f}% of {total_fmt}{unit}, {remaining} left",
            delay=LOG_EVERY_S,
            mininterval=LOG_EVERY_S,
            miniters=1,
        )
        super().__init__(*arguments, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        # An empty message only wipes the bar. The hub also redraws bars that have barely begun.
        if msg is None and self.format_dict["elapsed"] >= LOG_EVERY_S:
            log.info("%s", str(self))
