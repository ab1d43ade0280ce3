"""Decides from a transcript whether it interrupts the agent."""

import re

from ...languages.turn_words import TurnWords, plain
from ...stt.protocol import Transcript
from .protocol import Sound

# A sound shorter than this, whose transcript is doubtful, is a cough or a hum forced into words.
SHORT_SOUND_S = 0.8
ECHO_WORDS = 6  # How many of the words last played an echo could still be repeating.


def interrupts(transcript: Transcript, sound: Sound, lists: TurnWords) -> bool:
    """Tell whether the words should cancel the reply that they were spoken over."""
    if not (words := plain(transcript.text)):
        return False
    is_stop, scale = lists.objection.fullmatch(words), sound.recogniser.confidence
    just_played = plain(" ".join(sound.agent_text.split()[-ECHO_WORDS:]))
    if sound.may_be_echo and f" {words} " in f" {just_played} " and not is_stop:
        return False
    if sound.is_faint and not (is_stop or lists.asks_for_floor.search(words)):
        return False
    if lists.backchannel.search(words):
        is_asked = re.search(r"\?(?!\w)|？", sound.agent_text)
        # A cough must not say yes for the caller.
        is_sure = transcript.is_above(scale.sure_word)
        return bool(is_asked and is_sure and lists.assent.search(words))
    is_word = lists.objection.search(words) or " " not in words
    doubtful = scale.doubtful_word if is_word else scale.doubtful_phrase
    return sound.voice_s >= SHORT_SOUND_S or not transcript.is_below(doubtful)
