"""Cuts long audio into segments, and joins their transcripts into one text."""

import math
import re

from ..media.audio import HEAR_FRAME, SPEECH_RANGE_DB, Samples, level_db

_DIGIT = (
    r"(?:[\d零幺一二三四五六七八九]|\b(?i:zero|oh|one|two|three|four|five|six|seven|eight|nine)\b)"
)
_IN_DICTATION = re.compile(rf"(?:{_DIGIT}|\b[A-Z])\W*$")
_QUIET_STEP = 5 * HEAR_FRAME


def quietest_cut(pcm: Samples, most: int) -> int:
    """Return the quietest place in the second half of the first `most` samples (whole seconds)."""
    energy = (pcm[most // 2 : most].reshape(-1, _QUIET_STEP) ** 2).sum(axis=1)
    return most // 2 + int(energy.argmin()) * _QUIET_STEP + _QUIET_STEP // 2


def ends_in_dictation(text: str) -> bool:
    """Tell whether `text` ends in a digit or a spelled letter."""
    return bool(_IN_DICTATION.search(text))


def joined(first: str, second: str) -> str:
    """Join two parts of an utterance, without the marks that only their cut has caused."""
    second = re.sub(r"^(\.\.+|…) ?", "", second)
    if second:
        first = re.sub(r"(\.\.\.|…|-|—)$", "", first)
    if ends_in_dictation(first) and re.match(_DIGIT, second):
        second = second[0].lower() + second[1:]
    if second[:1].islower() or (second[:1].isdigit() and ends_in_dictation(first)):
        first = first.removesuffix(".")
    is_chinese = re.search(r"[\u3000-\u9fff，？！]$", first) and not second[:1].isascii()
    return f"{first}{'' if is_chinese else ' '}{second}".strip()


def without_last_word(text: str) -> str:
    """Drop the last word or Chinese character, which a cut in mid-speech makes a guess."""
    return re.sub(r"(?:[\u3040-\u9fff]|[^\s\u3000-\u9fff，？！]+)\W*$", "", text).rstrip()


def ends_quietly(pcm: Samples, start: int) -> bool:
    """Tell whether `pcm` holds nothing from `start` on that could be a word's soft ending."""
    levels = [level_db(frame) for frame in pcm.reshape(-1, HEAR_FRAME)]
    return max(levels[start // HEAR_FRAME :], default=-math.inf) < max(levels) - SPEECH_RANGE_DB
