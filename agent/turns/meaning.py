"""Decides from a transcript whether it interrupts the agent."""

import re
from dataclasses import dataclass

from ...languages.turn_words import TurnWords, plain
from ...stt.protocol import Transcript

# A sound shorter than this, whose transcript has less confidence than this, is a cough or a
# hum that was forced into words. Real lone words get a low confidence too, and missing a "stop"
# is the worse mistake, so those need less.
SHORT_SOUND_S = 0.8
DOUBTFUL_PHRASE, DOUBTFUL_ASSENT, DOUBTFUL_WORD = -0.75, -0.9, -1.4
ECHO_WORDS = 6  # How many of the words last played an echo could still be repeating.


@dataclass(frozen=True)
class Interpretation:
    text: str
    interrupts: bool = False
    """Whether it should cancel a reply that it was spoken over."""
    goes_on: float = 0.0
    """The log-odds that the caller has more to say."""
    has_failed: bool = False
    """The recogniser gave no transcript."""


@dataclass(frozen=True)
class Sound:
    """What is known of a sound besides its words."""

    voice_s: float
    agent_text: str = ""
    """What the agent had said, since the caller's last turn, when the sound began."""
    may_be_echo: bool = False
    is_faint: bool = False
    """It was far quieter than the caller."""


def interrupts(transcript: Transcript, sound: Sound, lists: TurnWords) -> bool:
    """Tell whether the words should cancel the reply that they were spoken over."""
    if not (words := plain(transcript.text)):
        return False
    is_stop = lists.objection.fullmatch(words)
    just_played = plain(" ".join(sound.agent_text.split()[-ECHO_WORDS:]))
    if sound.may_be_echo and f" {words} " in f" {just_played} " and not is_stop:
        return False
    if sound.is_faint and not (is_stop or lists.asks_for_floor.search(words)):
        return False
    if lists.backchannel.search(words):
        is_asked = re.search(r"\?(?!\w)|？", sound.agent_text)
        # A cough must not say yes for the caller.
        is_sure = transcript.is_above(DOUBTFUL_ASSENT)
        return bool(is_asked and is_sure and lists.assent.search(words))
    is_word = lists.objection.search(words) or " " not in words
    doubtful = DOUBTFUL_WORD if is_word else DOUBTFUL_PHRASE
    return sound.voice_s >= SHORT_SOUND_S or not transcript.is_below(doubtful)
