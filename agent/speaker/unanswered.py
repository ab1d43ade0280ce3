"""Keeps track of what callers have said that has not been answered, and whether it should be."""

import asyncio
import itertools
import re
from collections.abc import Sequence

from ...llm.protocol import Message

MAX_MESSAGES, MAX_CHARS = 64, 24_000


class Unanswered:
    def __init__(self) -> None:
        # What has been said: since this reply began, unanswered before it, and last answered.
        self.since_reply: list[Message] = []
        self._before_reply: list[Message] = []
        self._last_answered: list[Message] = []
        self.has_lost_words = False
        """Whether a turn since this reply began has had no transcript."""
        self.all_heard = asyncio.Event()
        """This is set while the meaning of each of the caller's sounds is known."""

    @property
    def being_answered(self) -> Message | None:
        """The last message that the present reply answers, unless more has been said since."""
        return self._before_reply[-1] if self._before_reply and not self.since_reply else None

    async def hear_caller_out(self) -> bool:
        """Wait until all that the caller is saying is known. Tell whether the reply lacks any."""
        while not self.all_heard.is_set():  # They may go on before this wakes.
            await self.all_heard.wait()
        return bool(self.since_reply) or self.has_lost_words

    def add(self, message: Message) -> None:
        self.since_reply = [*self.since_reply, message][-MAX_MESSAGES:]

    def reply_started(self) -> None:
        self._before_reply = (self._before_reply + self.since_reply)[-MAX_MESSAGES:]
        self.since_reply, self.has_lost_words = [], False

    def answered(self) -> None:
        self._last_answered, self._before_reply = self._before_reply, []

    def ignore(self) -> None:
        self._before_reply, self.since_reply = [], []

    def by_speaker(
        self, draft: str = "", speaker: str | None = None
    ) -> list[tuple[str | None, str]]:
        """Return each speaker in order, with their words. `draft` is a turn that is still open."""
        said = _said(self._before_reply + self.since_reply) + [(speaker, draft)] * bool(draft)
        return _grouped(said)

    def last_answered(self) -> list[tuple[str | None, str]]:
        return _grouped(_said(self._last_answered))[-1:] or [(None, "")]


def names_any(text: str, names: Sequence[str]) -> bool:
    """Tell whether the text holds one of the names, however it is cased, spaced or hyphenated."""
    for name in names:
        letters = r"[\W_]?".join(map(re.escape, re.findall(r"[^\W_]", name)))
        if letters and re.search(rf"(?<![a-z0-9]){letters}(?![a-z0-9])", text, re.IGNORECASE):
            return True
    return False


def _said(messages: list[Message]) -> list[tuple[str | None, str]]:
    return [(one.get("name"), one["content"]) for one in messages if one["content"]]


def _grouped(said: list[tuple[str | None, str]]) -> list[tuple[str | None, str]]:
    groups = itertools.groupby(said, key=lambda one: one[0])
    return [(who, " ".join(text for _, text in group)[-MAX_CHARS:]) for who, group in groups]
