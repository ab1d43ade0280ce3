"""Decides whether a sound interrupts the agent, from what it was and from what the call knows."""

import re
from typing import NamedTuple

from ...languages.turn_words import TurnWords, plain
from ...stt.protocol import Transcript
from .protocol import Sound, Verdict

# A sound shorter than this, whose transcript is doubtful, is a cough or a hum forced into words.
SHORT_SOUND_S = 0.8
# Parakeet is surer than this of a real backchannel, even of half of one or over an echo.
DOUBTFUL_BACKCHANNEL = -0.45
UNLIKELY = 0.1


class Remark(NamedTuple):
    """The probabilities of what a short sound was."""

    is_meant: float
    """It was neither a backchannel nor a noise."""
    is_speech: float


def chance_of_interrupting(text: str, remark: Remark, sound: Sound, lists: TurnWords) -> float:
    """Return the probability that the sound should cancel the reply that it was made over."""
    if not is_callers(text, sound, lists):
        return 0
    words = plain(text)
    is_assent = lists.backchannel.search(words) and lists.assent.search(words)
    if is_assent and re.search(r"\?(?!\w)|？", sound.agent_text):
        return remark.is_speech  # It is an answer, but a cough must not say yes for the caller.
    return remark.is_meant


def is_garbled(transcript: Transcript, remark: Remark, sound: Sound) -> bool:
    """Tell whether a seeming backchannel may be a word that an echo has left only the vowel of.

    A "stop" whose consonants are lost is written down as a doubtful "yeah".
    """
    is_word = sound.over_echo and sound.voice_s < SHORT_SOUND_S
    is_doubtful = is_word and transcript.is_below(DOUBTFUL_BACKCHANNEL)
    return is_doubtful and remark.is_meant < 0.5 < remark.is_speech and not sound.is_faint


def is_plain_backchannel(transcript: Transcript, verdict: Verdict, sound: Sound) -> bool:
    """Tell whether a sound's beginning leaves no doubt. An "um" does, since words follow it."""
    words, lists = plain(transcript.text), sound.language_of(transcript).turn_words
    is_listed = lists.backchannel.search(words) and not lists.hesitation.search(words)
    is_sure = verdict.interrupts < UNLIKELY and not transcript.is_below(DOUBTFUL_BACKCHANNEL)
    return bool(is_listed) and is_sure


def is_callers(text: str, sound: Sound, lists: TurnWords) -> bool:
    """Tell whether a sound is the caller's, and not a distant voice."""
    words = plain(text)
    is_claim = lists.objection.fullmatch(words) or lists.asks_for_floor.search(words)
    return not sound.is_faint or bool(is_claim)


def kind_of_words(text: str, lists: TurnWords) -> list[bool]:
    """Tell whether a text is nothing, a backchannel or an objection, as evidence for a fit."""
    words = plain(text)
    return [not words, bool(lists.backchannel.search(words)), bool(lists.objection.search(words))]


def by_confidence(transcript: Transcript, sound: Sound, lists: TurnWords) -> Remark:
    """Judge a sound of which the recogniser gives only words, and perhaps a confidence."""
    is_empty, is_backchannel, is_objection = kind_of_words(transcript.text, lists)
    scale, is_word = sound.recogniser.confidence, is_objection or " " not in plain(transcript.text)
    doubtful = scale.doubtful_word if is_word else scale.doubtful_phrase
    is_forced = sound.voice_s < SHORT_SOUND_S and transcript.is_below(doubtful)
    return Remark(
        not (is_empty or is_backchannel or is_forced), transcript.is_above(scale.sure_word)
    )
