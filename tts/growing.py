"""Defines a phrase that gets more words while it is being spoken.

The voice speaks the first words, and only reads the next ones, so that it does not sound like an
ending. Then the longer text is encoded, and its frames are joined to those before. The vocoder runs
across the joint, so there is no seam.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .text.tokens import Pronunciation
from .voice import Audio, Phrase

NEEDS_WORDS = Audio(np.zeros(0, np.float32))
"""A voice yields this once it has spoken a growing phrase's words. It then finds more there."""


@dataclass(frozen=True)
class GrowingPhrase(Phrase):
    """Its `words` are to be spoken now. It ends once it has no `following` words."""

    words: list[str]
    pronunciations: dict[int, Pronunciation] = field(default_factory=dict)
    following: list[str] = field(default_factory=list)
    is_awaited: bool = False
    """The listener is waiting in silence, so the voice begins on the first few words alone."""

    def extend(
        self, words: Sequence[str], given: Mapping[int, Pronunciation], following: Sequence[str]
    ) -> None:
        self.pronunciations.update({len(self.words) + at: one for at, one in given.items()})
        self.words.extend(words)
        self.following[:] = following
