"""Decides whether an answer that the caller cut off had merely begun too soon.

A pause can be mistaken for the end of a turn. If the caller goes on before the answer has got
anywhere, the answer is taken back, and their two parts are answered as one turn.
"""

from dataclasses import dataclass

from ...languages.known import language_of
from ...languages.scripts import word_count
from ...languages.turn_words import plain
from ...llm.protocol import Message
from .reply import Reply

FEW_WORDS = 3
FEW_WORDS_MS = 1500  # This bounds a script that has no spaces, and a number that is read out.


@dataclass(frozen=True)
class FalseStart:
    """An answer that was cut off in its first words, by a turn whose own are not known yet."""

    question: Message
    answer: Message
    unrun_tools: list[Message]
    """The calls that it had made, of which none had begun."""

    @property
    def messages(self) -> list[Message]:
        return [*self.unrun_tools, self.answer]

    def stands_after(self, text: str | None) -> bool:
        """Tell whether the answer stays in the history, given the words that cut it off.

        "Stop, please", "no" or "hold on" objects to what was heard, and would make no sense as the
        end of the question. Words that were lost may have been such.
        """
        if not self.answer["content"]:
            return False
        if not text:
            return text is None
        lists, words = language_of(text).turn_words, plain(text)
        rest = plain(lists.courtesy.sub("", lists.objection.sub("", words)))
        is_objection = bool(lists.objection.search(words)) and not rest
        return is_objection or bool(lists.asks_for_floor.search(words))


def has_barely_begun(reply: Reply) -> bool:
    """Tell whether the caller has heard too little of a reply to be responding to it."""
    heard, marks = reply.played_text, reply.spoken.marks
    if not reply.config.spoken or "?" in heard or "？" in heard:
        return False
    return word_count(plain(heard)) <= FEW_WORDS and not (marks and marks[-1][0] >= FEW_WORDS_MS)
