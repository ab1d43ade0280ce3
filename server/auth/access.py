"""Checks who may use the server: the holders of its API keys, and of client secrets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from aiohttp import web

from ..http.errors import HttpError
from .client_secrets import PREFIX, ClientSecrets, digest_of

# A browser's WebSocket can't set a header, so it offers its key as a subprotocol. That can't hold
# characters such as "/" and "=", which the second form has percent-encoded.
_KEY_PROTOCOL, _ESCAPED_KEY_PROTOCOL = "openai-insecure-api-key.", "voxline-key."


@dataclass(frozen=True)
class Principal:
    """Whoever made a request."""

    token_digest: bytes = b""
    settings_json: str = ""
    """The settings that their client secret gives their calls."""
    metadata_json: str = field(default="{}", repr=False)
    holds_key: bool = False
    is_vouched_for: bool = False
    """A holder of a key has made their client secret, and so has chosen its settings."""

    @property
    def has_secret(self) -> bool:
        return bool(self.settings_json)


class Access:
    """Each check raises a 401.

    With no keys every route is open, and nobody has the rights that a key gives over an agent.
    """

    def __init__(self, keys: Sequence[str], secrets: ClientSecrets) -> None:
        self._keys, self.secrets = set(map(digest_of, keys)), secrets

    def require_operator(self, request: web.Request) -> None:
        if self._keys and digest_of(token_of(request)) not in self._keys:
            raise HttpError(401, "invalid_api_key", "Send the server's key as a Bearer token.")

    def require_caller(self, request: web.Request) -> Principal:
        """Require a key or a client secret, which may place calls and ask for speech."""
        token = token_of(request)
        if token.startswith(PREFIX):  # Even with no keys, since its settings matter.
            contents = self.secrets.contents_of(token)
            return Principal(digest_of(token), *contents, is_vouched_for=bool(self._keys))
        self.require_operator(request)
        return Principal(digest_of(token), holds_key=self.holds_key(request))

    def holds_key(self, request: web.Request) -> bool:
        return digest_of(token_of(request)) in self._keys

    def check_metadata(self, request: web.Request, metadata: object) -> None:
        """Raise a 403 for metadata without a key, since an agent believes what it says."""
        if metadata and not self.holds_key(request):
            advice = "Start the server with VOXLINE_API_KEY set, and send that key."
            raise HttpError(403, "key_required", f"Only a key's holder may set metadata. {advice}")

    def require_owner(self, request: web.Request, owner: Principal | None) -> None:
        """Require the operator, or the token that placed a call, even after it has expired."""
        if not owner or owner.token_digest != digest_of(token_of(request)):
            self.require_operator(request)


ACCESS = web.AppKey("access", Access)


def token_of(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    for protocol in subprotocols_of(request):
        if protocol.startswith(_KEY_PROTOCOL):
            return protocol.removeprefix(_KEY_PROTOCOL)
        if protocol.startswith(_ESCAPED_KEY_PROTOCOL):
            return unquote(protocol.removeprefix(_ESCAPED_KEY_PROTOCOL))
    return ""


def subprotocols_of(request: web.Request) -> list[str]:
    return [name.strip() for name in request.headers.get("Sec-WebSocket-Protocol", "").split(",")]
