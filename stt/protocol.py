"""What a conversation needs from a transcriber, and what it believes of the result."""

import re
from dataclasses import dataclass
from typing import Protocol

from ..media.audio import Samples

# Sounds that Whisper describes rather than transcribes: [BLANK_AUDIO], (coughs), *sigh*, ♪.
_DESCRIBED = re.compile(r"\[[^\]]*\]?|\([^)]*\)?|（[^）]*）?|\*[^*]*\*|♪")
# Subtitle credits from its training data, which it gives for noise.
_CREDITS = re.compile(
    r"thanks? (you )?for watching|subtitles by|please subscribe|字幕|谢谢观看|普通话的句子", re.I
)
# What it makes of a cough or a click, which is shorter than these words.
_STOCK = re.compile(r"(thank you|you|the|bye[ -]bye)\W*$", re.I)
# Twice the pace of fast speech, after a first word that may be any length.
MAX_LETTERS_PER_S, FIRST_WORD_LETTERS = 35, 8


@dataclass(frozen=True)
class Transcript:
    text: str
    confidence: float = 0.0
    """The mean log-probability of its tokens, where known."""
    language: str | None = None


class SttError(Exception):
    """There is no transcript. The message names the cause and holds no secret."""


class Stt(Protocol):
    async def transcribe(self, pcm: Samples, language: str | None, brief: bool) -> Transcript:
        """`language`: the call's so far, if detected. `brief`: expect a "yeah" or a "wait"."""
        ...

    async def close(self) -> None: ...


def believed(transcript: Transcript, voice_s: float) -> str:
    """The text, without what can't have been said in `voice_s` of voice."""
    text = " ".join(_DESCRIBED.sub(" ", transcript.text).split())
    letters = sum(char.isalnum() for char in text)
    too_many = letters > FIRST_WORD_LETTERS + MAX_LETTERS_PER_S * voice_s
    is_stock = (voice_s < 0.8 and _CREDITS.search(text)) or (voice_s < 0.25 and _STOCK.match(text))
    return "" if not letters or too_many or is_stock else text
