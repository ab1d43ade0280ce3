"""Configures the addresses and the UDP port on which callers reach a server's media."""

import ipaddress
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from ..addresses import check_addresses, local_addresses
from ..audio import FrameSource
from ..rtp import PacketHandler
from .peer import Peer
from .shared_port import PortSocket, open_port


class Network:
    """Holds a server's media addresses and shared port, and creates peers that use them."""

    def __init__(
        self, addresses: Sequence[str] = (), port: int | None = None, public: Sequence[str] = ()
    ) -> None:
        """Without a `port`, each call gets a free port of its own. Raises ValueError."""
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
        """Keep the shared port open, if there is one. Raises OSError if it cannot be bound."""
        async with AsyncExitStack() as stack:
            if self.port:
                ports = (open_port(host, self.port) for host in self.addresses or local_addresses())
                self._sockets = [await stack.enter_async_context(port) for port in ports]
            yield

    def peer(self, next_frame: FrameSource | None, on_packet: PacketHandler | None) -> Peer:
        return Peer(self.addresses, next_frame, on_packet, self._sockets, self.public)
