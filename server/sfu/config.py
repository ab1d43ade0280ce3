"""Parses the SFUs that the operator names, and finds the room that a request means on one."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from yarl import URL

from ...agent.events import RequestError
from ..http.call_data import Metadata
from .bridge import Room
from .janus import Janus
from .janus_rooms import JanusRoom
from .rtp_room import RtpRoom
from .whip_room import WhipEndpoint, WhipRoom

LEAVE_EMPTY_S = 900.0
_JANUS = ("audiobridge", "videoroom")
_KINDS = ["audiobridge"], ["videoroom"], ["rtp"], ["whep", "whip"]
_FORMS = "audiobridge:URL, videoroom:URL, whip:URL together with whep:URL, or rtp:HOST:PORT"
_RTP = re.compile(r"\[?(.+?)\]?:(\d{1,5})(?:-(\d{1,5}))?")
_RTP_FIELDS = {"port", "local_port", "payload_type", "ssrc"}


class RoomRequest(BaseModel):
    """Where on an SFU the agent is to go."""

    model_config = ConfigDict(extra="forbid", strict=True)

    # It may become part of a URL, where it must stay one segment.
    room: (
        Annotated[str, Field(pattern=r"^\w[\w.-]{0,127}$")]
        | Annotated[int, Field(ge=0, lt=2**63)]
        | None
    ) = None
    pin: Annotated[str, Field(max_length=256)] | None = None
    room_token: Annotated[str, Field(max_length=256)] | None = None
    display: Annotated[str, Field(max_length=128)] = "Voxline"
    port: int | None = None
    local_port: Annotated[int, Field(ge=1024, le=65535)] | None = None
    payload_type: Annotated[int, Field(ge=96, le=127)] = 111
    ssrc: Annotated[int, Field(gt=0, lt=2**32)] = 0x564F584C


class BridgeRequest(RoomRequest):
    """A room, and what holds for the call in it."""

    metadata: Metadata | None = None
    leave_empty_seconds: Annotated[float, Field(ge=0)] | None = LEAVE_EMPTY_S
    """JSON has no infinity, so there null asks the agent to stay."""


@dataclass(frozen=True)
class Sfu:
    addresses: dict[str, str] = field(repr=False)
    """Its address for each kind, such as `whip`."""
    env_prefix: str
    """The prefix of the environment variables that hold its secrets."""

    @classmethod
    def parse(cls, specs: Sequence[str], env_prefix: str = "VOXLINE_SFU") -> "Sfu":
        """Parse one `KIND:ADDRESS`, or the pair for WHIP and WHEP. Raises ValueError."""
        addresses = {kind: rest for kind, _, rest in (spec.partition(":") for spec in specs)}
        kinds = sorted(addresses)
        if len(kinds) != len(specs) or kinds not in _KINDS:
            raise ValueError(f"An SFU is {_FORMS}.")
        has_token = any(os.environ.get(f"{env_prefix}_{t}") for t in ("TOKEN", "WHEP_TOKEN"))
        for kind, address in addresses.items():
            if kind == "rtp":
                _ports(address)
            else:
                _check_url(kind, address, has_token)
        return cls(addresses, env_prefix)

    def room(self, asked: RoomRequest, media_addresses: Sequence[str]) -> Room:
        """Return the room that is asked for, without joining it. Raises RequestError."""
        if "rtp" in self.addresses:
            return self._rtp_room(asked)
        if "whip" in self.addresses:
            return self._whip_room(asked, media_addresses)
        [(plugin, url)] = self.addresses.items()
        _check_fields(asked, {"room", "pin", "room_token", "display"}, needs="room")
        room = str(asked.room)
        # Janus's room ids are integers by default, so send one if the name is a valid integer.
        key = int(room) if re.fullmatch(r"[1-9][0-9]*", room) and int(room) < 2**63 else room
        keys = {k: v for k, v in (("pin", asked.pin), ("token", asked.room_token)) if v}
        connect = partial(Janus, url, self._secret("TOKEN"), self._secret("SECRET"))
        name = f"{plugin} room {room} at {URL(url).origin()}"
        return JanusRoom(
            name, (plugin, url, room), plugin, connect, key, keys, asked.display, media_addresses
        )

    def _whip_room(self, asked: RoomRequest, media_addresses: Sequence[str]) -> Room:
        has_rooms = any("{room}" in url for url in self.addresses.values())
        _check_fields(asked, {"room"} if has_rooms else set(), needs="room" if has_rooms else None)
        whip, whep = (
            self.addresses[k].replace("{room}", str(asked.room)) for k in ("whip", "whep")
        )
        token = self._secret("TOKEN")
        ends = (
            WhipEndpoint("WHIP", whip, token),
            WhipEndpoint("WHEP", whep, self._secret("WHEP_TOKEN") or token),
        )
        # A hosted SFU's path is often its key.
        name = f"{f'room {asked.room}' if has_rooms else 'the stream'} at {URL(whip).origin()}"
        return WhipRoom(name, whip, *ends, media_addresses)

    def _rtp_room(self, asked: RoomRequest) -> Room:
        host, ports = _ports(self.addresses["rtp"])
        _check_fields(asked, _RTP_FIELDS, needs="port" if len(ports) > 1 else None)
        if (port := ports[0] if asked.port is None else asked.port) not in ports:
            raise RequestError("invalid_request", f"port: from {ports[0]} to {ports[-1]}.")
        name = f"RTP port {port} of {host}"
        return RtpRoom(
            name, (host, port), host, port, asked.local_port or 0, asked.payload_type, asked.ssrc
        )

    def _secret(self, what: str) -> str:
        return os.environ.get(f"{self.env_prefix}_{what}", "").strip()


def named_sfus(specs: Sequence[str]) -> dict[str, Sfu]:
    """Parse each `--sfu NAME=KIND:ADDRESS`. Raises ValueError."""
    by_name: dict[str, list[str]] = {}
    for spec in specs:
        if not (parts := re.fullmatch(r"([a-z][a-z0-9_]*)=(.+)", spec)):
            raise ValueError(f"--sfu is a lower-case name, '=', and {_FORMS}.")
        by_name.setdefault(parts[1], []).append(parts[2])
    return {name: Sfu.parse(own, f"VOXLINE_SFU_{name.upper()}") for name, own in by_name.items()}


def _check_url(kind: str, address: str, has_token: bool) -> None:
    schemes = ("http", "https", *(("ws", "wss") if kind in _JANUS else ()))
    try:
        url = URL(address)
        is_valid = url.scheme in schemes and url.host and "{" not in url.raw_authority
    except ValueError:
        is_valid = url = None
    if not (url and is_valid):
        raise ValueError(f"{kind}: Give a URL with one of {', '.join(schemes)}, and a fixed host.")
    if kind not in _JANUS and has_token and (url.user or url.password):
        raise ValueError(f"{kind}: Give a password in the URL or a token, not both.")


def _ports(address: str) -> tuple[str, range]:
    parts = _RTP.fullmatch(address)
    if not parts or not 0 < int(parts[2]) <= int(parts[3] or parts[2]) < 2**16:
        raise ValueError("rtp: Give HOST:PORT, or HOST:FIRST-LAST.")
    return parts[1], range(int(parts[2]), int(parts[3] or parts[2]) + 1)


def _check_fields(asked: RoomRequest, allowed: set[str], needs: str | None) -> None:
    named = asked.model_fields_set & set(RoomRequest.model_fields)
    given = {name for name in named if getattr(asked, name) is not None}
    if useless := sorted(given - allowed):
        raise RequestError("invalid_request", f"{', '.join(useless)}: of no use with this SFU.")
    if needs and needs not in given:
        raise RequestError("invalid_request", f"{needs}: this SFU needs one.")
