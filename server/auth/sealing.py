"""Encrypts call ids and client secrets, so that only the server can read or forge them."""

import contextlib
import hashlib
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


class Sealer:
    """The first key seals and any of them opens, so that a key can be rotated without a break."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._ciphers = [AESGCM(_derive_key(key)) for key in keys]

    def seal(self, purpose: bytes, content: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, content, purpose)

    def unseal(self, purpose: bytes, sealed: bytes) -> bytes:
        """Return the content. Raises ValueError."""
        for cipher in self._ciphers:
            with contextlib.suppress(InvalidTag):
                return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], purpose)
        raise ValueError("It was not sealed with one of these keys.")


def _derive_key(key: str) -> bytes:
    # This is slow on purpose: whoever has a call's id can guess at the key without the server.
    return hashlib.scrypt(os.fsencode(key), salt=b"voxline", n=2**14, r=8, p=1, dklen=32)
