"""What a caller with TURN credentials can reach through Compose's coturn, and what it shows."""

import asyncio
import contextlib
import socket
from pathlib import Path

import internet
import psutil
import pytest
from aioice import turn
from internet import SERVER, UDP_PORT

from support.deployed import SECRET, coturn
from support.process import missing
from support.waiting import WAIT_S
from voxline.server.transports.ice import IceServers


@pytest.fixture
def net():
    with contextlib.ExitStack() as stack:
        try:
            yield stack.enter_context(internet.internet())
        except OSError:
            missing("ip and nft, and the right to make a network namespace")


def listener(host, port):
    """A service on every address of the server's machine."""
    with host.entered():
        service = socket.socket(type=socket.SOCK_DGRAM)
    service.bind(("0.0.0.0", port))
    service.setblocking(False)
    return service


@contextlib.asynccontextmanager
async def relay_from(host):
    [login] = IceServers([f"turn:{SERVER}"], SECRET).for_client()
    with host.entered():
        relay, _ = await turn.create_turn_endpoint(
            asyncio.DatagramProtocol, (SERVER, 3478), login["username"], login["credential"]
        )
    with contextlib.closing(relay):
        yield relay


@pytest.mark.parametrize("workers", [1, 2])
async def test_a_caller_reaches_only_the_media_ports(net, workers):
    ports = [UDP_PORT - 1, UDP_PORT + workers, *range(UDP_PORT, UDP_PORT + workers)]
    async with contextlib.AsyncExitStack() as stack, asyncio.timeout(WAIT_S):
        stack.enter_context(coturn(net.server, VOXLINE_WORKERS=str(workers)))
        services = [stack.enter_context(listener(net.server, port)) for port in ports]
        # coturn has one thread here, and gets the packets for the other ports first.
        for port in ports:
            relay = await stack.enter_async_context(relay_from(net.caller))
            relay.sendto(b"hello", (SERVER, port))
        for media in services[2:]:
            assert await asyncio.get_running_loop().sock_recv(media, 100) == b"hello"
        for other in services[:2]:
            with pytest.raises(BlockingIOError):
                other.recv(100)


def test_coturn_shows_no_secret_and_keeps_no_privilege(net):
    with coturn(net.server) as server:
        process = psutil.Process(server.process.pid)
        assert SECRET not in str([process.cmdline(), process.environ(), server.log])
        settings = Path(process.cmdline()[2])
        assert settings.stat().st_mode & 0o077 == 0
        assert process.username() == "nobody"
        assert "CapPrm:\t0000000000000000" in Path(f"/proc/{process.pid}/status").read_text()
