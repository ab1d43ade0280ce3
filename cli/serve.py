"""The `voxline serve` command."""

import sys
from typing import TYPE_CHECKING, Any

import click

from .agent_flags import agent_flags, flag, list_flag, make_service, reporting_errors

if TYPE_CHECKING:
    from ..server.http.listening import Listening
    from ..server.service import Service


@click.command()
@flag("--host", default="127.0.0.1", help="Address for HTTP.")
@flag("--port", default=8080, type=click.IntRange(0, 65535), help="Port for HTTP; 0 picks one.")
@list_flag(
    "--allow-origin",
    metavar="URL",
    help="Let the pages of this site place calls. Repeatable.",
)
@list_flag(
    "--sfu",
    metavar="NAME=SFU",
    help="An SFU, as for `voxline bridge`, to whose rooms POST /v1/bridges may send the agent. "
    "Repeatable.",
)
@flag("--tls-cert", metavar="FILE", help="Serve HTTPS with this PEM certificate chain.")
@flag("--tls-key", metavar="FILE", help="Its key, if that is in another file.")
@flag("--no-auth", is_flag=True, help="Let others reach a server that has no key.")
@flag("--udp-port", type=int, help="One port for all calls' media.  [default: any, one a call]")
@list_flag(
    "--public-address", metavar="IP", help="Where a NAT forwards the media from. Repeatable."
)
@list_flag(
    "--ice-server",
    metavar="URL",
    help="A stun:, turn: or turns: server for clients. TURN's shared secret is read from "
    "VOXLINE_TURN_SECRET. Repeatable.",
)
@flag(
    "--workers",
    default=1,
    type=click.IntRange(1, 256),
    help="Processes that take calls. Each loads the models, and uses the next --udp-port.",
)
@flag(
    "--replica-url",
    metavar="URL",
    help="Where other replicas reach this one, as in http://10.0.0.5:8080. All need the same "
    "VOXLINE_API_KEY.",
)
@flag(
    "--max-calls",
    type=int,
    help="For each worker. More are refused with 503.  "
    "[default: 100, or fewer if its CPU is estimated to carry fewer talking callers]",
)
@flag("--max-call-minutes", default=240.0, help="A call is hung up after this long.")
@flag("--idle-minutes", default=15.0, help="Or after this long without a word.")
@flag("--drain-seconds", default=30.0, help="How long calls may go on after SIGTERM.")
@agent_flags
def serve(workers: int, **flags: Any) -> None:
    """Serve the call page and take calls.

    Every flag is also VOXLINE_<FLAG> in the environment, with commas between repeated values.
    With VOXLINE_API_KEY set, clients must show that key or a client secret.
    """
    from ..server.run import run_service

    service, listening = set_up(workers, flags)
    with reporting_errors():
        if workers == 1:
            return run_service(service, listening)
        from ..server.cluster.supervisor import Supervisor
        from ..server.run_workers import run_supervisor

        command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
        run_supervisor(service, listening, Supervisor(workers, command, flags))


def set_up(workers: int, flags: dict[str, Any]) -> tuple["Service", "Listening"]:
    from ..server.config import pick
    from ..server.http.listening import Listening

    if workers > 1 and sys.platform == "win32":
        raise click.UsageError("--workers needs Linux or macOS.")
    if (port := flags["udp_port"]) and port <= 0xFFFF < port + workers - 1:
        raise click.UsageError(f"--udp-port leaves no room for {workers} workers' ports.")
    try:
        listening = pick(Listening, flags)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    return make_service(flags), listening
