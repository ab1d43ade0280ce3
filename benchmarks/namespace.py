"""Creates network namespaces, because Janus refuses loopback and no traffic may leave the host."""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

ADDRESS = "10.77.0.1"
# A link-local address would appear 1 to 2 s after its link is up. Chromium takes that for a change
# of network, and drops its requests.
NO_LINK_LOCAL = "addrgenmode none"
_CLONE_NEWNET = 0x40000000
_CURRENT_NAMESPACE = "/proc/thread-self/ns/net"


@dataclass
class Host:
    """Stands for one network namespace, which its file descriptor keeps alive."""

    fd: int

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Moves this thread and its new processes here. Existing sockets keep their namespace."""
        with _restoring_namespace():
            _libc("setns", self.fd, _CLONE_NEWNET)
            yield

    def run(self, command: list[str], text: str = "") -> str:
        with self.entered():
            return subprocess.check_output(command, input=text, text=True)

    def ip(self, *commands: str) -> None:
        self.run(["ip", "-batch", "-"], "\n".join(commands))


@contextlib.contextmanager
def new_host() -> Iterator[Host]:
    """Creates a namespace with only loopback. Raises OSError unless run as root."""
    with _restoring_namespace():
        _libc("unshare", _CLONE_NEWNET)
        host = Host(os.open(_CURRENT_NAMESPACE, os.O_RDONLY))
    try:
        host.ip("link set lo up")
        yield host
    finally:
        os.close(host.fd)


@contextlib.contextmanager
def entered() -> Iterator[str]:
    """Enters a new namespace that has ADDRESS besides loopback."""
    with new_host() as host, host.entered():
        host.ip("link add near type veth peer name far", f"address add {ADDRESS}/24 dev near")
        host.ip(*(f"link set {end} {NO_LINK_LOCAL}" for end in ("near", "far")))
        host.ip("link set near up", "link set far up")
        host.ip("route add default dev near")  # It leads nowhere, but Firefox looks for one.
        yield ADDRESS


@contextlib.contextmanager
def _restoring_namespace() -> Iterator[None]:
    original = os.open(_CURRENT_NAMESPACE, os.O_RDONLY)
    try:
        yield
    finally:
        try:
            _libc("setns", original, _CLONE_NEWNET)
        finally:
            os.close(original)


def _libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
