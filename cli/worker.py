"""What `voxline serve --workers` starts for each worker. It is not a command for users."""

import json
import sys

import click

from ..runtime.process import start_logging
from ..server.cluster.slot import Seat
from ..server.cluster.worker import end_with_supervisor, run_worker
from .agent_flags import explaining, make_service


def main() -> None:
    start_logging()
    told = json.loads(sys.stdin.readline())
    seat = Seat(**told["seat"])
    end_with_supervisor(seat)
    try:
        with explaining():
            run_worker(make_service(seat=seat, **told["options"]), seat)
    except click.ClickException as error:
        seat.last_words.write_text(error.message)  # The supervisor says it, once for all.
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
