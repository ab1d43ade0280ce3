"""Finds the text that Whisper makes up: sound descriptions, stock phrases and loops."""

import re

# Sounds that Whisper describes rather than transcribes: [BLANK_AUDIO], (coughs), *sigh*, ♪.
_DESCRIBED = re.compile(r"\[[^\]]*\]?|\([^)]*\)?|（[^）]*）?|\*[^*]*\*|♪")
# Subtitle credits from its training data, which Whisper gives for noise.
_CREDITS = re.compile(
    r"thanks? (you )?for watching|subtitles by|please subscribe|字幕|谢谢观看|普通话的句子", re.I
)
# Whisper gives these for a cough or a click, which is too short to hold them.
_STOCK = re.compile(r"(thank you|you|the|bye[ -]bye)\W*$", re.I)
# Twice the pace of fast speech, after a first word that may be any length.
MAX_LETTERS_PER_S, FIRST_WORD_LETTERS = 35, 8

_LOOPS = (
    r"^(.+) \1$",  # Everything twice.
    r"\b(\w.{11,100}?) \1\b",  # A long phrase twice.
    r"\b(\w.{0,11}?)( \1){2}\b",  # A short one three times.
    r"([^\W\d]{1,16}?)\1{3}",  # Four times, in a script without spaces.
)


def without_hallucinations(text: str, voice_s: float) -> str:
    """Return `text` without what can't have been said in `voice_s` of voice."""
    text = " ".join(_DESCRIBED.sub(" ", text).split())
    letters = sum(char.isalnum() for char in text)
    too_many = letters > FIRST_WORD_LETTERS + MAX_LETTERS_PER_S * voice_s
    is_stock = (voice_s < 0.8 and has_credits(text)) or (voice_s < 0.25 and _STOCK.match(text))
    return "" if not letters or too_many or is_stock else text


def has_credits(text: str) -> bool:
    return bool(_CREDITS.search(text))


def repeats_itself(text: str) -> bool:
    """Tell whether `text` looks like the loop that a short window can send Whisper into."""
    words = " ".join(re.findall(r"\w+", text.lower()))
    return any(re.search(loop, words) for loop in _LOOPS)
