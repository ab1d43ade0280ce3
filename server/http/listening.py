"""The address and the TLS certificate on which a standalone server takes HTTP."""

import errno
import os
import ssl
from dataclasses import dataclass

from aiohttp import web

from ...media.addresses import is_loopback
from ...runtime.keys import server_keys


class ListenError(Exception):
    """A port can't be listened on."""


@dataclass(frozen=True, kw_only=True)
class Listening:
    """The fields are flags of `voxline serve`. Raises ValueError."""

    host: str = "127.0.0.1"
    port: int = 8080
    tls_cert: str | None = None
    tls_key: str | None = None
    no_auth: bool = False

    def __post_init__(self) -> None:
        if self.is_private and not is_loopback(self.host):
            raise ValueError(
                f"On {self.host or 'all addresses'}, anyone who can reach the server could use it. "
                "Set VOXLINE_API_KEY, or allow that with --no-auth."
            )
        self._tls()

    @property
    def is_private(self) -> bool:
        """Whether only this machine may use the server: it has no key, and no --no-auth."""
        return not (self.no_auth or server_keys())

    async def start(self, runner: web.AppRunner) -> str:
        """Start listening, and return the page's address. Raises ListenError."""
        try:
            await web.TCPSite(runner, self.host, self.port, ssl_context=self._tls()).start()
        except (OSError, UnicodeError) as error:
            code = getattr(error, "errno", None) or 0
            if code == errno.EADDRINUSE:
                advice = "Choose another with --port."
                raise ListenError(f"Port {self.port} is in use. {advice}") from error
            if code == errno.EACCES:
                advice = "Ports under 1024 need root, or CAP_NET_BIND_SERVICE."
                raise ListenError(f"Port {self.port} is not allowed. {advice}") from error
            cause, where = os.strerror(code) if code > 0 else error, f"{self.host}:{self.port}"
            raise ListenError(f"Can't listen on {where}: {cause}. Check --host.") from error
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        shown = f"[{shown}]" if ":" in shown else shown
        return f"{'https' if self.tls_cert else 'http'}://{shown}:{runner.addresses[0][1]}"

    def _tls(self) -> ssl.SSLContext | None:
        if not self.tls_cert:
            if self.tls_key:
                raise ValueError("--tls-key needs --tls-cert.")
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            cause = (
                "they are no matching pair" if isinstance(error, ssl.SSLError) else error.strerror
            )
            advice = "Give a PEM certificate and its key, without a password."
            raise ValueError(f"--tls-cert, --tls-key: {cause}. {advice}") from None
        return context
