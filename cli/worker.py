"""The internal program that `voxline serve --workers` starts for each worker."""

import json
import sys

import click

from ..runtime.process import start_logging
from ..server.cluster.slot import WorkerSlot
from ..server.cluster.worker import end_with_supervisor
from ..server.run_workers import run_worker
from .agent_flags import make_service, reporting_errors


def main() -> None:
    start_logging()
    given = json.loads(sys.stdin.readline())
    slot = WorkerSlot(**given["slot"])
    end_with_supervisor(slot)
    try:
        with reporting_errors():
            run_worker(make_service(given["flags"], slot), slot)
    except click.ClickException as error:
        slot.error_file.write_text(error.message)  # The supervisor prints it, and only once.
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
