"""Times the words of a phrase, from the voice's own times or else from an estimate."""

import itertools
from collections.abc import Sequence

from ..languages.scripts import length

Span = tuple[float, float]


class WordTimer:
    """Returns each word's span once, in order, in seconds into the post-processed audio."""

    def __init__(self, words: Sequence[str], expected_s: float) -> None:
        self._lengths = [length(word) for word in words]
        self._unit_s = expected_s / (sum(self._lengths) or 1)
        self._exact: list[Span] = []
        self._given, self._given_s = 0, 0.0

    def add_words(self, words: Sequence[str]) -> None:
        self._lengths += map(length, words)

    def set_times(self, times: Sequence[Span], speed: float) -> None:
        if len(times) == len(self._lengths):
            self._exact = [(start / speed, end / speed) for start, end in times]

    def take_exact(self, trimmed_s: float, max_s: float = float("inf")) -> list[Span]:
        spans = self._exact[self._given :]
        self._given += len(spans)
        shifted = [(max(0, start - trimmed_s), max(0, end - trimmed_s)) for start, end in spans]
        return [(min(start, max_s), min(end, max_s)) for start, end in shifted]

    def all_spans(self, trimmed_s: float, total_s: float | None) -> list[Span]:
        """Return the best times so far for all the words. `total_s` is given once it is known."""
        if self._exact:
            return [(start - trimmed_s, end - trimmed_s) for start, end in self._exact]
        unit_s = total_s / (sum(self._lengths) or 1) if total_s else self._unit_s
        edges = itertools.accumulate((part * unit_s for part in self._lengths), initial=0.0)
        return [*itertools.pairwise(edges)]

    def take_estimated(self, audio_s: float, is_final: bool) -> list[Span]:
        """Estimate the spans of the words within `audio_s`. If `is_final`, fit all words in it."""
        rest = self._lengths[self._given :]
        unit_s = self._unit_s
        if is_final:
            self._given_s = min(self._given_s, audio_s)
            unit_s = (audio_s - self._given_s) / (sum(rest) or 1)
        edges = itertools.accumulate((part * unit_s for part in rest), initial=self._given_s)
        spans = [span for span in itertools.pairwise(edges) if is_final or span[1] <= audio_s]
        self._given += len(spans)
        self._given_s = spans[-1][1] if spans else self._given_s
        return spans
