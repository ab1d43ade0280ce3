"""The turn model that goes by the transcript alone."""

import math

from ...stt.protocol import Transcript
from .ending import odds_of_going_on
from .interruption import interrupts
from .protocol import Sound, TurnModel, Verdict


class WordRules(TurnModel):
    def guess(self, sound: Sound, transcript: Transcript) -> Verdict:
        return verdict_by_rules(sound, transcript, finished=None)


def verdict_by_rules(sound: Sound, transcript: Transcript, finished: float | None) -> Verdict:
    """`finished` is the probability, by the audio, that the turn is over."""
    lists, has_marks = sound.turn_words(transcript), sound.recogniser.punctuation
    odds = odds_of_going_on(transcript.text, sound.agent_text, finished, lists, has_marks)
    return Verdict(1 / (1 + math.exp(-odds)), float(interrupts(transcript, sound, lists)))
