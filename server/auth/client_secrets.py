"""Short-lived keys for browsers, each with the settings and metadata that its calls start with.

Among several processes a secret is sealed and holds its settings, so that any of them can take it.
One that would not fit in a header names the replica that stores its settings.
"""

import base64
import hashlib
import json
import secrets
import sqlite3
import time
import zlib
from pathlib import Path
from typing import NamedTuple

from ..http.errors import HttpError
from .sealing import Sealer

PREFIX = "ek_vx_"  # OpenAI's browser clients take only keys that start with "ek_".
DEFAULT_LIFETIME_S = 600
MAX_SECRET_CHARS = 4096  # aiohttp and nginx take 8 KB in a header, and some proxies that in all.
MAX_KEPT_BYTES = 32 * 2**20
_PAGE_BYTES = 4096


class _Sealed(NamedTuple):
    expires_at: int
    settings_json: str = ""
    replica: str = ""


class ClientSecrets:
    def __init__(
        self, sealer: Sealer | None = None, replica: str = "", file: Path | None = None
    ) -> None:
        """`replica` is this replica's URL. The workers of a machine share one `file`."""
        self._sealer, self._replica = sealer, replica
        # A write holds the file for under a millisecond, and nothing is forced to the disk.
        self._database = sqlite3.connect(file or ":memory:", timeout=5, check_same_thread=False)
        self._database.executescript(f"""
            PRAGMA page_size = {_PAGE_BYTES};
            PRAGMA max_page_count = {MAX_KEPT_BYTES // _PAGE_BYTES};
            PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS kept (digest PRIMARY KEY, expires_at, settings_json);
            CREATE INDEX IF NOT EXISTS by_expiry ON kept (expires_at);
        """)

    def mint(self, settings_json: str, seconds: int, metadata_json: str = "") -> tuple[str, int]:
        """Return a new secret, and the Unix time at which it expires."""
        settings_json += f"\n{metadata_json}" if metadata_json else ""  # Each is one line.
        expires_at = int(time.time()) + seconds
        if not self._sealer:
            secret = PREFIX + secrets.token_hex(20)
        elif len(secret := self._seal(_Sealed(expires_at, settings_json))) <= MAX_SECRET_CHARS:
            return secret, expires_at
        else:
            secret = self._seal(_Sealed(expires_at, replica=self._replica))
        try:
            with self._database:
                self._database.execute("DELETE FROM kept WHERE expires_at <= ?", [time.time()])
                row = digest_of(secret), expires_at, settings_json
                self._database.execute("INSERT INTO kept VALUES (?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            problem = "Too many client secrets are valid at once."
            raise HttpError(503, "too_many_secrets", problem) from None
        return secret, expires_at

    def contents_of(self, secret: str) -> tuple[str, str]:
        """Return the secret's settings and its metadata, each as JSON. Raises a 401."""
        settings_json, _, metadata_json = self._settings_of(secret).partition("\n")
        return settings_json, metadata_json or "{}"

    def replica_of(self, secret: str) -> str:
        """Return the URL of the replica that stores the secret's settings, if only one does."""
        return sealed.replica if (sealed := self._unseal(secret)) else ""

    def _settings_of(self, secret: str) -> str:
        if (sealed := self._unseal(secret)) and sealed.settings_json:
            return sealed.settings_json
        query = "SELECT settings_json FROM kept WHERE digest = ? AND expires_at > ?"
        if not (rows := self._database.execute(query, (digest_of(secret), time.time())).fetchall()):
            raise HttpError(401, "invalid_client_secret", "The client secret has expired.")
        return rows[0][0]

    def _seal(self, content: _Sealed) -> str:
        assert self._sealer
        packed = zlib.compress(json.dumps(content, ensure_ascii=False).encode())
        return _spelled(self._sealer.seal(b"secret", packed))

    def _unseal(self, secret: str) -> _Sealed | None:
        if not self._sealer or not secret.startswith(PREFIX):
            return None
        try:
            sealed = base64.urlsafe_b64decode(secret.removeprefix(PREFIX) + "==")
            packed = self._sealer.unseal(b"secret", sealed)
        except ValueError:
            return None
        if secret != _spelled(sealed):  # Each other spelling would get limits of its own.
            return None
        content = _Sealed(*json.loads(zlib.decompress(packed)))
        return content if time.time() < content.expires_at else None


def _spelled(sealed: bytes) -> str:
    """Return the secret as text. A WebSocket's subprotocol can't hold "="."""
    return PREFIX + base64.urlsafe_b64encode(sealed).decode().rstrip("=")


def digest_of(token: str) -> bytes:
    """Hash a token, so that the time a comparison takes reveals nothing about it."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
