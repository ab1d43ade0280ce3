"""Who may use the server: holders of its keys, and of the short-lived secrets that those mint."""

from collections.abc import Sequence
from dataclasses import dataclass

from aiohttp import web

from ..http.errors import HttpError
from ..realtime.params import SessionParams
from .client_secrets import PREFIX, ClientSecrets, digest_of

_KEY_PROTOCOL = "openai-insecure-api-key."  # A browser's WebSocket can't set a header.


@dataclass(frozen=True)
class Principal:
    token: bytes = b""
    """A digest of what they showed."""
    session: SessionParams | None = None


class Access:
    """With no keys, everyone is the operator."""

    def __init__(self, keys: Sequence[str], secrets: ClientSecrets) -> None:
        self._keys, self.secrets = set(map(digest_of, keys)), secrets

    def operator(self, request: web.Request) -> None:
        if self._keys and digest_of(token_of(request)) not in self._keys:
            raise HttpError(401, "invalid_api_key", "Send the server's key as a Bearer token.")

    def caller(self, request: web.Request) -> Principal:
        """Someone who may place calls and ask for speech."""
        token = token_of(request)
        if token.startswith(PREFIX):  # Even with no keys, since its session matters.
            return Principal(digest_of(token), self.secrets.session_of(token))
        self.operator(request)
        return Principal(digest_of(token))

    def owner(self, request: web.Request, principal: Principal | None) -> None:
        """Whoever placed a call keeps its use, after their secret has expired too."""
        if not principal or principal.token != digest_of(token_of(request)):
            self.operator(request)


ACCESS = web.AppKey("access", Access)


def token_of(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    offered = map(str.strip, request.headers.get("Sec-WebSocket-Protocol", "").split(","))
    return next((p.removeprefix(_KEY_PROTOCOL) for p in offered if p.startswith(_KEY_PROTOCOL)), "")
