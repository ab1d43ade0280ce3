"""What `voxline serve --workers` starts for each worker. It is not a command for users."""

import json
import sys

import click

from ..runtime.process import start_logging
from ..server.cluster.slot import WorkerSlot
from ..server.cluster.worker import end_with_supervisor, run_worker
from .agent_flags import explaining, make_service


def main() -> None:
    start_logging()
    told = json.loads(sys.stdin.readline())
    slot = WorkerSlot(**told["slot"])
    end_with_supervisor(slot)
    try:
        with explaining():
            run_worker(make_service(slot=slot, **told["options"]), slot)
    except click.ClickException as error:
        slot.last_words.write_text(error.message)  # The supervisor says it, once for all.
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
