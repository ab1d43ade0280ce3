"""What an agent knows of the caller's next turn, and what that says of the turn's end."""

import re
from dataclasses import dataclass

from ..languages.turn_words import TurnWords, end_of, plain
from .api import Dictation

# The log-odds that the caller goes on: with no length given, short of it, and with it reached.
OPEN_ENDED, UNFINISHED, COMPLETE = -0.5, 1.5, -5.0


@dataclass(frozen=True)
class Expectation:
    """What the agent has said, with `call.expect`, that the caller's next turn will hold."""

    dictation: Dictation | None = None
    length: int | None = None
    vocabulary: tuple[str, ...] = ()

    def odds_of_going_on(self, text: str, lists: TurnWords) -> float | None:
        """Return the log-odds that more follows `text`, or None if it is no dictation."""
        text = end_of(text)
        if not self.dictation or text.endswith(("?", "？")):
            return None
        # "One second" has a digit, and is none of the number.
        if lists.asks_for_floor.search(plain(text)) or not (count := self._count(text, lists)):
            return None
        if not self.length:
            return OPEN_ENDED
        return UNFINISHED if count < self.length else COMPLETE

    def _count(self, text: str, lists: TurnWords) -> int:
        """Count the digits, or the letters of a spelling, so far."""
        digits = len(lists.digit.findall(plain(text)))
        if self.dictation == "digits":
            return digits
        # Recognisers write a spelling in capitals, apart or together.
        letters = re.findall(r"(?<![A-Za-z'’])[A-Z]+(?![A-Za-z'’])", text)
        count = len("".join(letters)) + digits
        is_word = count == 1 and "".join(letters) in lists.letter_words and len(text) > 2
        return 0 if is_word else count
