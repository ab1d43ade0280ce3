"""The `voxline bridge` command."""

import json
from typing import Any

import click

from .agent_flags import agent_flags, make_service, reporting_errors


@click.command()
@click.argument("specs", metavar="SFU...", nargs=-1, required=True)
@click.option("--room", help="A Janus room, or what takes the place of {room} in the URLs.")
@click.option("--pin", help="The Janus room's PIN.")
@click.option("--room-token", help="For a Janus room with a list of allowed tokens.")
@click.option("--display", help="The agent's name in a Janus room.  [default: Voxline]")
@click.option("--local-port", type=int, help="Where plain RTP is taken.  [default: any]")
@click.option("--payload-type", type=int, help="Of the plain RTP that is sent.  [default: 111]")
@click.option("--ssrc", type=int, help="Of the plain RTP that is sent.  [default: 1448040524]")
@click.option("--metadata", metavar="JSON", help="An object that the agent gets as call.metadata.")
@click.option(
    "--leave-empty-seconds",
    type=float,
    help="Leave once the agent has been alone for this long; inf stays.  [default: 900]",
)
@agent_flags
def bridge(specs: tuple[str, ...], **flags: Any) -> None:
    """Put the agent in a room, until Ctrl-C.

    \b
    SFU is one of:
      audiobridge:URL     Janus's API, as in http://127.0.0.1:8088/janus
      videoroom:URL
      whip:URL whep:URL   where the agent publishes, and where it listens
      rtp:HOST:PORT       plain RTP and RTCP

    A token is read from VOXLINE_SFU_TOKEN, and Janus's API secret from VOXLINE_SFU_SECRET.
    """
    from pydantic import ValidationError

    from ..server.run import run_bridge
    from ..server.sfu.config import BridgeRequest, Sfu

    names = BridgeRequest.model_fields
    given = {name: flags[name] for name in names if flags.get(name) is not None}
    try:
        if "metadata" in given:
            given["metadata"] = json.loads(given["metadata"])
        room = Sfu.parse(specs).room(asked := BridgeRequest(**given), flags["media_address"])
    except json.JSONDecodeError as error:
        raise click.UsageError(f"--metadata is not JSON: {error}.") from None
    except ValidationError as errors:
        error = errors.errors()[0]
        flag = str(error["loc"][0]).replace("_", "-")
        raise click.UsageError(f"--{flag}: {error['msg']}.") from None
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    service = make_service(flags)
    with reporting_errors():
        run_bridge(service, room, asked)
