"""Fits the weights of the cues in a turn's words, on the written turns."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from takes import WrittenTurn

from voxline.languages.scripts import join

STRENGTH, LEAST_COUNT, LEAST_WEIGHT, MAIN_SCALE = 0.3, 2, 0.05, 2.5
# People also stop where the text marks no pause, though seldom.
UNMARKED_WEIGHT = 0.04


class Case(NamedTuple):
    text: str
    agent_text: str
    goes_on: bool
    weight: float


def cases(turns: Sequence[WrittenTurn]) -> Iterator[Case]:
    """Yield each turn as it stands after each of its words."""
    chance = random.Random(0)
    for turn in turns:
        whole, said = join(turn.parts), ""
        # An agent's text may lack its question mark.
        asked = turn.agent_text.rstrip("?？") if chance.random() < 0.3 else turn.agent_text
        for part in turn.parts:
            for word in list(re.finditer(r"[\u4e00-\u9fff]\W*|[^\s\u4e00-\u9fff]+", part))[:-1]:
                text = join([said, part[: word.end()].strip()])
                yield Case(_as_heard(text, text + ".", chance), asked, True, UNMARKED_WEIGHT)
            said = join([said, part])
            for _ in range(2):
                yield Case(_as_heard(said, whole, chance), asked, said != whole, 0.5)


def _as_heard(text: str, whole: str, chance: random.Random) -> str:
    """A recogniser often closes half a sentence with the mark of the whole, or leaves one out."""
    bare, (roll, later) = text.rstrip(".,?!。，？！"), (chance.random(), whole[len(text) - 1 :])
    if roll < 0.15:
        return bare
    if text == whole or roll < 0.4:
        return text
    mark = re.search("[.?!。？！]", later)
    return bare + (mark[0] if mark and roll < 0.75 else ".")


def fit_cues(given: Sequence[Case], cues_of: Callable[[str, str], list[str]]) -> dict[str, float]:
    rows = [cues_of(case.text, case.agent_text) for case in given]
    counts = Counter(cue for row in rows for cue in row)
    table = DictVectorizer()
    x = table.fit_transform(
        {cue: _scale(cue) for cue in row if counts[cue] > LEAST_COUNT} for row in rows
    )
    model = LogisticRegression(C=STRENGTH, fit_intercept=False, max_iter=1000)
    model.fit(x, [case.goes_on for case in given], [case.weight for case in given])
    fitted = zip(table.feature_names_, model.coef_[0].tolist(), strict=True)
    weights = {cue: round(weight * _scale(cue), 2) for cue, weight in fitted}
    return {cue: weight for cue, weight in weights.items() if abs(weight) >= LEAST_WEIGHT}


def _scale(cue: str) -> float:
    """The last word and a turn's shape tell most, so their weights are held back least."""
    return MAIN_SCALE if re.fullmatch(r"ends \S+|(shape|asked|told|first|hum).*", cue) else 1
