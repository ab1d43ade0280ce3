"""Fits the logistic regressions on Parakeet's features."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from examples import Example
from voxline.agent.turn_models.interruption import kind_of_words
from voxline.languages.english import ENGLISH

STRENGTH = 0.0006
FREE = 60  # A column that is scaled by this is hardly regularised.
# No turn ends in a shorter pause than this, so such a pause teaches less.
SHORT_PAUSE_S, SHORT_PAUSE_WEIGHT = 0.33, 0.1
# The bank's turns have twice the variations, and synthetic ones hesitate unlike people.
SOURCE_WEIGHTS = {"bank": 0.5, "synthetic": 0.3}
REMARK_S = 1  # More voice than this interrupts, whatever it is.


def fit_heads(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    remarks = [one for one in examples if _is_clear_remark(one)]
    kinds = np.array([kind_of_words(one.text, ENGLISH.turn_words) for one in remarks])
    is_meant = [one.kind in ("turn", "interruption") for one in remarks]
    return {
        "goes_on": _fit_goes_on(examples),
        "is_meant": _fit(_features(remarks), is_meant, kinds),
        "is_noise": _fit(_features(remarks), [one.kind == "noise" for one in remarks]),
    }


def _fit_goes_on(examples: Sequence[Example]) -> np.ndarray:
    """The mean of the whole window is left out, since it tells more of the microphone than of the
    turn's end."""
    used = [e for e in examples if e.kind == "turn" or (e.source == "words" and e.is_end)]
    shares = [
        SOURCE_WEIGHTS.get(one.source, 1)
        * (SHORT_PAUSE_WEIGHT if one.pause_s < SHORT_PAUSE_S else 1)
        for one in used
    ]
    x = _features(used)
    x[:, -x.shape[1] // 4 :] = 0
    return _fit(x, [not one.is_end for one in used], shares=shares)


def _is_clear_remark(example: Example) -> bool:
    """Leave out the "um" before an interruption, and what a synthetic voice has garbled."""
    is_empty, is_backchannel, _ = kind_of_words(example.text, ENGLISH.turn_words)
    if example.kind == "turn":
        return example.voice_s < REMARK_S and not (is_empty or is_backchannel)
    if example.source in ("meetings", "remarks"):
        return is_backchannel == (example.kind == "backchannel")
    return True


def _features(examples: Sequence[Example]) -> np.ndarray:
    return np.stack([one.features for one in examples]).astype(np.float32)


def _fit(
    x: np.ndarray,
    labels: Sequence[bool],
    flags: np.ndarray | None = None,
    shares: Sequence[float] | None = None,
) -> np.ndarray:
    """Return the weights of the features as they come, then those of the flags, and the bias."""
    mean, deviation = x.mean(axis=0), x.std(axis=0) + 1e-3
    flags = x[:, :0] if flags is None else flags
    x = np.hstack([(x - mean) / deviation, FREE * flags], dtype=np.float32)
    model = LogisticRegression(C=STRENGTH, max_iter=1000).fit(x, labels, shares)
    of_features, of_flags = np.split(model.coef_[0], [len(mean)])
    of_features = of_features / deviation
    bias = model.intercept_ - of_features @ mean
    return np.concatenate([of_features, FREE * of_flags, bias]).astype(np.float32)
