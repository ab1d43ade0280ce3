"""Finds and checks the local addresses that carry media."""

import ipaddress
import socket
from collections.abc import Sequence

import ifaddr


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def local_addresses() -> list[str]:
    """Return every address that a peer could reach, plus loopback, which needs no network."""
    found = [
        ip.ip if isinstance(ip.ip, str) else ip.ip[0]
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) or not ip.ip[2]  # Link-local IPv6 needs a scope; SDP has none.
    ]
    return [*(address for address in found if not is_loopback(address)), "127.0.0.1"]


def check_addresses(addresses: Sequence[str]) -> None:
    """Raise ValueError unless each is an address of this machine. aioice would just skip it."""
    for address in addresses:
        try:
            ip = ipaddress.ip_address(address)
            if ip.is_unspecified or ip.is_multicast:
                raise ValueError
            family = socket.AF_INET if ip.version == 4 else socket.AF_INET6
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.bind((address, 0))
        except (ValueError, OSError):
            message = f"{address!r} is not an IP address of this machine"
            raise ValueError(f"{message}, which has {', '.join(local_addresses())}.") from None
