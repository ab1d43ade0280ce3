"""The STUN and TURN servers that clients are told of. The server itself contacts none."""

import base64
import hmac
import re
import secrets
import time
from collections.abc import Sequence

from aiohttp import web

from ..http.messages import Json

CREDENTIAL_S = 600  # This limits only new relays. One that exists lasts for the whole call.
ICE_URL = re.compile(
    r"(?P<scheme>stun|turns?):(?P<host>[\w.-]+|\[[0-9a-f:]+\])(?::(?P<port>\d{1,5}))?"
    r"(?:\?transport=(?P<transport>udp|tcp))?",
    re.ASCII,
)


class IceServers:
    def __init__(self, urls: Sequence[str] = (), turn_secret: str = "") -> None:
        """Raises ValueError if a URL is wrong, or if TURN lacks its secret."""
        for url in urls:
            if not (parts := ICE_URL.fullmatch(url)) or int(parts["port"] or 1) > 65535:
                raise ValueError("--ice-server is like stun:HOST or turn:HOST:3478?transport=tcp.")
            if url.startswith("turn") and not turn_secret:
                raise ValueError("A TURN server needs its shared secret in VOXLINE_TURN_SECRET.")
        self._urls, self._secret = urls, turn_secret.encode()

    def for_client(self) -> list[Json]:
        """List the servers, with expiring credentials as coturn's `use-auth-secret` checks them."""
        username = f"{int(time.time()) + CREDENTIAL_S}:{secrets.token_hex(6)}"
        password = base64.b64encode(hmac.digest(self._secret, username.encode(), "sha1")).decode()
        login = {"username": username, "credential": password}
        return [{"urls": url, **(login if url.startswith("turn") else {})} for url in self._urls]

    def links(self) -> list[str]:
        """List the servers as WHIP's `Link` headers."""
        return [
            f'<{server.pop("urls")}>; rel="ice-server"'
            + "".join(f'; {name}="{value}"' for name, value in server.items())
            for server in self.for_client()
        ]


ICE_SERVERS = web.AppKey("ice_servers", IceServers)
