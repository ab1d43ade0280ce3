"""The SQLite file that holds the accounts and the memories."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

SCHEMA = """
CREATE TABLE IF NOT EXISTS users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    salt BLOB NOT NULL,
    password_hash BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS sessions (
    token_hash BLOB PRIMARY KEY,
    user_id INTEGER NOT NULL REFERENCES users,
    expires_at REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id INTEGER NOT NULL REFERENCES users,
    character TEXT NOT NULL,
    started_at REAL NOT NULL,
    messages TEXT -- JSON, or NULL until the user has said something.
);
CREATE INDEX IF NOT EXISTS calls_by_owner ON calls (user_id, character);
DELETE FROM calls WHERE messages IS NULL; -- A process that was killed leaves these behind.
"""


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(SCHEMA)

    async def query(self, sql: str, *values: Any) -> list[Any]:
        """Run one statement on a thread, since the event loop also carries every call's audio."""
        return await asyncio.to_thread(self._query, sql, values)

    def _query(self, sql: str, values: tuple[Any, ...]) -> list[Any]:
        with closing(sqlite3.connect(self._path, timeout=5)) as connection, connection:
            connection.execute("PRAGMA secure_delete = ON")  # What is forgotten leaves the file.
            return connection.execute(sql, values).fetchall()
