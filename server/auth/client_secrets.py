"""Short-lived keys for browsers, each with the session that its calls start with.

Among several processes a secret is sealed and holds its session, so that any of them can take it.
One that would not fit a header names the replica that keeps its session.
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

from ..cluster.router import CallRouter
from ..http.errors import HttpError
from ..realtime.params import SessionParams

PREFIX = "ek_vx_"  # OpenAI's browser clients take only keys that start with "ek_".
MAX_SECRET_CHARS = 4096  # aiohttp and nginx take 8 KB in a header, and some proxies that in all.
MAX_KEPT_BYTES = 32 * 2**20
_PAGE_BYTES = 4096


class _Sealed(NamedTuple):
    expires_at: int
    session_json: str = ""
    keeper: str = ""


class ClientSecrets:
    def __init__(self, homes: CallRouter | None = None, file: Path | None = None) -> None:
        """The workers of a machine keep theirs in one `file`."""
        self._homes = homes
        # A write holds the file for under a millisecond, and nothing is forced to the disk.
        self._kept = sqlite3.connect(file or ":memory:", timeout=5, check_same_thread=False)
        self._kept.executescript(f"""
            PRAGMA page_size = {_PAGE_BYTES};
            PRAGMA max_page_count = {MAX_KEPT_BYTES // _PAGE_BYTES};
            PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS kept (digest PRIMARY KEY, expires_at, session_json);
            CREATE INDEX IF NOT EXISTS by_expiry ON kept (expires_at);
        """)

    def mint(self, session: SessionParams, seconds: int) -> tuple[str, int]:
        """A secret, and when it expires."""
        expires_at = int(time.time()) + seconds
        session_json = session.model_dump_json(exclude_unset=True)
        if not self._homes:
            secret = PREFIX + secrets.token_hex(20)
        elif len(secret := self._seal(_Sealed(expires_at, session_json))) <= MAX_SECRET_CHARS:
            return secret, expires_at
        else:
            secret = self._seal(_Sealed(expires_at, keeper=self._homes.here.replica))
        try:
            with self._kept:
                self._kept.execute("DELETE FROM kept WHERE expires_at <= ?", [time.time()])
                row = digest_of(secret), expires_at, session_json
                self._kept.execute("INSERT INTO kept VALUES (?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            problem = "Too many client secrets are valid at once."
            raise HttpError(503, "too_many_secrets", problem) from None
        return secret, expires_at

    def session_of(self, secret: str) -> SessionParams:
        if (sealed := self._unseal(secret)) and sealed.session_json:
            return SessionParams.model_validate_json(sealed.session_json)
        query = "SELECT session_json FROM kept WHERE digest = ? AND expires_at > ?"
        if not (rows := self._kept.execute(query, (digest_of(secret), time.time())).fetchall()):
            raise HttpError(401, "invalid_client_secret", "The client secret has expired.")
        return SessionParams.model_validate_json(rows[0][0])

    def keeper_of(self, secret: str) -> str:
        """The URL of the only replica that can take it, if there is such a one."""
        return sealed.keeper if (sealed := self._unseal(secret)) else ""

    def _seal(self, content: _Sealed) -> str:
        assert self._homes
        packed = zlib.compress(json.dumps(content, ensure_ascii=False).encode())
        sealed = base64.urlsafe_b64encode(self._homes.seal(b"secret", packed))
        return PREFIX + sealed.decode().rstrip("=")  # A WebSocket's subprotocol can't hold "=".

    def _unseal(self, secret: str) -> _Sealed | None:
        if not self._homes or not secret.startswith(PREFIX):
            return None
        try:
            sealed = base64.urlsafe_b64decode(secret.removeprefix(PREFIX) + "==")
            packed = self._homes.unseal(b"secret", sealed)
        except ValueError:
            return None
        content = _Sealed(*json.loads(zlib.decompress(packed)))
        return content if time.time() < content.expires_at else None


def digest_of(token: str) -> bytes:
    """Compared in place of the token, so that the time it takes tells nothing."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
