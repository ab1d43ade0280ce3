"""Which process holds a call, written into its id so that only the server can read or forge it."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from yarl import URL

from ...runtime.endpoint import is_http_url

_NONCE_BYTES = 12
_CALL_PREFIX = "rtc_"


class CallLocation(NamedTuple):
    replica: str
    """Its URL. Empty for a server that has no replicas."""
    worker: int = 0


class CallRouter:
    """The first key seals and any of them opens, so that a key can be replaced without a break."""

    def __init__(self, keys: Sequence[str], here: CallLocation) -> None:
        self.here = here
        self._ciphers = [AESGCM(_stretched(key)) for key in keys]

    def seal(self, purpose: bytes, content: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, content, purpose)

    def unseal(self, purpose: bytes, sealed: bytes) -> bytes:
        """Raises ValueError."""
        for cipher in self._ciphers:
            with contextlib.suppress(InvalidTag):
                return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], purpose)
        raise ValueError("It was not sealed with one of these keys.")

    def new_call_id(self) -> str:
        """It starts with the nonce, so the part of it that is logged is random."""
        home = f"{self.here.worker} {self.here.replica}"
        return _CALL_PREFIX + self.seal(b"call", home.encode()).hex()

    def of_call(self, call_id: str) -> CallLocation | None:
        try:
            home = self.unseal(b"call", bytes.fromhex(call_id.removeprefix(_CALL_PREFIX)))
        except ValueError:
            return None
        worker, _, replica = home.decode().partition(" ")
        return CallLocation(replica, int(worker))


def replica_origin(url: str) -> str:
    """Raises ValueError."""
    if not is_http_url(url) or URL(url).path_qs != "/" or "@" in url:
        raise ValueError("--replica-url is like http://10.0.0.5:8080, with no path.")
    return str(URL(url).origin())


def _stretched(key: str) -> bytes:
    """Slowly, since whoever has a call's id can try guesses at the key without the server."""
    return hashlib.scrypt(os.fsencode(key), salt=b"voxline", n=2**14, r=8, p=1, dklen=32)
