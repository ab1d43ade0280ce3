"""Users, their passwords and their sessions. The database holds only hashes of the last two."""

import asyncio
import hashlib
import hmac
import re
import secrets
import sqlite3
import time
import unicodedata
from collections import deque
from typing import NamedTuple

from .database import Database
from .errors import RequestError

SESSION_SECONDS = 30 * 24 * 3600
MAX_USERS, MAX_SESSIONS_PER_USER = 1000, 10
MIN_PASSWORD_CHARS, MAX_PASSWORD_CHARS = 8, 200
ATTEMPTS_PER_MINUTE, ATTEMPTS_PER_MINUTE_PER_NAME = 60, 10
NAME = re.compile(r"[^\W_][\w .'-]{0,23}")  # It goes into the prompt, so it is short and plain.


class User(NamedTuple):
    id: int
    name: str


class Accounts:
    def __init__(self, database: Database) -> None:
        self._query = database.query
        self._attempts = deque[tuple[float, str]](maxlen=ATTEMPTS_PER_MINUTE)
        self._hashing = asyncio.Lock()  # One hash at a time leaves the other cores to the calls.

    async def sign_up(self, name: str, password: str) -> str:
        """Make an account, and return a session's token. Raises RequestError."""
        if not NAME.fullmatch(name := _normalized(name).strip()):
            raise RequestError(400, "A name has up to 24 letters, digits and spaces.")
        if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS:
            limits = f"{MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS}"
            raise RequestError(400, f"A password has {limits} characters.")
        self._count_attempt(name)
        salt = secrets.token_bytes(16)
        row = name, name.casefold(), salt, await self._hash(password, salt)
        sql = """INSERT INTO users (name, folded_name, salt, password_hash)
            SELECT ?, ?, ?, ? WHERE (SELECT count(*) FROM users) < ? RETURNING id"""
        try:
            added = await self._query(sql, *row, MAX_USERS)
        except sqlite3.IntegrityError:
            raise RequestError(409, "That name is taken. Sign in, or choose another.") from None
        if not added:
            raise RequestError(403, "This server has no room for more accounts.")
        return await self._open_session(added[0][0])

    async def sign_in(self, name: str, password: str) -> str:
        """Return a new session's token. Raises RequestError."""
        if NAME.fullmatch(name := _normalized(name).strip()):
            self._count_attempt(name)
            sql = "SELECT id, salt, password_hash FROM users WHERE folded_name = ?"
            for user_id, salt, password_hash in await self._query(sql, name.casefold()):
                if hmac.compare_digest(await self._hash(password, salt), password_hash):
                    return await self._open_session(user_id)
        raise RequestError(401, "That name or password is wrong.")

    async def sign_out(self, token: str) -> None:
        await self._query("DELETE FROM sessions WHERE token_hash = ?", _digest(token))

    async def user_of(self, token: str) -> User | None:
        sql = """SELECT id, name FROM users JOIN sessions ON id = user_id
            WHERE token_hash = ? AND expires_at > ?"""
        rows = await self._query(sql, _digest(token), time.time())
        return User(*rows[0]) if rows else None

    async def is_signed_in(self, session_id: str) -> bool:
        sql = "SELECT 1 FROM sessions WHERE token_hash = ? AND expires_at > ?"
        return bool(await self._query(sql, bytes.fromhex(session_id), time.time()))

    async def _open_session(self, user_id: int) -> str:
        token = secrets.token_urlsafe()
        row = _digest(token), user_id, time.time() + SESSION_SECONDS
        await self._query("INSERT INTO sessions VALUES (?, ?, ?)", *row)
        sql = """DELETE FROM sessions WHERE rowid IN (SELECT rowid FROM sessions
            WHERE user_id = ? ORDER BY expires_at DESC LIMIT -1 OFFSET ?)"""
        await self._query(sql, user_id, MAX_SESSIONS_PER_USER)
        return token

    def _count_attempt(self, name: str) -> None:
        """Limit both the guessing of one password and the work that hashing takes in all."""
        now, name = time.monotonic(), name.casefold()
        recent = [tried for at, tried in self._attempts if now - at < 60]
        if len(recent) >= ATTEMPTS_PER_MINUTE or recent.count(name) >= ATTEMPTS_PER_MINUTE_PER_NAME:
            raise RequestError(429, "There have been too many attempts. Try again in a minute.")
        self._attempts.append((now, name))

    async def _hash(self, password: str, salt: bytes) -> bytes:
        secret = _normalized(password).encode(errors="surrogatepass")
        async with self._hashing:
            return await asyncio.to_thread(hashlib.scrypt, secret, salt=salt, n=2**14, r=8, p=5)


def session_id_of(token: str) -> str:
    """Return a name for a session, with which nobody could sign in."""
    return _digest(token).hex()


def _normalized(text: str) -> str:
    """Give text one form, since keyboards differ in how they type an accent or a wide letter."""
    return unicodedata.normalize("NFKC", text)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
