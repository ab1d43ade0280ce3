"""What each character remembers of each user: their latest calls, with a row for each."""

import json
import time
from collections.abc import Sequence
from typing import TypedDict

from voxline.llm import Message

from .database import Database

MAX_CALLS = 20  # Voxline bounds the size of each.


class PastCall(TypedDict):
    started_at: float
    messages: list[Message]


class Memory:
    """A call only ever updates its own row. So two calls at once are both kept, and a call that
    is still going can't bring back what the user has asked to forget."""

    def __init__(self, database: Database) -> None:
        self._query = database.query

    async def recall(self, user_id: int, character: str) -> list[PastCall]:
        """Return the calls that are remembered, the oldest first."""
        sql = """SELECT started_at, messages FROM calls
            WHERE user_id = ? AND character = ? AND messages IS NOT NULL ORDER BY id"""
        rows = await self._query(sql, user_id, character)
        return [PastCall(started_at=at, messages=json.loads(messages)) for at, messages in rows]

    async def forget(self, user_id: int, character: str) -> None:
        sql = "DELETE FROM calls WHERE user_id = ? AND character = ?"
        await self._query(sql, user_id, character)

    async def begin_call(self, user_id: int, character: str) -> int:
        """Return the id of a row for a new call."""
        sql = "INSERT INTO calls (user_id, character, started_at) VALUES (?, ?, ?) RETURNING id"
        [(row_id,)] = await self._query(sql, user_id, character, time.time())
        return row_id

    async def save_call(self, row_id: int, messages: Sequence[Message]) -> None:
        """Store the call so far, if the user has spoken in it, and drop their oldest calls."""
        if not any(message["role"] == "user" for message in messages):
            return
        kept = [
            {"role": message["role"], "content": message["content"]}
            for message in messages
            if message["role"] in ("user", "assistant")
        ]
        sql = "UPDATE calls SET messages = ? WHERE id = ? RETURNING user_id, character"
        for user_id, character in await self._query(sql, json.dumps(kept), row_id):
            sql = """DELETE FROM calls WHERE id IN (SELECT id FROM calls
                WHERE user_id = ? AND character = ? AND messages IS NOT NULL
                ORDER BY id DESC LIMIT -1 OFFSET ?)"""
            await self._query(sql, user_id, character, MAX_CALLS)

    async def end_call(self, row_id: int, messages: Sequence[Message]) -> None:
        await self.save_call(row_id, messages)
        await self._query("DELETE FROM calls WHERE id = ? AND messages IS NULL", row_id)
