"""Removes the words that Parakeet makes up where its audio ends.

The model may give a word before all of its sound has passed, and then take the rest for another
word. So "no" becomes "No, no.", and a phone number gains a digit.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...protocol import HeardWord

# A last word that is both this brief and this doubtful was not said.
BRIEF_S, DOUBTFUL = 0.2, -0.7
_MARK = re.compile(r"[,.?!]*$")


def without_phantoms(words: Sequence[HeardWord]) -> list[HeardWord]:
    """The word before a phantom takes over its closing mark. A lone word always stays."""
    kept = list(words)
    while len(kept) > 1 and _is_phantom(kept[-1]):
        mark = _MARK.findall(kept.pop().text)[0]
        kept[-1] = replace(kept[-1], text=_MARK.sub(mark, kept[-1].text, count=1))
    return kept


def _is_phantom(word: HeardWord) -> bool:
    return word.end_s - word.start_s < BRIEF_S and word.confidence < DOUBTFUL
