"""Decides which reply plays next. The turn machine says when one may start, or must give way."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from . import thresholds as limit
from .decisions import Abandon, Apologize, Cancel, Decision, Hold, StartAnswer, StartSpeech


@dataclass
class Playing:
    is_answer: bool
    deadline: int
    interruptible: bool
    silent_since: int | None
    """When it started, until its first frame has played."""
    held: bool = False
    ending: bool = False


class Queued(NamedTuple):
    reply: Any
    interruptible: bool
    after_answer: bool
    """It came while the caller spoke, so it waits for their answer."""


class ReplyQueue:
    """Holds the reply that is playing, the texts that wait, and the answer that is owed."""

    def __init__(self) -> None:
        self.playing: Playing | None = None
        self.texts: list[Queued] = []
        self._answer_owed = False
        self._tentative_answer = False
        """An answer with no new words to go on. It is dropped if a turn's words are lost."""
        self._lost_until = 0  # A request that comes before this is for a turn that was lost.
        self._waited = 0  # In silence, for answers that the caller then cut off.

    @property
    def is_busy(self) -> bool:
        return bool(self.playing or self.texts or self._answer_owed or self._tentative_answer)

    @property
    def answer_is_next(self) -> bool:
        """Whether an answer would go before all the texts."""
        return not self.texts or self.texts[0].after_answer

    def request_answer(self, now: int, has_new_words: bool) -> list[Decision]:
        if not (has_new_words or self._answer_owed) and now < self._lost_until:
            return [Apologize()]
        self._answer_owed |= has_new_words
        self._tentative_answer |= not has_new_words
        return []

    def heard(self, now: int, turns: list[tuple[str | None, bool]]) -> list[Decision]:
        """Take each closed turn's words, or None if they are lost, and whether to answer them."""
        self._answer_owed |= any(text and wants_answer for text, wants_answer in turns)
        is_lost = any(text is None for text, _ in turns)
        self._lost_until = now + limit.REQUEST_DELAY if is_lost else 0
        self._tentative_answer &= not is_lost  # The lost words may have been "stop".
        return [Apologize()] if is_lost and not self._answer_owed else []

    def drop_tentative_answer(self) -> None:
        self._tentative_answer = False

    def start_next(self, now: int, may_answer: bool, interruptible: bool) -> list[Decision]:
        timeout, is_owed = limit.REPLY_TIMEOUT, self._answer_owed or self._tentative_answer
        if self.texts and not (self.answer_is_next and (is_owed or not may_answer)):
            reply, can_be_cut, _ = self.texts.pop(0)
            self.playing = Playing(False, now + timeout, interruptible and can_be_cut, now)
            return [StartSpeech(reply)]
        if may_answer and is_owed:
            self._answer_owed = self._tentative_answer = False
            timeout = limit.OVERDUE_REPLY_TIMEOUT if self._waited >= limit.LONG_WAIT else timeout
            self.playing = Playing(True, now + timeout, interruptible, now)
            return [StartAnswer()]
        return []

    def played(self, now: int, ending: bool) -> None:
        if reply := self.playing:
            reply.deadline, reply.silent_since, self._waited = now + limit.REPLY_TIMEOUT, None, 0
            # A "yes" over the last word of a question is its answer, and the word may finish.
            if ending and not (self.texts or reply.held):
                reply.ending, reply.interruptible = True, False

    def wait_longer(self, now: int) -> None:
        if reply := self.playing:
            reply.deadline = now + limit.REPLY_TIMEOUT

    def withdraw(self, reply: Any) -> bool:
        before, self.texts = self.texts, [one for one in self.texts if one.reply is not reply]
        return len(self.texts) < len(before)

    def hold(self, yielding: bool) -> list[Decision]:
        reply = self.playing
        if not reply or reply.held == yielding or (yielding and not reply.interruptible):
            return []
        reply.held = yielding
        return [Hold(yielding)]

    def finish(self) -> None:
        self.playing, self._waited = None, 0

    def abandon_if_stalled(self, now: int) -> list[Decision]:
        if not self.playing or now < self.playing.deadline:
            return []
        self.finish()
        return [Abandon()]

    def interrupt(self, now: int, answers_again: bool) -> list[Decision]:
        """Drop all that the caller may interrupt, if the reply that is playing is such a one."""
        if not ((reply := self.playing) and reply.interruptible):
            return []
        # If this turn proves to be a cough, the question must still get its answer.
        self._tentative_answer |= reply.is_answer and answers_again
        self._waited += 0 if reply.silent_since is None else now - reply.silent_since
        dropped = tuple(one.reply for one in self.texts if one.interruptible)
        self.playing, self.texts = None, [one for one in self.texts if not one.interruptible]
        return [Cancel("turn_detected", dropped)]

    def cancel(self) -> list[Decision]:
        dropped = tuple(one.reply for one in self.texts)
        self.playing, self.texts = None, []
        self._answer_owed = self._tentative_answer = False
        return [Cancel("client_cancelled", dropped)]
