"""Simulates a caller's machine, a router and a server with network namespaces. It needs root."""

import asyncio
import contextlib
import os
import random
import re
import subprocess
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from namespace import NO_LINK_LOCAL, Host, new_host

CALLER, PUBLIC, SERVER = "10.78.0.2", "10.78.0.1", "10.79.0.2"
UDP_PORT = 7882


@dataclass
class Internet:
    """Holds the three hosts, and controls the router between the caller and the server."""

    caller: Host
    router: Host
    """PUBLIC is its address. Until it is given rules, it passes everything."""
    server: Host

    def rules(self, forward: str = "", dnat: str = "") -> None:
        """Replaces the router's nftables rules."""
        self.router.run(
            ["nft", "-f", "-"],
            f"""
            flush ruleset
            table ip router {{
                chain passing {{ type filter hook forward priority 0; {forward}
                }}
                chain arriving {{ type nat hook prerouting priority -100; {dnat}
                }}
            }}
            """,
        )

    def forward_only(self, tcp: str = "", udp: str = "") -> None:
        """Makes the router a NAT that forwards only these ports of PUBLIC to the server."""
        ports = {"tcp": tcp, "udp": udp}
        dnat = [
            f"ip daddr {PUBLIC} {k} dport {{ {p} }} dnat to {SERVER};"
            for k, p in ports.items()
            if p
        ]
        self.rules("ct status dnat accept; drop", " ".join(dnat))

    def move_caller(self, old: str, new: str) -> None:
        self.caller.ip(f"address del {old}/24 dev out", f"address add {new}/24 dev out")
        self.caller.ip(f"route replace default via {PUBLIC}")


@contextlib.contextmanager
def internet() -> Iterator[Internet]:
    """Creates and connects the three hosts. Raises OSError unless run as root."""
    with new_host() as caller, new_host() as router, new_host() as server:
        for name, host, address in (("caller", caller, CALLER), ("server", server, SERVER)):
            gateway = f"{address[:-1]}1"
            router.ip(
                f"link add {name} type veth peer name out netns /proc/{os.getpid()}/fd/{host.fd}",
                f"address add {gateway}/24 dev {name}",
                f"link set {name} up",
            )
            host.ip(f"link set out {NO_LINK_LOCAL}")
            host.ip(f"address add {address}/24 dev out", "link set out up")
            host.ip(f"route add default via {gateway}")
        with router.entered():
            subprocess.run("echo 1 >/proc/sys/net/ipv4/ip_forward", shell=True, check=True)
        yield Internet(caller, router, server)


class Relay(asyncio.DatagramProtocol):
    """Relays UDP between a server and one caller at a time, with delay, jitter and loss."""

    def __init__(self, server: tuple[str, int], delay_s: float = 0, jitter_s: float = 0) -> None:
        self._server, self._delay_s, self._jitter_s = server, delay_s, jitter_s
        self._caller: Any = None
        self._random = random.Random(0)
        self.drops: Callable[[int], bool] = lambda _: False
        """Given how many packets have gone the same way before, it tells whether to drop one."""
        self.seen, self.dropped = Counter[Any](), 0

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def datagram_received(self, data: bytes, addr: Any) -> None:
        self._caller = self._caller if addr == self._server else addr
        onward = self._caller if addr == self._server else self._server
        if self.drops(self.seen[onward]):
            self.dropped += 1
        else:
            wait_s = self._delay_s + self._random.uniform(-self._jitter_s, self._jitter_s)
            asyncio.get_running_loop().call_later(wait_s, self._pass_on, data, onward)
        self.seen[onward] += 1

    def _pass_on(self, data: bytes, onward: Any) -> None:
        if onward and not self._transport.is_closing():
            self._transport.sendto(data, onward)


@contextlib.asynccontextmanager
async def delaying(net: Internet, delay_s: float, jitter_s: float) -> AsyncIterator[None]:
    """Forces UDP through a relay at PUBLIC, which delays and reorders packets both ways."""
    net.rules("meta l4proto udp drop")
    with net.router.entered():
        transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
            lambda: Relay((SERVER, UDP_PORT), delay_s, jitter_s), local_addr=("0.0.0.0", UDP_PORT)
        )
    with contextlib.closing(transport):
        yield


@contextlib.asynccontextmanager
async def relaying(answer: str, delay_s: float = 0) -> AsyncIterator[tuple[Relay, str]]:
    """Opens a relay to the loopback port in an SDP answer. Yields it, and an answer that names it.

    The server must not be told the caller's candidates, or the two would meet directly.
    """
    [port] = set(re.findall(r"127\.0\.0\.1 (\d+) typ host", answer))
    transport, relay = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Relay(("127.0.0.1", int(port)), delay_s), local_addr=("127.0.0.1", 0)
    )
    with contextlib.closing(transport):
        own_port = transport.get_extra_info("sockname")[1]
        yield relay, answer.replace(f" {port} typ host", f" {own_port} typ host")


def in_bursts(count: int) -> bool:
    """Drops a tenth of the packets, four in a row."""
    return count % 40 >= 36


# Each drops a tenth of UDP, both ways.
_EACH_WAY = 'iifname "{0}" meta l4proto udp {1} drop;'
LOSSES = {
    name: " ".join(_EACH_WAY.format(side, when) for side in ("caller", "server"))
    for name, when in [("random", "numgen random mod 10 0"), ("bursts", "numgen inc mod 40 >= 36")]
}
