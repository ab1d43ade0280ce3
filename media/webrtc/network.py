"""How callers reach a server's media."""

import ipaddress
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from aiortc.rtp import RtpPacket

from ..addresses import check_addresses, local_addresses
from ..audio import Samples
from .peer import Peer
from .shared_port import PortSocket, open_port


class Network:
    def __init__(
        self, addresses: Sequence[str] = (), port: int | None = None, public: Sequence[str] = ()
    ) -> None:
        """Without a `port`, each call takes any. Raises ValueError."""
        check_addresses(addresses)
        if port is not None and not 0 < port < 0x10000:
            raise ValueError("--udp-port is from 1 to 65535.")
        try:
            self.public = [str(ipaddress.ip_address(address)) for address in public]
        except ValueError:
            raise ValueError("--public-address is an IP address, not a name.") from None
        self.addresses, self.port = addresses, port
        self._sockets: list[PortSocket] = []

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Raises OSError if the port can't be had."""
        if self.port:
            self._sockets = await open_port(self.addresses or local_addresses(), self.port)
        try:
            yield
        finally:
            for one in self._sockets:
                one.transport.close()

    def peer(
        self,
        next_frame: Callable[[], Samples | None] | None,
        on_packet: Callable[[RtpPacket], None] | None,
    ) -> Peer:
        return Peer(self.addresses, next_frame, on_packet, self._sockets, self.public)
