"""Carries what the markup and the lexicon say about a text to the normalizer.

Positions are offsets in the plain text, counted from its very start.
"""

import sys
from collections import deque
from dataclasses import dataclass

from .lexicon import Entry, Lexicon
from .say_as import SayAs
from .tokens import Cue

MAX_SPAN_CHARS = 100  # An element that is not closed by then is read as ordinary text.
NOWHERE = sys.maxsize


@dataclass(frozen=True)
class Span:
    """A part of the plain text that is one token, with a reading of its own."""

    start: int
    end: int
    reading: Entry | SayAs


class Annotations:
    """Holds the cues, rates and spans that no token has taken yet, each in the text's order."""

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.cues: deque[tuple[int, Cue]] = deque()
        self.rates: deque[tuple[int, float]] = deque()
        self.elements: deque[Span] = deque()
        """The spans that SSML sets. The lexicon does not apply within them."""
        self.open_element: int | None = None
        """The start of an element that may yet be closed."""
        self._lexicon, self._rate = lexicon, 1.0
        self._entries: deque[Span] = deque()
        self._searched = 0

    def search(self, text: str, offset: int, finished: bool, paused: bool) -> int:
        """Find the lexicon's words in `text`, which starts at `offset`.

        Return the position up to which all spans are known.
        """
        known = NOWHERE if finished or self.open_element is None else self.open_element
        if not self._lexicon:
            return known
        while True:
            start, end, entry = self._lexicon.find(text, self._searched - offset, finished, paused)
            self._searched = offset + end
            if not entry:
                return min(known, self._searched)
            self._entries.append(Span(offset + start, offset + end, entry))

    def next_span(self, at: int) -> Span | None:
        """Return the first span that starts at `at` or later."""
        for spans in (self.elements, self._entries):
            while spans and spans[0].start < at:
                spans.popleft()
        element = self.elements[0] if self.elements else None
        if self._entries and not (element and element.start < self._entries[0].end):
            return self._entries[0]
        return element

    def next_change(self, at: int) -> int:
        """Return the first position after `at` that has a cue or a new rate."""
        return min(
            next((position for position, _ in changes if position > at), NOWHERE)
            for changes in (self.cues, self.rates)
        )

    def has_cue(self, at: int) -> bool:
        return bool(self.cues) and self.cues[0][0] <= at

    def take_cues(self, at: int) -> list[Cue]:
        """Remove and return the cues that stand before `at`."""
        cues: list[Cue] = []
        while self.has_cue(at):
            cues.append(self.cues.popleft()[1])
        return cues

    def rate(self, at: int) -> float:
        """Return the rate at `at`, which must not be before the position of the last call."""
        while self.rates and self.rates[0][0] <= at:
            self._rate = self.rates.popleft()[1]
        return self._rate
