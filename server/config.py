"""The flags of `voxline serve` as typed settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, TypeVar

from ..agent.models.settings import ModelSettings
from .calls.limits import Limits

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """How clients, SFUs and other replicas reach the server. The fields are named after flags."""

    media_address: str | Sequence[str] = ()
    public_address: str | Sequence[str] = ()
    udp_port: int | None = None
    ice_server: str | Sequence[str] = ()
    allow_origin: str | Sequence[str] = ()
    sfu: str | Sequence[str] = ()
    replica_url: str | None = None


@dataclass(frozen=True)
class ServerConfig:
    limits: Limits
    models: ModelSettings
    network: NetworkSettings
    record: str | Path | None = None

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        """Sort flags into their groups, and ignore any others. Raises ValueError."""
        groups = pick(Limits, flags), pick(ModelSettings, flags), pick(NetworkSettings, flags)
        return cls(*groups, flags.get("record"))


def flag_names(*groups: Any) -> set[str]:
    return {field.name for group in groups for field in fields(group)}


def pick(group: type[T], flags: Mapping[str, Any]) -> T:
    """Build the dataclass `group` from the flags that it has fields for."""
    return group(**{name: flags[name] for name in flag_names(group) & flags.keys()})
