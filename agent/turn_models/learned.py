"""The default turn model: logistic regressions on the words, and on how they sounded.

The sound is read from the features that Parakeet's encoder has already computed, so no other model
has to run. With another recogniser the words decide alone.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...languages.language import Language
from ...languages.turn_words import end_of, plain
from ...stt.protocol import Transcript
from . import weights
from .cues import all_cues
from .interruption import Remark, by_confidence, chance_of_interrupting, is_garbled, kind_of_words
from .protocol import Sound, TurnModel, Verdict

# What the words' log-odds count for. A fit gives them less than this beside the sound, since few of
# its recordings sound finished while their words plainly are not.
WORDS_BESIDE_SOUND = 0.5
# Words alone are seldom sure of an end. This makes a turn wait about as long on average with them.
WORDS_ALONE_BIAS = -2.0
ASKED_FOR_TIME = 4.0  # "Hold on" says that more follows, however final it sounds.


class LearnedTurnModel(TurnModel):
    def __init__(self) -> None:
        weights.cue_weights()  # The event loop must not wait for the files.
        weights.heads()

    def guess(self, sound: Sound, transcript: Transcript) -> Verdict:
        return self._verdict(sound, transcript, other_odds=0)

    def _verdict(self, sound: Sound, transcript: Transcript, other_odds: float) -> Verdict:
        """`other_odds` is what another model adds to the log-odds that the caller goes on."""
        language = sound.language_of(transcript)
        lists, by_words = language.turn_words, word_odds(transcript.text, sound, language)
        if not has_features(transcript):
            goes_on = by_words + WORDS_ALONE_BIAS
            remark = by_confidence(transcript, sound, lists)
        else:
            heard = np.array(transcript.features, np.float32)
            goes_on = WORDS_BESIDE_SOUND * by_words + _odds("goes_on", heard)
            meant = _odds("is_meant", heard, kind_of_words(transcript.text, lists))
            remark = Remark(probability(meant), 1 - probability(_odds("is_noise", heard)))
            if is_garbled(transcript, remark, sound):
                return Verdict(goes_on=0, interrupts=1, is_garbled=True)
        if lists.asks_for_floor.search(plain(end_of(transcript.text))):
            goes_on, other_odds = ASKED_FOR_TIME, 0
        interrupts = chance_of_interrupting(transcript.text, remark, sound, lists)
        return Verdict(probability(goes_on + other_odds), interrupts)


def has_features(transcript: Transcript) -> bool:
    """Tell whether it has the features that the heads are fitted on, and not some others."""
    features = transcript.features or ()
    return len(features) + 1 == len(weights.heads()["goes_on"]) and math.isfinite(sum(features))


def word_odds(text: str, sound: Sound, language: Language) -> float:
    """Return the log-odds, by the words alone, that more follows `text`."""
    known, cues = weights.cue_weights(), all_cues(text, sound.agent_text, language.turn_words)
    of_cue = known.get(language.code) or known[weights.OTHER_LANGUAGES]
    # Where a recogniser writes no marks, a missing one shows nothing.
    ignored = () if sound.recogniser.punctuation else ("mark none",)
    return sum(of_cue.get(cue, 0) for cue in cues if cue not in ignored)


def probability(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


def _odds(head: str, features: np.ndarray, more: Sequence[float] = ()) -> float:
    return float((weights.heads()[head] * np.concatenate([features, more, [1]])).sum())
