"""Hears a long utterance in windows that overlap, so that no run grows with its length.

A window begins where the one before did, until it would be longer than WHOLE_S. Then it begins at a
word about OVERLAP_S before the end of what has been heard. The two are joined at a word on which
they agree, near the middle of the overlap, where each has had context on both sides.

Remembering the encoder's keys and values instead makes far more errors, because the model
was trained on whole utterances.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ....languages.turn_words import plain
from ....media.audio import HEAR_RATE
from ...protocol import HeardWord

WHOLE_S, OVERLAP_S, MAX_WINDOW_S = 5.5, 3.0, 20
NEAR_S, LEAD_S = 0.7, 0.1  # A window begins a little before a word, within this of its place.
MAX_WORD_S = 6
SURE = -0.3  # A word with more confidence than this was said.
SAME_TIME_S = 0.3  # Two windows time the same word within this of each other.


@dataclass(frozen=True)
class Heard:
    """The words of an utterance up to the end of the last window. Places are in samples."""

    words: Sequence[HeardWord] = ()
    start: int = 0
    end: int = 0
    seam_s: float = 0
    """About where the last window's words begin to count."""
    features: tuple[float, ...] | None = field(default=None, repr=False)

    def next_window(self, length: int) -> tuple[int, int]:
        """Return the start and the end of what to hear next, of an utterance of this length."""
        start = self.start
        if length - start > WHOLE_S * HEAR_RATE:
            start = max(
                start, round(self._break_near(self.end / HEAR_RATE - OVERLAP_S) * HEAR_RATE)
            )
        return start, min(length, start + MAX_WINDOW_S * HEAR_RATE)

    def _break_near(self, at_s: float) -> float:
        """Return the clearest break between words near this time, where no word is cut."""
        breaks = [
            (then.start_s - word.end_s + (not word.text[-1].isalnum()), then.start_s - LEAD_S)
            for word, then in itertools.pairwise(self.words)
            if abs(then.start_s - at_s) < NEAR_S
        ]
        # A long number is one word, and may have no break near.
        around = [word.start_s - LEAD_S for word in self.words if word.start_s < at_s < word.end_s]
        return max(breaks)[1] if breaks else max(min(around, default=at_s), at_s - MAX_WORD_S)

    def including(
        self, start: int, end: int, words: Sequence[HeardWord], features: tuple[float, ...]
    ) -> "Heard":
        """Add the words that the window from `start` to `end` has given."""
        seam_s = self.seam_s if start == self.start else (start + self.end) / 2 / HEAR_RATE
        words = _joined(self.words, words, seam_s) if start else words
        # A window may stop short, or give nothing, so sure words stand until others replace them.
        end_s = words[-1].end_s if words else -1
        missed = [one for one in self.words if one.start_s > end_s and one.confidence > SURE]
        return Heard([*words, *missed], start, end, seam_s, features)


def _joined(old: Sequence[HeardWord], new: Sequence[HeardWord], seam_s: float) -> list[HeardWord]:
    # Which "five" of several is which can't be told by its time, so such a word comes last.
    agreed = [
        (_is_repeated(old, in_old), abs(word.start_s - seam_s), apart_s, in_old, in_new)
        for in_old, word in enumerate(old)
        if word.start_s > seam_s - OVERLAP_S / 2
        for in_new, other in enumerate(new)
        if (apart_s := abs(word.start_s - other.start_s)) < SAME_TIME_S
        and plain(word.text) == plain(other.text)
    ]
    if agreed:
        *_, in_old, in_new = min(agreed)
        return [*old[:in_old], _at_seam(old[in_old], new[in_new]), *new[in_new + 1 :]]
    later = [word for word in new if _middle_s(word) >= seam_s]
    return [word for word in old if not later or _middle_s(word) < later[0].start_s] + later


def _at_seam(old: HeardWord, new: HeardWord) -> HeardWord:
    """The old window knows whether the word begins a sentence, and the new whether it ends one."""
    is_alike = old.text[0].lower() == new.text[0].lower()
    return replace(new, text=old.text[0] + new.text[1:]) if is_alike else new


def _is_repeated(words: Sequence[HeardWord], at: int) -> bool:
    near = [plain(word.text) for word in words[max(0, at - 1) : at + 2]]
    return near.count(plain(words[at].text)) > 1


def _middle_s(word: HeardWord) -> float:
    return (word.start_s + word.end_s) / 2
