"""Provides the sentences that the probe has the server say, and the questions that it asks."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence

QUESTIONS = (
    "What is the capital of France?",
    "How many legs does a spider have?",
    "Why is the sky blue during the day?",
    "Can you tell me who wrote Hamlet?",
    "What should I cook for dinner tonight?",
    "Which planet is closest to the sun?",
)

_WHO = (
    "The old harbour master",
    "My neighbour from upstairs",
    "A tired night porter",
    "Nobody in the village",
    "Our new music teacher",
    "Every driver on duty",
    "Seven cheerful young sailors",
    "Both of her brothers",
    "One rather patient farmer",
    "Four visitors from Norway",
)
_DID = (
    "counted all the wooden boats",
    "carried a heavy basket home",
    "painted the garden gate green",
    "repaired the broken radio",
    "ordered warm bread and honey",
    "followed the narrow river road",
    "learned an amusing song",
    "moved the piano downstairs",
    "wrote a very long letter",
    "opened all the kitchen windows",
)
_WHEN = (
    "before the morning fog rolled in",
    "while the rain was still falling",
    "on a warm evening in June",
    "long after the market had closed",
    "during the first week of winter",
    "when the bells began to ring",
    "as the last train pulled away",
    "early on a windy Monday morning",
    "just before the lights went out",
    "soon after the guests arrived",
)
_HOW = (
    "quietly slowly finally proudly gladly calmly quickly carefully happily patiently "
    "suddenly politely eagerly gently boldly nervously secretly often once never"
)
_FAST_SENTENCE_S = 3.0
MAX_SENTENCES = len(_WHO) * len(_DID) * len(_WHEN)


def sentences(rng: random.Random) -> Iterator[str]:
    """Return sentences of 13 to 15 words. None repeats, so that no cache can help a server."""
    return _shuffled(rng, _WHO, _DID, _WHEN)


def sentences_for_load(rng: random.Random) -> Iterator[str]:
    """Return other sentences, one word longer, which repeat only after 20,000."""
    return itertools.cycle(_shuffled(rng, _WHO, _HOW.split(), _DID, _WHEN))


def statement(least_s: float) -> str:
    """Return one sentence that asks nothing, and takes even a fast voice `least_s` to say.

    It has no punctuation inside, so that a pause in it is the caller's doing.
    """
    count = max(3, math.ceil(least_s / _FAST_SENTENCE_S))
    first, *others = itertools.islice(sentences(random.Random(0)), count)
    return " and ".join([first[:-1], *(one[0].lower() + one[1:-1] for one in others)]) + "."


def _shuffled(rng: random.Random, *choices: Sequence[str]) -> Iterator[str]:
    parts = list(itertools.product(*choices))
    rng.shuffle(parts)
    return (f"{' '.join(part)}." for part in parts)
