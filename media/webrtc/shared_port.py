"""Shares one UDP port among all calls, so a firewall or a NAT has only one to let through."""

import asyncio
import contextlib
import socket
import struct
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from aioice import stun

Address = tuple[str, int]

MAX_ROUTES = 256  # Each connection may hold this many addresses and open STUN checks.
IN_USE_S = 2.0
RECEIVE_BUFFER_BYTES = 4 * 2**20
_STUN_COOKIE = b"\x21\x12\xa4\x42"


class PortTransport:
    """One connection's view of the shared socket. aioice uses it as a datagram transport."""

    def __init__(self, port: "PortSocket", protocol: Any, username: str, password: str) -> None:
        self._port, self.protocol, self.password = port, protocol, password.encode()
        self._keys: deque[object] = deque()
        self._username, self._is_open = username, True
        self.heard_at = 0.0
        port.routes[username] = self

    def claim(self, key: Address | bytes) -> None:
        """Route packets from that address, or the answer to that STUN check, to this transport."""
        if self._port.routes.get(key) is not self:
            self._port.routes[key] = self
            self._keys.append(key)
            if len(self._keys) > MAX_ROUTES:
                # Checks continue for the whole call, so evict them before the call's address.
                oldest = next((k for k in self._keys if isinstance(k, bytes)), self._keys[0])
                self._keys.remove(oldest)
                self._release(oldest)

    def sendto(self, data: bytes, address: Address) -> None:
        if self._is_open:
            if _is_stun(data) and _is_request(data):
                self.claim(data[8:20])
            self._port.transport.sendto(data, address)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            for key in (self._username, *self._keys):
                self._release(key)
            asyncio.get_running_loop().call_soon(self.protocol.connection_lost, None)

    def _release(self, key: object) -> None:
        if self._port.routes.get(key) is self:
            del self._port.routes[key]


class PortSocket(asyncio.DatagramProtocol):
    """Listens on one local address, and routes each datagram to its connection."""

    transport: asyncio.DatagramTransport

    def __init__(self, address: str) -> None:
        self.address, self.port = address, 0
        self.routes: dict[object, PortTransport] = {}

    def datagram_received(self, data: bytes, addr: tuple[str | Any, int]) -> None:
        # Anyone can send to this port, and junk must not fill the log.
        with contextlib.suppress(ValueError, struct.error):
            if not _is_stun(data):
                route = self.routes.get(addr[:2])
            elif _is_request(data):
                route = self._route_check(data, (addr[0], addr[1]))
            else:
                route = self.routes.get(data[8:20])
            if route:
                route.heard_at = time.monotonic()
                route.protocol.datagram_received(data, addr)

    def _route_check(self, data: bytes, sender: Address) -> PortTransport | None:
        """Route a STUN check, and claim its sender's address if the check has the password. If our
        own checks could claim one, a caller could steal another's packets by offering it."""
        check = stun.parse_message(data)
        route = self.routes.get(check.attributes.get("USERNAME", "").partition(":")[0])
        if not (route and check.check_message_integrity(route.password)):
            return None
        owner = self.routes.get(sender, route)
        if owner is not route and time.monotonic() < owner.heard_at + IN_USE_S:
            return None  # Two calls from one address are indistinguishable. The first keeps it.
        route.claim(sender)
        return route


@contextlib.asynccontextmanager
async def open_port(address: str, port: int) -> AsyncIterator[PortSocket]:
    """Bind the shared port on one local address. Raises OSError."""
    shared, loop = PortSocket(address), asyncio.get_running_loop()
    shared.transport, _ = await loop.create_datagram_endpoint(lambda: shared, (address, port))
    with contextlib.closing(shared.transport):
        raw = shared.transport.get_extra_info("socket")
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        shared.port = raw.getsockname()[1]
        yield shared


def _is_stun(data: bytes) -> bool:
    return len(data) >= 20 and data[0] < 2 and data[4:8] == _STUN_COOKIE


def _is_request(data: bytes) -> bool:
    return data[:2] == b"\x00\x01"
