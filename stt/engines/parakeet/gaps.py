"""Finds speech that Parakeet has passed over.

Now and then the model gives nothing for a whole phrase, most often after a sentence's end. It does
hear that phrase when it is given it alone.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ....media.audio import FRAME_S, HEAR_FRAME, Samples, level_db
from ...protocol import HeardWord

# A gap between words holds speech if this much of it is nearly as loud as the words are.
MIN_SPEECH_S, NEARLY_DB = 0.4, 6
MARGIN_S = 0.2  # A word may sound for this long beyond its times.


def passed_over(pcm: Samples, words: Sequence[HeardWord], start_s: float) -> Iterator[slice]:
    """Yield the stretches of `pcm`, which begins at `start_s`, that have speech and no words."""
    frames = pcm[: len(pcm) // HEAR_FRAME * HEAR_FRAME].reshape(-1, HEAR_FRAME)
    levels, margin = np.array([level_db(frame) for frame in frames]), round(MARGIN_S / FRAME_S)
    spans = [[round((at - start_s) / FRAME_S) for at in (w.start_s, w.end_s)] for w in words]
    if not (of_words := [level for first, end in spans for level in levels[first:end]]):
        return
    is_loud = levels > np.median(of_words) - NEARLY_DB
    for (_, first), (end, _) in itertools.pairwise(
        [[0, -margin], *spans, [len(levels) + margin, 0]]
    ):
        if is_loud[first + margin : max(0, end - margin)].sum() * FRAME_S >= MIN_SPEECH_S:
            yield slice(max(0, first) * HEAR_FRAME, end * HEAR_FRAME)
